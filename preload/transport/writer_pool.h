/* writer_pool.h: owns this process's ring writers, and lends them to threads. Any thread may call
 * these, and none takes a lock. A writer passes to a new thread only once the kernel says that its
 * owner is gone, so the owner's last destructor can still use it. */
#pragma once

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

/* Visits the memory of each writer, of its ring and of its perf rings. */
void mp_writer_pool_visit_mappings(mp_mapping_visitor *visit, void *context);

/* Prepares a few writers for later threads, which a seccomp filter will stop from mapping
 * memory. */
void mp_writer_pool_preallocate(void);
/* Sends every thread's next hook down the slow path. */
void mp_writer_pool_force_slow_path(void);

/* Call with true before a fork, and with false after it. A signal handler may fork in the middle of
 * a hook. The child returns to that hook, so it must inherit the hook's writer rather than see it
 * zeroed. */
void mp_writer_pool_inherit_busy(bool inherited);
/* In the child: frees every writer that no interrupted hook is using. */
void mp_writer_pool_after_fork(void);
