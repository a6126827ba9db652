/* writer_thread.h: the writer's own thread, which names and commits the queued batch about once a
 * second. Rotate and close from one thread; the rest may be called from any. The functions that
 * share a name with one in writer.h keep its promises. */
#ifndef MP_WRITER_THREAD_H
#define MP_WRITER_THREAD_H

#include "record/write/write_batch.h"

#include <stdatomic.h>

struct mp_scribe;

struct mp_scribe *mp_scribe_open(const char *path, const struct mp_writer_options *options,
                                 atomic_uint *last_object_id, struct mp_error *err);
bool mp_scribe_close(struct mp_scribe *scribe, bool complete, bool may_replace,
                     struct mp_error *err);
void mp_scribe_discard(struct mp_scribe *scribe);
bool mp_scribe_is_replacement(const struct mp_scribe *scribe);
bool mp_scribe_rotate(struct mp_scribe *scribe, const char *path, struct mp_error *err);

/* The batch that is being filled, for the caller alone until it unlocks. */
struct mp_batch *mp_scribe_lock(struct mp_scribe *scribe);
void mp_scribe_unlock(struct mp_scribe *scribe);
/* Like mp_scribe_lock, but first waits while the batch is very large. */
struct mp_batch *mp_scribe_lock_with_room(struct mp_scribe *scribe);

bool mp_scribe_failed(struct mp_scribe *scribe, struct mp_error *err);
uint64_t mp_scribe_file_bytes(struct mp_scribe *scribe);
void mp_scribe_progress(struct mp_scribe *scribe, uint64_t *done, uint64_t *total);

#endif
