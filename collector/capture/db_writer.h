/* db_writer.h: the SQLite file of a capture that is being recorded. It uses a rollback journal,
 * which needs no shared memory and so works on NFS. Use from one thread at a time. */
#pragma once

#include "capture/row_buffer.h"
#include "util/error.h"

struct mp_db_writer;
struct mp_profile;

/* Makes an incomplete capture. It holds `header`, to which this adds the rows that every capture
 * starts with. A capture that is to overwrite a file lies beside that file until it is finished.
 * NULL on failure, with errno set. */
struct mp_db_writer *mp_db_writer_create(const char *path, bool overwrite, bool daemon,
                                         struct mp_rows *header, struct mp_error *err);
/* Syncs the capture and, if may_replace, moves it over the file that it is to overwrite. After a
 * failure it can still be written; after a success it can only be closed. */
bool mp_db_writer_finish(struct mp_db_writer *writer, bool may_replace, struct mp_error *err);
void mp_db_writer_close(struct mp_db_writer *writer);
void mp_db_writer_discard(struct mp_db_writer *writer); /* closes it and removes the file */

/* Writes all of the rows or none. A reader can delay this only for a bounded time. */
bool mp_db_writer_commit(struct mp_db_writer *writer, const struct mp_rows *rows,
                         struct mp_error *err);
bool mp_db_writer_set_complete(struct mp_db_writer *writer, bool complete, struct mp_error *err);
/* Copies the names, and whatever is still alive, from the capture that this one continues. */
bool mp_db_writer_inherit(struct mp_db_writer *writer, const struct mp_db_writer *earlier,
                          struct mp_error *err);

/* Loads what has been committed. Close it before the next commit. NULL on failure. */
struct mp_profile *mp_db_writer_profile(struct mp_db_writer *writer, struct mp_error *err);
uint64_t mp_db_writer_bytes(const struct mp_db_writer *writer);
/* Whether it lies beside a file that it is to overwrite. */
bool mp_db_writer_is_replacement(const struct mp_db_writer *writer);
