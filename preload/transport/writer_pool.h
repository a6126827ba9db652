/* ring_writers.h: the table of this process's lanes. Claiming takes no lock. A lane passes to a new
 * thread only once the kernel says that its owner is gone, so it outlasts every destructor. */
#ifndef MP_RING_WRITERS_H
#define MP_RING_WRITERS_H

#include "sys.h"

struct mp_ring_writer;

/* NULL if no more can be made. Follow with mp_writer_pool_set_owner or mp_writer_pool_release. */
struct mp_ring_writer *mp_writer_pool_acquire(void);
void mp_writer_pool_set_owner(const struct mp_ring_writer *writer, int32_t tid);
void mp_writer_pool_release(const struct mp_ring_writer *writer);
void mp_writer_pool_mark_exiting(const struct mp_ring_writer *writer);
bool mp_writer_pool_is_exiting(const struct mp_ring_writer *writer);
bool mp_writer_pool_owner_is_gone(const struct mp_ring_writer *writer);

uint32_t mp_writer_pool_count(void);
struct mp_ring_writer *mp_writer_pool_at(uint32_t index); /* may be NULL */
uint32_t mp_writer_pool_live_count(void);

/* Each lane, with its slot and its perf rings. */
void mp_writer_pool_visit_mappings(mp_mapping_visitor *visit, void *context);

/* Makes a few lanes ready for threads that will not be allowed to map memory. */
void mp_writer_pool_preallocate(void);
/* Sends every thread's next hook down the slow path. */
void mp_writer_pool_force_slow_path(void);

/* A signal handler may fork in the middle of a hook, which the child then returns to. */
void mp_writer_pool_inherit_busy(bool inherited);
/* Frees every lane that no interrupted hook is using. */
void mp_writer_pool_after_fork(void);

#endif
