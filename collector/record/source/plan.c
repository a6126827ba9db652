#include "record/source/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_TOUCH_PERIOD = 127, /* prime, so that it does not fall in step with a loop */
    FAULT_STACK_BYTES = 4096,
    /* Hardware sources interrupt several times as often as the timer does. */
    ACCESS_STACK_BYTES = 8192,
};

static struct perf_event_attr basic_event(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = type,
        .config = config,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC_RAW,
    };
}

bool mp_plan_add_sideband(const struct mp_host *host, struct mp_plan *plan, struct mp_error *err)
{
    struct perf_event_attr attr = basic_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.mmap = attr.mmap_data = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.remove_on_exec = 1;
    attr.read_format = MP_PERF_FORMAT_LOST;

    /* Kernels reject the bits that they do not know, so give up the newest first. */
    int error = mp_plan_try_add(host, plan, MP_ROLE_SIDEBAND, &attr);
    if (error == EINVAL) {
        attr.read_format = 0;
        error = mp_plan_try_add(host, plan, MP_ROLE_SIDEBAND, &attr);
    }
    if (error == EINVAL) {
        attr.remove_on_exec = 0;
        error = mp_plan_try_add(host, plan, MP_ROLE_SIDEBAND, &attr);
    }
    return !error || mp_host_explain(host, error, MP_PARANOID_USER_ONLY, err);
}

void mp_plan_add_first_touches(const struct mp_host *host, struct mp_plan *plan)
{
    struct perf_event_attr attr = mp_plan_fault_event(host, plan, FIRST_TOUCH_PERIOD);
    if (mp_plan_try_add(host, plan, MP_ROLE_FAULTS, &attr) == 0)
        plan->fault_period = FIRST_TOUCH_PERIOD;
    else
        mp_plan_note(plan, "page faults cannot be sampled here, so first touches are missing");
}

struct perf_event_attr mp_plan_event(const struct mp_plan *plan, uint32_t type, uint64_t config)
{
    const struct perf_event_attr *sideband = &plan->thread_events[0].attr;
    struct perf_event_attr attr = basic_event(type, config);
    attr.remove_on_exec = sideband->remove_on_exec;
    attr.read_format = sideband->read_format;
    return attr;
}

void mp_plan_sample_stacks(const struct mp_host *host, struct perf_event_attr *attr,
                           uint64_t period, uint32_t stack_bytes)
{
    attr->sample_period = period;
    attr->sample_type |= PERF_SAMPLE_IP;
    if (host->has_registers) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = mp_arch.perf_register_mask;
        attr->sample_stack_user = stack_bytes;
    } else {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = 1;
    }
}

void mp_plan_sample_accesses(const struct mp_host *host, struct perf_event_attr *attr,
                             uint64_t period)
{
    mp_plan_sample_stacks(host, attr, period, ACCESS_STACK_BYTES);
    attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    if (host->has_registers) {
        /* Only the call chain's first entry tells where the interrupt found the thread. */
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = 1;
        attr->sample_max_stack = 1;
    }
}

void mp_plan_sample_kernel(const struct mp_host *host, struct perf_event_attr *attr)
{
    attr->exclude_kernel = attr->exclude_callchain_kernel = 0;
    attr->exclude_callchain_user =
        host->has_registers && !(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
    attr->sample_max_stack = 0; /* the kernel's own limit */
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
}

struct perf_event_attr mp_plan_fault_event(const struct mp_host *host, const struct mp_plan *plan,
                                           uint64_t period)
{
    struct perf_event_attr attr =
        mp_plan_event(plan, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    mp_plan_sample_stacks(host, &attr, period, FAULT_STACK_BYTES);
    attr.sample_type |= PERF_SAMPLE_ADDR;
    return attr;
}

static int open_disabled(const struct mp_host *host, const struct perf_event_attr *attr, int cpu,
                         int group_fd)
{
    struct perf_event_attr disabled = *attr;
    disabled.disabled = 1;
    return host->open_event(host, &disabled, cpu, group_fd);
}

int mp_plan_try(const struct mp_host *host, const struct perf_event_attr *attr,
                const struct perf_event_attr *leader, int cpu)
{
    int group_fd = leader ? open_disabled(host, leader, cpu, MP_NO_GROUP) : MP_NO_GROUP;
    if (leader && group_fd < 0)
        return -group_fd;
    int fd = open_disabled(host, attr, cpu, group_fd);
    if (fd >= 0)
        close(fd);
    if (leader)
        close(group_fd);
    return fd < 0 ? -fd : 0;
}

int mp_plan_add(struct mp_plan *plan, uint32_t role, const struct perf_event_attr *attr, int leader)
{
    g_assert(plan->thread_event_count < MP_MAX_EVENTS);
    struct mp_event *event = &plan->thread_events[plan->thread_event_count];
    event->role = role;
    event->leader = leader;
    event->attr = *attr;
    return (int)plan->thread_event_count++;
}

int mp_plan_try_add(const struct mp_host *host, struct mp_plan *plan, uint32_t role,
                    const struct perf_event_attr *attr)
{
    int error = mp_plan_try(host, attr, NULL, MP_THIS_THREAD);
    if (!error)
        mp_plan_add(plan, role, attr, MP_NO_LEADER);
    return error;
}

void mp_plan_note(struct mp_plan *plan, const char *format, ...)
{
    g_assert(plan->note_count < MP_PLAN_MAX_NOTES);
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(plan->notes[plan->note_count++], sizeof plan->notes[0], format, arguments);
    va_end(arguments);
}

void mp_plan_note_min_latency(struct mp_plan *plan, uint64_t cycles, bool has_stores)
{
    mp_plan_note(plan, "only loads slower than %" PRIu64 " cycles were sampled%s", cycles,
                 has_stores ? ", beside stores" : ", and no stores");
}

void mp_plan_set_rate(struct mp_plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(plan->rate, sizeof plan->rate, format, arguments);
    va_end(arguments);
}
