/* source.h: the table of sample sources, and the plan of perf events that choosing one gives.
 *
 * A source is a struct mp_source, and a row in mp_arch_sources. One that needs no hardware is
 * declared below and listed in source.c instead. Sources are constants and plans are plain values.
 */
#pragma once

#include "capture/enum_names.h"
#include "memprof_event.h"
#include "record/source/host.h"
#include "record/source/perf_record.h"

#include <glib.h>

/* Zero and NULL ask for the default. */
struct mp_source_options {
    const char *name;
    const char *event; /* a libpfm4 event name */
    uint64_t frequency_hz, period;
    uint64_t min_latency_cycles;
    bool count_ops; /* the default, but asked for by name */
    bool count_cycles;
    gboolean l3_miss_only, raw_registers;
    gboolean switches;       /* record context switches too */
    gboolean without_timing; /* of loads */
    bool without_switch_stacks;
    bool from_outside, whole_machine; /* there is no library in the target */
};

/* The options that a source can honour. */
enum mp_source_option {
    MP_OPTION_FREQUENCY = 1 << 0,
    MP_OPTION_PERIOD = 1 << 1,
    MP_OPTION_COUNT = 1 << 2,
    MP_OPTION_L3_MISS_ONLY = 1 << 3,
    MP_OPTION_MIN_LATENCY = 1 << 4,
    MP_OPTION_EVENT = 1 << 5, /* with --event, mp_source_event replaces this source */
    MP_OPTION_RAW_REGISTERS = 1 << 6,
};

/* An event that has samples in an imported perf.data file. */
struct mp_recorded_event {
    const struct perf_event_attr *attr;
    const char *pmu, *cpu_vendor; /* NULL where the file does not say */
    struct mp_cpu cpu;
    bool is_native; /* recorded on this architecture */
    bool has_addresses;
};

struct mp_source {
    const char *name;
    const char *meaning; /* completes "a sample is ..." */
    enum mp_sample_kind kind;
    bool (*plan)(const struct mp_host *host, const struct mp_source_options *options,
                 struct mp_plan *plan, struct mp_error *err);
    /* NULL for MP_SAMPLES_TIME. False for a sample to drop: not a load or store, or no address. */
    bool (*decode)(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                   struct mp_access *access);
    unsigned options; /* enum mp_source_option */

    /* Hardware sources set the rest. Others leave it NULL. */

    /* Whether the machine has the hardware, usable or not. */
    bool (*has_hardware)(const struct mp_host *host);
    /* Whether an imported event's samples are this source's. */
    bool (*recognizes)(const struct mp_recorded_event *event);
    /* Adds the quirks and notes for the imported events that it recognized. The first has
     * the most samples. */
    void (*describe_import)(const struct mp_recorded_event *events, size_t count,
                            struct mp_plan *plan);
};

extern const struct mp_source mp_source_timer, mp_source_signal, mp_source_faults;
/* For --event, and for an imported event that no source recognizes. It is not in the table. */
extern const struct mp_source mp_source_event;

enum { MP_MAX_SOURCES = 16 };
/* The table, best first. NULL past its end. */
const struct mp_source *mp_source_at(size_t index);
const struct mp_source *mp_source_find(const char *name); /* NULL if there is none */

enum { MP_PLAN_MAX_NOTES = 6 };

enum mp_switches { MP_SWITCHES_OFF, MP_SWITCHES_TIMED, MP_SWITCHES_WITH_STACKS };

/* Roles that only the collector tells apart. Both sample context switches, just before the sideband
 * event reports them. */
enum {
    MP_ROLE_SWITCH_SITES = MP_ROLE_LEADER + 1, /* the user instruction and stack pointer */
    MP_ROLE_SWITCH_STACKS,                     /* the user and kernel stacks */
};

static inline bool mp_is_about_switches(uint32_t role, const struct mp_perf_record *record)
{
    return record->kind == MP_PERF_SWITCH || record->kind == MP_PERF_LOST ||
           role == MP_ROLE_SWITCH_SITES || role == MP_ROLE_SWITCH_STACKS;
}

/* Every event has PERF_SAMPLE_IDENTIFIER, sample_id_all and CLOCK_MONOTONIC_RAW, so that all can
 * share a ring. Whoever opens them sets `disabled` and the wake-up mark, and may lower
 * sample_stack_user. A plan holds no pointers to heap memory and may be copied. */
struct mp_plan {
    const struct mp_source *source;
    /* For each thread; the first is the sideband event. None with `signal`. */
    struct mp_event thread_events[MP_MAX_EVENTS];
    size_t thread_event_count;
    /* For each CPU, where the samplers cannot follow a thread; the first owns the ring. */
    struct mp_event cpu_events[MP_MAX_EVENTS];
    size_t cpu_event_count;
    bool uses_signal;
    bool times_loads;    /* the library makes traces */
    bool is_live;        /* the samples are from this machine, now */
    bool covers_machine; /* all events are for CPUs, and all processes count */
    bool sees_kernel;    /* samples have stacks from the running kernel */
    enum mp_switches switches;
    uint64_t frequency_hz;    /* MP_SAMPLES_TIME only */
    uint64_t least_period_ns; /* the fastest that the timer may briefly run */
    uint64_t period;          /* events per sample, for the others */
    uint64_t fault_period;    /* faults per sample of the MP_ROLE_FAULTS event; 0 without one */
    char rate[64];            /* for people: "1000 Hz per thread" */
    /* What the user should know, such as the command that would enable a better source. */
    char notes[MP_PLAN_MAX_NOTES][256];
    size_t note_count;
    uint32_t quirks; /* errata of this CPU, in bits that the source defines */
};

/* Picks the named source, or the best that works. Forks to probe, since a seccomp filter may
 * kill on perf_event_open: call it before starting threads. */
bool mp_plan_choose(const struct mp_source_options *options, struct mp_plan *plan,
                    struct mp_error *err);
/* Plans one source with no options, in the calling process. The error gives only the cause. */
bool mp_source_try(const struct mp_host *host, const struct mp_source *source, struct mp_plan *plan,
                   struct mp_error *err);
/* As mp_plan_choose, for any host, and in the calling process. */
bool mp_plan_choose_on(const struct mp_host *host, const struct mp_source_options *options,
                       struct mp_plan *plan, struct mp_error *err);
