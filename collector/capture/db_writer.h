/* store.h: the file of a capture that is being written. It uses a rollback journal, which needs no
 * shared memory and so works on NFS. Use from one thread at a time. */
#ifndef MP_DB_WRITER_H
#define MP_DB_WRITER_H

#include "capture/row_buffer.h"
#include "record/write/writer.h"

struct mp_db_writer;

/* Makes an incomplete capture that holds `header`. If it is to overwrite a file, it lies beside
 * that file until it is finished. NULL on failure, with errno set. */
struct mp_db_writer *mp_db_writer_create(const char *path, const struct mp_writer_options *options,
                                         const struct mp_rows *header, struct mp_error *err);
/* Syncs the capture and, if may_replace, moves it over the file that it is to overwrite. After a
 * failure it can still be written, and after a success only closed. */
bool mp_db_writer_finish(struct mp_db_writer *store, bool may_replace, struct mp_error *err);
void mp_db_writer_close(struct mp_db_writer *store);
void mp_db_writer_discard(struct mp_db_writer *store); /* closes it and removes the file */

/* Writes all of the rows or none. A reader delays it by a bounded time. */
bool mp_db_writer_commit(struct mp_db_writer *store, const struct mp_rows *rows,
                         struct mp_error *err);
/* Brings the table `site` up to date. Its cost grows with the capture's stacks. */
bool mp_db_writer_name_sites(struct mp_db_writer *store, struct mp_error *err);
/* Copies the names, and whatever is still alive, from the capture that this one continues. */
bool mp_db_writer_inherit(struct mp_db_writer *store, const struct mp_db_writer *earlier,
                          struct mp_error *err);
uint64_t mp_db_writer_bytes(const struct mp_db_writer *store);
/* Whether it lies beside a file that it is to overwrite. */
bool mp_db_writer_is_replacement(const struct mp_db_writer *store);

#endif
