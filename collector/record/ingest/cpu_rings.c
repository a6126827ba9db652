#include "record/ingest/cpu_rings.h"

#include "record/ingest/perf_drain.h"

#include <errno.h>
#include <unistd.h>

enum { MACHINE_RING_FACTOR = 4 };

bool mp_cpu_rings_open(struct mp_collector *collector, struct mp_error *err)
{
    const struct mp_plan *plan = collector->plan;
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_budget_tiers(&collector->budget, plan, false, tiers);
    tiers[0].ring_pages *= plan->covers_machine ? MACHINE_RING_FACTOR : 1;
    for (int cpu = 0; plan->cpu_event_count && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        struct mp_perf_ring *ring = NULL;
        errno = EPERM;
        for (size_t tier = 0; !ring && errno == EPERM && tier < MP_MAX_TIERS; tier++)
            ring = mp_perf_ring_open(collector, plan->cpu_events, plan->cpu_event_count, -1, cpu,
                                     &tiers[tier], plan->covers_machine);
        if (!ring && errno == ENODEV) /* offline */
            continue;
        if (!ring)
            return mp_fail(err, "'memprof doctor' shows what works here",
                           "cannot open the %s source on CPU %d: %s", plan->source->name, cpu,
                           g_strerror(errno));
        mp_perf_ring_watch(collector, ring);
        g_ptr_array_add(collector->cpu_rings, ring);
    }
    return true;
}

void mp_cpu_rings_drain(struct mp_collector *collector)
{
    for (guint i = 0; i < collector->cpu_rings->len; i++) {
        struct mp_perf_ring *ring = collector->cpu_rings->pdata[i];
        if (collector->plan->covers_machine && ring->is_enabled == collector->paused)
            mp_perf_ring_set_enabled(ring, !collector->paused);
        mp_perf_drain(collector, NULL, ring);
    }
}

void mp_cpu_rings_close(struct mp_collector *collector)
{
    while (collector->cpu_rings->len)
        mp_perf_drain_and_close(collector, NULL,
                                g_ptr_array_steal_index_fast(collector->cpu_rings, 0));
}
