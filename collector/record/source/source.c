#include "record/source/source.h"

#include "record/source/plan.h"

#include <string.h>

#define AS_ROOT "run it with sudo, or run 'sudo sysctl kernel.perf_event_paranoid=0'"

static const struct mp_source *const software_sources[] = {
    &mp_source_timer,
    &mp_source_signal,
    &mp_source_faults,
};

const struct mp_source *mp_source_at(size_t index)
{
    for (const struct mp_source *const *hardware = mp_arch_sources; *hardware; hardware++) {
        if (index-- == 0)
            return *hardware;
    }
    return index < G_N_ELEMENTS(software_sources) ? software_sources[index] : NULL;
}

const struct mp_source *mp_source_find(const char *name)
{
    size_t i = 0;
    while (mp_source_at(i) && strcmp(mp_source_at(i)->name, name) != 0)
        i++;
    return mp_source_at(i);
}

struct option_use {
    enum mp_source_option option;
    bool given;
    const char *flag, *remedy;
};

/* The first option that is given but not among those allowed; its flag is NULL if there is none. */
static struct option_use find_unsupported_option(const struct mp_source_options *options,
                                                 unsigned allowed)
{
    static const char needs_ibs[] = "leave it out, or use --source ibs on an AMD machine";
    const struct option_use uses[] = {
        {MP_OPTION_FREQUENCY, options->frequency_hz != 0, "--frequency",
         "use --period, or --source timer"},
        {MP_OPTION_PERIOD, options->period != 0, "--period", "use --frequency"},
        {MP_OPTION_COUNT, options->count_ops || options->count_cycles, "--count", needs_ibs},
        {MP_OPTION_L3_MISS_ONLY, options->l3_miss_only, "--l3-miss-only", needs_ibs},
        {MP_OPTION_MIN_LATENCY, options->min_latency_cycles != 0, "--min-latency",
         "leave it out, or use --source ibs or pebs without --event"},
        {MP_OPTION_EVENT, options->event != NULL, "--event", "leave out --source"},
        {MP_OPTION_RAW_REGISTERS, options->raw_registers, "--raw-registers", needs_ibs},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(uses); i++) {
        if (uses[i].given && !(allowed & uses[i].option))
            return uses[i];
    }
    return (struct option_use){0};
}

static bool try_source(const struct mp_host *host, const struct mp_source *source,
                       const struct mp_source_options *options, struct mp_plan *plan,
                       struct mp_error *err)
{
    memset(plan, 0, sizeof *plan);
    plan->source = source;
    return source->plan(host, options, plan, err);
}

bool mp_source_try(const struct mp_host *host, const struct mp_source *source, struct mp_plan *plan,
                   struct mp_error *err)
{
    return try_source(host, source, &(struct mp_source_options){0}, plan, err);
}

static bool plan_source(const struct mp_host *host, const struct mp_source *source,
                        const struct mp_source_options *options, struct mp_plan *plan,
                        struct mp_error *err)
{
    struct option_use unsupported = find_unsupported_option(options, source->options);
    if (unsupported.flag)
        return mp_fail(err, unsupported.remedy, "%s does not apply to the %s source",
                       unsupported.flag, source->name);
    struct mp_error cause;
    return try_source(host, source, options, plan, &cause) ||
           mp_fail(err, cause.remedy, "cannot use the %s source: %s", source->name, cause.message);
}

static void note_better_source(struct mp_plan *plan, const struct mp_source *better,
                               const struct mp_error *cause)
{
    mp_plan_note(plan, "the %s source would be better, but %s%s%s", better->name, cause->message,
                 cause->remedy ? "; " : "", cause->remedy ? cause->remedy : "");
}

/* Options play no part in the choice, so that a wrong one cannot quietly select a worse source. */
static bool plan_best(const struct mp_host *host, const struct mp_source_options *options,
                      struct mp_plan *plan, struct mp_error *err)
{
    const struct mp_source *missed = NULL;
    struct mp_error cause = {0}, missed_cause;
    const struct mp_source *source;
    for (size_t i = 0; (source = mp_source_at(i)); i++) {
        if (mp_source_try(host, source, plan, &cause)) {
            if (find_unsupported_option(options, 0).flag &&
                !plan_source(host, source, options, plan, err))
                return false;
            if (missed)
                note_better_source(plan, missed, &missed_cause);
            return true;
        }
        bool exists = source->has_hardware ? source->has_hardware(host) : host->has_registers;
        if (exists) {
            missed = source;
            missed_cause = cause;
        }
    }
    return mp_fail(err, cause.remedy, "no sample source works here: %s", cause.message);
}

