/* ring_writers.h: the table of this process's lanes. Claiming takes no lock. A lane passes to a new
 * thread only once the kernel says that its owner is gone, so it outlasts every destructor. */
#ifndef MP_RING_WRITERS_H
#define MP_RING_WRITERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_lane;

/* NULL if no more can be made. Follow with mp_lanes_own or mp_lanes_give_back. */
struct mp_lane *mp_lanes_claim(void);
void mp_lanes_own(const struct mp_lane *lane, int32_t tid);
void mp_lanes_give_back(const struct mp_lane *lane);
void mp_lanes_mark_exiting(const struct mp_lane *lane);
bool mp_lanes_is_exiting(const struct mp_lane *lane);
bool mp_lanes_owner_is_gone(const struct mp_lane *lane);

uint32_t mp_lanes_count(void);
struct mp_lane *mp_lanes_at(uint32_t index); /* may be NULL */
uint32_t mp_lanes_live_count(void);

/* Each lane, with its slot and its perf rings. */
void mp_lanes_visit_mappings(void (*visit)(void *start, size_t bytes, void *context),
                             void *context);

/* Makes a few lanes ready for threads that will not be allowed to map memory. */
void mp_lanes_stock_up(void);
/* Sends every thread's next hook down the slow path. */
void mp_lanes_recall(void);

/* A signal handler may fork in the middle of a hook, which the child then returns to. */
void mp_lanes_set_busy_ones_inherited(bool inherited);
/* Frees every lane that no interrupted hook is using. */
void mp_lanes_after_fork(void);

#endif
