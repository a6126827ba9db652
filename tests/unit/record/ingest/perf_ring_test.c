/* A breakpoint stands in for a hardware sampler: it is the one other kind that every machine has.
 */
#include "record/ingest/perf_ring.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/prctl.h>

enum { TRACKER, WATCH, EVENTS, WRITES = 10, RING_PAGES = 16 };

static volatile long watched;

static void count_record(void *counts, uint32_t event, const struct mp_perf_record *record,
                         const void *bytes G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
    ((int *)counts)[event] += record->kind == (event == WATCH ? MP_PERF_SAMPLE : MP_PERF_COMM);
}

/* Before Linux 6.2, SET_OUTPUT between the two fails. */
Test(perf_ring, a_hardware_event_does_not_write_to_the_buffer_of_a_software_one)
{
    struct mp_error err;
    struct mp_plan plan;
    if (!mp_plan_choose(&(struct mp_source_options){.name = "faults"}, &plan, &err))
        cr_skip_test("%s", err.message);
    struct perf_event_attr *watch = &plan.thread_events[WATCH].attr;
    watch->type = PERF_TYPE_BREAKPOINT;
    watch->config = 0;
    watch->bp_type = HW_BREAKPOINT_W;
    watch->bp_addr = (uintptr_t)&watched;
    watch->bp_len = sizeof watched;
    struct mp_control_page control;
    struct mp_collector collector = {
        .control = &control, .epoll = -1, .budget.limit_bytes = UINT64_MAX};
    const struct mp_tier tier = {.ring_pages = RING_PAGES, .stack_bytes = 512};
    struct mp_perf_ring *ring =
        mp_perf_ring_open(&collector, plan.thread_events, EVENTS, gettid(), -1, &tier, false);
    if (!ring && (errno == ENOENT || errno == ENOSPC))
        cr_skip_test("this machine has no free breakpoint");
    cr_assert_not_null(ring, "%s", g_strerror(errno));

    for (int i = 0; i < WRITES; i++)
        watched = i;
    prctl(PR_SET_NAME, "renamed");
    const struct mp_perf_buffer *hardware = &ring->buffers[MP_HARDWARE_BUFFER];
    cr_assert_eq(hardware->data_bytes, (size_t)RING_PAGES * getpagesize());
    cr_assert_gt(hardware->control->data_head, (uint64_t)WRITES * tier.stack_bytes);
    cr_assert_lt(ring->buffers[MP_SOFTWARE_BUFFER].control->data_head, tier.stack_bytes * WRITES);
    int counts[EVENTS] = {0};
    cr_assert(mp_perf_ring_drain(ring, count_record, counts));
    cr_assert_eq(counts[WATCH], WRITES);
    cr_assert_eq(counts[TRACKER], 1);
    cr_assert_eq(mp_perf_ring_close(&collector, ring), 0);
    cr_assert_eq(collector.budget.ring_bytes, 0);
}
