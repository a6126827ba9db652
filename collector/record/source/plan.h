/* plan.h: the steps from which each source builds its plan. They change only their arguments. */
#pragma once

#include "record/source/source.h"

/* The highest kernel.perf_event_paranoid that allows each kind of event. */
enum { MP_PARANOID_PER_CPU = 0, MP_PARANOID_WITH_KERNEL = 1, MP_PARANOID_USER_ONLY = 2 };

/* The first step for a perf source: adds the sideband event, which takes no samples but reports
 * mappings and tasks, with the optional features that this kernel accepts. False if perf events are
 * refused. */
bool mp_plan_add_sideband(const struct mp_host *host, struct mp_plan *plan, struct mp_error *err);
/* The last step: adds an event that samples a few of the page faults. */
void mp_plan_add_first_touches(const struct mp_host *host, struct mp_plan *plan);

/* Steps for a finished plan, in this order. Their errors give only the cause. */
bool mp_plan_add_switches(const struct mp_host *host, const struct mp_source_options *options,
                          struct mp_plan *plan, struct mp_error *err);
bool mp_plan_cover_machine(const struct mp_host *host, const struct mp_source_options *options,
                           struct mp_plan *plan, struct mp_error *err);

/* A user-only event that can share the sideband event's ring, and samples nothing about the access.
 */
struct perf_event_attr mp_plan_event(const struct mp_plan *plan, uint32_t type, uint64_t config);
/* Makes it sample the IP and the call stack once in each period. */
void mp_plan_sample_stacks(const struct mp_host *host, struct perf_event_attr *attr,
                           uint64_t period, uint32_t stack_bytes);
/* The same, with the address, latency and data source that hardware gives. */
void mp_plan_sample_accesses(const struct mp_host *host, struct perf_event_attr *attr,
                             uint64_t period);
/* Makes such an event sample in the kernel too, with the kernel's stack. */
void mp_plan_sample_kernel(const struct mp_host *host, struct perf_event_attr *attr);
struct perf_event_attr mp_plan_fault_event(const struct mp_host *host, const struct mp_plan *plan,
                                           uint64_t period);

/* Opens the event, disabled and after its leader if it has one, and closes it. Returns the errno,
 * or 0. */
int mp_plan_try(const struct mp_host *host, const struct perf_event_attr *attr,
                const struct perf_event_attr *leader, int cpu);
/* Adds a per-thread event, and returns its index. */
int mp_plan_add(struct mp_plan *plan, uint32_t role, const struct perf_event_attr *attr,
                int leader);
/* Adds a per-thread event without a leader, if it can be opened. Returns the errno, or 0. */
int mp_plan_try_add(const struct mp_host *host, struct mp_plan *plan, uint32_t role,
                    const struct perf_event_attr *attr);

void mp_plan_note(struct mp_plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void mp_plan_note_min_latency(struct mp_plan *plan, uint64_t cycles, bool has_stores);
void mp_plan_set_rate(struct mp_plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
