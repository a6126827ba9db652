/* ring_writers.h: the table of this process's lanes. Claiming takes no lock. A lane passes to a new
 * thread only once the kernel says that its owner is gone, so it outlasts every destructor. */
#ifndef MP_RING_WRITERS_H
#define MP_RING_WRITERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_ring_writer;

/* NULL if no more can be made. Follow with mp_ring_writers_own or mp_ring_writers_give_back. */
struct mp_ring_writer *mp_ring_writers_claim(void);
void mp_ring_writers_own(const struct mp_ring_writer *lane, int32_t tid);
void mp_ring_writers_give_back(const struct mp_ring_writer *lane);
void mp_ring_writers_mark_exiting(const struct mp_ring_writer *lane);
bool mp_ring_writers_is_exiting(const struct mp_ring_writer *lane);
bool mp_ring_writers_owner_is_gone(const struct mp_ring_writer *lane);

uint32_t mp_ring_writers_count(void);
struct mp_ring_writer *mp_ring_writers_at(uint32_t index); /* may be NULL */
uint32_t mp_ring_writers_live_count(void);

/* Each lane, with its slot and its perf rings. */
void mp_ring_writers_visit_mappings(void (*visit)(void *start, size_t bytes, void *context),
                                    void *context);

/* Makes a few lanes ready for threads that will not be allowed to map memory. */
void mp_ring_writers_stock_up(void);
/* Sends every thread's next hook down the slow path. */
void mp_ring_writers_recall(void);

/* A signal handler may fork in the middle of a hook, which the child then returns to. */
void mp_ring_writers_set_busy_ones_inherited(bool inherited);
/* Frees every lane that no interrupted hook is using. */
void mp_ring_writers_after_fork(void);

#endif
