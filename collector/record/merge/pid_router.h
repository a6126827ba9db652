/* pid_router.h: hands the records of many processes to the tracker, knowing each only by its pid.
 * Feed it records in time order. Use from the tracker's thread. */
#pragma once

#include "record/track/tracker.h"

struct mp_pid_router;

/* Borrows the tracker. Records without a time describe what already ran at start_ns. */
struct mp_pid_router *mp_pid_router_open(struct mp_tracker *tracker, uint64_t start_ns);
/* For this machine, now: starts with the processes that run, and looks into each new one. */
struct mp_pid_router *mp_pid_router_open_live(struct mp_tracker *tracker);
/* Acts on forks, execs, names, exits, mappings and samples. The role matters only for samples. */
void mp_pid_router_feed(struct mp_pid_router *router, enum mp_event_role role,
                        const struct mp_perf_record *record);
/* As mp_thread_switch. A loss concerns all threads. */
void mp_pid_router_feed_switch(struct mp_pid_router *router, uint32_t role,
                               const struct mp_perf_record *record, bool is_paused);
/* Ends the processes that still run. */
void mp_pid_router_close(struct mp_pid_router *router, uint64_t end_ns);