static bool plan_named(const struct mp_host *host, const struct mp_source_options *options,
                       struct mp_plan *plan, struct mp_error *err)
{
    const struct mp_source *source =
        options->name ? mp_source_find(options->name) : &mp_source_event;
    if (!source)
        return mp_fail(err, "'memprof doctor' lists the sources", "there is no source named '%s'",
                       options->name);
    if (options->event && (source->options & MP_OPTION_EVENT))
        source = &mp_source_event;
    if (!plan_source(host, source, options, plan, err))
        return false;
    struct mp_plan timer_plan;
    struct mp_error cause;
    if (plan->uses_signal && !mp_source_try(host, &mp_source_timer, &timer_plan, &cause))
        note_better_source(plan, &mp_source_timer, &cause);
    return true;
}

/* Fails, and also says why there are no perf events unless the user chose the signal source. */
static bool refuse_signal(const struct mp_host *host, const struct mp_source_options *options,
                          struct mp_error *err)
{
    const char *flag = options->whole_machine  ? "--all"
                       : options->from_outside ? "--pid"
                                               : "--sched";
    struct mp_plan timer_plan;
    struct mp_error cause;
    if (mp_source_try(host, &mp_source_timer, &timer_plan, &cause))
        return mp_fail(err, "use --source timer",
                       "%s needs perf events, which the signal source does without", flag);
    return mp_fail(err, options->whole_machine ? AS_ROOT : cause.remedy,
                   "%s needs perf events, but %s", flag, cause.message);
}

static bool extend_plan(const struct mp_host *host, const struct mp_source_options *options,
                        struct mp_plan *plan, struct mp_error *err)
{
    struct mp_error cause;
    if (plan->uses_signal && (options->switches || options->from_outside || options->whole_machine))
        return refuse_signal(host, options, err);
    plan->times_loads = plan->source->kind == MP_SAMPLES_TIME && !options->without_timing &&
                        !options->from_outside && !options->whole_machine;
    if (options->switches && !mp_plan_add_switches(host, options, plan, &cause))
        return mp_fail(err, cause.remedy, "cannot record context switches: %s", cause.message);
    if (options->whole_machine && !mp_plan_cover_machine(host, options, plan, &cause))
        return mp_fail(err, mp_host_blames_paranoid(&cause) ? AS_ROOT : cause.remedy,
                       "--all needs the privilege to sample whole CPUs, but %s", cause.message);
    return true;
}

bool mp_plan_choose_on(const struct mp_host *host, const struct mp_source_options *options,
                       struct mp_plan *plan, struct mp_error *err)
{
    if (options->name || options->event)
        return plan_named(host, options, plan, err) && extend_plan(host, options, plan, err);
    if (!plan_best(host, options, plan, err) || !extend_plan(host, options, plan, err))
        return false;
    if (!host->has_registers && plan->source == &mp_source_faults)
        mp_plan_note(plan, "memprof cannot decode this architecture's instructions, so it "
                           "samples page faults, which show first touches and not waiting");
    return true;
}

struct source_probe {
    const struct mp_source_options *options;
    bool succeeded;
    struct mp_plan plan;
    struct mp_error err;
};

static void run_probe(const struct mp_host *host, void *result)
{
    struct source_probe *probe = result;
    probe->succeeded = mp_plan_choose_on(host, probe->options, &probe->plan, &probe->err);
}

bool mp_plan_choose(const struct mp_source_options *options, struct mp_plan *plan,
                    struct mp_error *err)
{
    struct source_probe probe = {.options = options};
    if (!mp_host_probe(run_probe, &probe, sizeof probe, err))
        return false;
    probe.plan.is_live = true;
    if (probe.succeeded)
        *plan = probe.plan;
    else
        *err = probe.err;
    return probe.succeeded;
}
