#include "cli/source_options.h"

#include <string.h>

/* Far beyond any use, and small enough that a source may multiply it. */
#define LARGEST_NUMBER G_GUINT64_CONSTANT(1000000000000)

static gboolean reject(GError **error, const char *flag, const char *expected, const char *value)
{
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes %s, not '%s'", flag,
                expected, value);
    return FALSE;
}

static gboolean parse_number(const char *flag, const char *value, uint64_t *number, GError **error)
{
    guint64 parsed;
    if (!g_ascii_string_to_unsigned(value, 10, 1, LARGEST_NUMBER, &parsed, NULL))
        return reject(error, flag, "a whole number from 1 to 10^12", value);
    *number = parsed;
    return TRUE;
}

static gboolean set_source(const char *flag, const char *value, void *data, GError **error)
{
    const struct mp_source *source = mp_source_find(value);
    if (source) {
        ((struct mp_source_options *)data)->name = source->name;
        return TRUE;
    }
    g_autoptr(GString) names = g_string_new(mp_source_at(0)->name);
    for (size_t i = 1; (source = mp_source_at(i)); i++)
        g_string_append_printf(names, "%s%s", mp_source_at(i + 1) ? ", " : " or ", source->name);
    return reject(error, flag, names->str, value);
}

static gboolean set_frequency(const char *flag, const char *value, void *data, GError **error)
{
    return parse_number(flag, value, &((struct mp_source_options *)data)->frequency_hz, error);
}

static gboolean set_period(const char *flag, const char *value, void *data, GError **error)
{
    return parse_number(flag, value, &((struct mp_source_options *)data)->period, error);
}

static gboolean set_min_latency(const char *flag, const char *value, void *data, GError **error)
{
    struct mp_source_options *options = data;
    return parse_number(flag, value, &options->min_latency_cycles, error);
}

static gboolean set_count(const char *flag, const char *value, void *data, GError **error)
{
    struct mp_source_options *options = data;
    options->count_cycles = strcmp(value, "cycles") == 0;
    options->count_ops = strcmp(value, "ops") == 0;
    return options->count_cycles || options->count_ops ||
           reject(error, flag, "cycles or ops", value);
}

static gboolean set_event(const char *flag, const char *value, void *data, GError **error)
{
    ((struct mp_source_options *)data)->event = g_intern_string(value);
    return *value || reject(error, flag, "a libpfm4 event name", value);
}

GOptionGroup *mp_cli_source_options(struct mp_source_options *options)
{
    const GOptionEntry entries[] = {
        {"source", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_source,
         "ibs, pebs, timer, signal or faults (default: the best that works)", "NAME"},
        {"frequency", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_frequency,
         "timer, signal: samples per second of a thread's CPU time", "HZ"},
        {"period", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_period,
         "ibs, pebs, faults: take one sample in N events", "N"},
        {"count", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_count,
         "ibs: what the period counts (default: ops)", "cycles|ops"},
        {"l3-miss-only", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_NONE, &options->l3_miss_only,
         "ibs: sample only accesses that miss L3", NULL},
        {"min-latency", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_min_latency,
         "ibs, pebs: sample only loads slower than this", "CYCLES"},
        {"event", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_CALLBACK, set_event,
         "sample this libpfm4 event in place of loads and stores", "NAME"},
        {"raw-registers", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_NONE, &options->raw_registers,
         "ibs: decode the hardware's registers, not the kernel's summary", NULL},
        {"no-timed-loads", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_NONE, &options->without_timing,
         "timer, signal: do not time loads in the program; only estimate its waiting", NULL},
        {"sched", 0, G_OPTION_FLAG_IN_MAIN, G_OPTION_ARG_NONE, &options->switches,
         "record context switches too, for the sched view", NULL},
        {0},
    };
    GOptionGroup *group = g_option_group_new(
        "source", "Sample source options:", "Show the sample source options", options, NULL);
    g_option_group_add_entries(group, entries);
    return group;
}
