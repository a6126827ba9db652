#include "record/ingest/budget.h"

#include "util/kernel_files.h"

#include <glib.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KIB(count) ((uint64_t)(count) << 10)

enum {
    USUAL_LIMIT_KIB = 8 << 10,
    DEFAULT_POOL_KIB = 516,
    USUAL_RATE_HZ = 1000,
    HARDWARE_RATE_HZ = 16000, /* the default period of ibs, at 3.2 GHz and two ops a cycle */
    FAULT_RATE_HZ = 250000,
    LEAST_STACK_BYTES = 512,
    MOST_GROWTH = 4,
    MOST_SPARE_GROWTH = 8,
    SLACK_FACTOR = 3, /* times MP_RING_HOLDS_MS */
    PROMISED_THREADS = 256,
};

struct base_tier {
    uint32_t up_to_threads, up_to_stream_threads, ring_kib, stack_kib;
};

/* The tiers under the usual limit. A sample takes up stack_kib, however shallow its stack is. */
static const struct base_tier base_tiers[MP_MAX_TIERS] = {
    {3, 1, 1024, 64}, {7, 2, 512, 64},  {11, 4, 256, 16},
    {22, 8, 128, 8},  {200, 32, 32, 4}, {UINT32_MAX, UINT32_MAX, 16, 2},
};

/* Root in a container usually lacks the capability, or has it only in a user namespace. */
static bool root_is_unlimited(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    g_autofree char *users = mp_read_text("/proc/self", "uid_map");
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & 1U << CAP_IPC_LOCK) &&
           (!users || strstr(users, " 4294967295"));
}

struct mp_budget mp_budget_read(bool is_root)
{
    struct rlimit limit;
    if ((is_root && root_is_unlimited()) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return (struct mp_budget){.limit_bytes = UINT64_MAX};
    /* Other processes may have used up the pool, so count on it only under a small limit. */
    if (limit.rlim_cur >= KIB(USUAL_LIMIT_KIB))
        return (struct mp_budget){.limit_bytes = limit.rlim_cur};
    g_autofree char *text = mp_read_text("/proc/sys/kernel", "perf_event_mlock_kb");
    uint64_t per_cpu_bytes = KIB(text ? g_ascii_strtoull(text, NULL, 10) : DEFAULT_POOL_KIB);
    return (struct mp_budget){.limit_bytes = limit.rlim_cur,
                              .pool_bytes = per_cpu_bytes * sysconf(_SC_NPROCESSORS_ONLN)};
}

static uint64_t lockable_bytes(const struct mp_budget *budget)
{
    return MAX(budget->limit_bytes, MIN(budget->pool_bytes, KIB(USUAL_LIMIT_KIB)));
}

/* Samples in a second of one busy thread. */
static uint64_t expected_rate_hz(const struct mp_plan *plan)
{
    if (plan->frequency_hz)
        return plan->frequency_hz;
    if (plan->source->kind == MP_SAMPLES_FAULTS)
        return MAX(FAULT_RATE_HZ / MAX(plan->period, 1), USUAL_RATE_HZ);
    return HARDWARE_RATE_HZ;
}

/* Faster sampling gets larger rings, and so fewer of them. Unless the user asked for the rate, that
 * must not leave fewer threads with a large ring than the usual limit does. */
static uint32_t growth_for(const struct mp_plan *plan, double scale)
{
    double most = plan->frequency_hz ? MOST_GROWTH : MIN(scale, MOST_SPARE_GROWTH);
    uint32_t growth = 1;
    while (2 * growth <= most && expected_rate_hz(plan) > (uint64_t)USUAL_RATE_HZ * growth)
        growth *= 2;
    return growth;
}

/* Only a timer's rate is certain, so with any other events all the room is slack. */
static uint32_t slack_for(const struct mp_plan *plan, uint64_t held_samples, uint64_t stack_bytes)
{
    uint64_t copy_bytes = 0;
    for (size_t i = 0; i < plan->thread_event_count; i++)
        copy_bytes = MAX(copy_bytes, plan->thread_events[i].attr.sample_stack_user);
    bool is_steady = copy_bytes && plan->source->kind == MP_SAMPLES_TIME &&
                     plan->switches == MP_SWITCHES_OFF && !plan->cpu_event_count;
    return is_steady ? (uint32_t)(SLACK_FACTOR * held_samples * MIN(copy_bytes, stack_bytes))
                     : UINT32_MAX;
}

void mp_budget_tiers(const struct mp_budget *budget, const struct mp_plan *plan, bool is_stream,
                     struct mp_tier *tiers)
{
    enum { MOST_SCALE = 32, LEAST_GROWING_KIB = 128 };
    double scale = MIN((double)lockable_bytes(budget) / KIB(USUAL_LIMIT_KIB), MOST_SCALE);
    uint32_t growth = growth_for(plan, scale);
    uint64_t held_samples = MAX(expected_rate_hz(plan) * MP_RING_HOLDS_MS / 1000, 1);
    for (size_t i = 0; i < MP_MAX_TIERS; i++) {
        const struct base_tier *base = &base_tiers[i];
        uint32_t threads = is_stream ? base->up_to_stream_threads : base->up_to_threads;
        uint32_t factor = base->ring_kib >= LEAST_GROWING_KIB ? growth : 1;
        uint64_t ring_bytes = KIB(base->ring_kib * factor);
        /* A cut stack costs callers, but a full ring costs whole samples. */
        uint64_t stack_bytes =
            CLAMP(ring_bytes / held_samples, LEAST_STACK_BYTES, KIB(base->stack_kib));
        tiers[i] = (struct mp_tier){
            .up_to_threads = (uint32_t)MIN(threads * scale / factor + 0.5, UINT32_MAX),
            .ring_pages = (uint32_t)MAX(ring_bytes / getpagesize(), 1),
            .stack_bytes = (uint32_t)stack_bytes / 8 * 8,
            .slack_bytes = slack_for(plan, held_samples, stack_bytes),
        };
    }
}

static uint64_t left_of(uint64_t whole, uint64_t used)
{
    return whole - MIN(whole, used);
}

uint32_t mp_budget_most_ring_pages(const struct mp_budget *budget)
{
    enum { SHARES = 4 };
    uint64_t free_bytes = MAX(left_of(budget->limit_bytes, budget->pinned_bytes),
                              left_of(budget->pool_bytes, budget->ring_bytes));
    /* Five eighths of the usual limit give each promised thread the smallest ring. */
    uint64_t reserved_bytes = MIN(lockable_bytes(budget), KIB(USUAL_LIMIT_KIB)) / 8 * 5 /
                              PROMISED_THREADS * left_of(PROMISED_THREADS, budget->ring_count);
    /* The first ring is often the only one. */
    uint64_t most_bytes =
        budget->ring_count ? left_of(free_bytes, reserved_bytes) / SHARES : free_bytes / 2;
    return (uint32_t)MIN(most_bytes / (uint64_t)sysconf(_SC_PAGESIZE), UINT32_MAX);
}
