/* writer_thread.h: the writer's own thread, which names and commits the queued batch about once a
 * second. Rotate and close from one thread; the rest may be called from any. The functions that
 * share a name with one in writer.h keep its promises. */
#ifndef MP_WRITER_STATE_H
#define MP_WRITER_STATE_H

#include "record/write/write_batch.h"

#include <stdatomic.h>

struct mp_writer_thread;

struct mp_writer_thread *mp_writer_thread_open(const char *path,
                                               const struct mp_writer_options *options,
                                               atomic_uint *last_object_id, struct mp_error *err);
bool mp_writer_thread_close(struct mp_writer_thread *scribe, bool complete, bool may_replace,
                            struct mp_error *err);
void mp_writer_thread_discard(struct mp_writer_thread *scribe);
bool mp_writer_thread_is_replacement(const struct mp_writer_thread *scribe);
bool mp_writer_thread_rotate(struct mp_writer_thread *scribe, const char *path,
                             struct mp_error *err);

/* The batch that is being filled, for the caller alone until it unlocks. */
struct mp_write_batch *mp_writer_thread_lock(struct mp_writer_thread *scribe);
void mp_writer_thread_unlock(struct mp_writer_thread *scribe);
/* Like mp_writer_thread_lock, but first waits while the batch is very large. */
struct mp_write_batch *mp_writer_thread_lock_with_room(struct mp_writer_thread *scribe);

bool mp_writer_thread_failed(struct mp_writer_thread *scribe, struct mp_error *err);
uint64_t mp_writer_thread_file_bytes(struct mp_writer_thread *scribe);
void mp_writer_thread_progress(struct mp_writer_thread *scribe, uint64_t *done, uint64_t *total);

#endif
