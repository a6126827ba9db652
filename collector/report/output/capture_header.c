#include "report/output/capture_header.h"

#include "util/units.h"

#include <string.h>

static void append_time(GString *line, const struct mp_fact *end, int64_t start_ns,
                        const char *label)
{
    if (end && end->number >= start_ns)
        g_string_append_printf(line, "%s%s %s", line->len ? ", " : "",
                               mp_spell_duration((uint64_t)end->number - start_ns).text, label);
}

static void print_totals(const struct mp_query *query, const struct mp_terminal *terminal)
{
    const struct mp_profile *profile = query->profile;
    const struct mp_fact *start = mp_profile_fact(profile, "start_ns");
    g_autoptr(GString) times = g_string_new(NULL);
    if (start)
        append_time(times, mp_profile_fact(profile, "end_ns"), start->number, "wall");
    append_time(times, mp_profile_fact(profile, "user_ns"), 0, "user");
    append_time(times, mp_profile_fact(profile, "system_ns"), 0, "system");
    const struct mp_fact *captures = mp_profile_fact(profile, "captures");
    if (captures) {
        g_autofree char *lead =
            g_strdup_printf("%s captures%s", captures->text, times->len ? ": " : "");
        g_string_prepend(times, lead);
    }
    uint64_t samples = query->totals.recorded;
    g_autofree char *records = query->lost_records
                                   ? g_strdup_printf("; %s allocation record%s lost",
                                                     mp_spell_count(query->lost_records).text,
                                                     query->lost_records == 1 ? "" : "s")
                                   : g_strdup("");
    mp_terminal_say(terminal, MP_STYLE_PLAIN, "%s%s%s source, %s sample%s, %s lost%s", times->str,
                    times->len ? "; " : "", query->source, mp_spell_count(samples).text,
                    samples == 1 ? "" : "s", mp_spell_count(query->lost_samples).text, records);
}

static void print_time_split(const struct mp_query *query, const struct mp_terminal *terminal)
{
    const struct mp_query_totals *totals = &query->totals;
    double scale = 100.0 / (double)mp_query_whole(query);
    double unsampled = mp_query_unsampled_percent(query);
    double computing = scale * (double)totals->by_resolution[MP_RESOLUTION_COMPUTE];
    double unknown = scale * (double)totals->by_resolution[MP_RESOLUTION_UNKNOWN];
    double kernel = scale * (double)totals->by_reason[MP_REASON_IN_KERNEL];
    g_autofree char *lead = kernel > 0 ? g_strdup_printf("CPU time: %.0f%% in the kernel,", kernel)
                                       : g_strdup("user time:");
    g_autofree char *rest =
        totals->unsampled ? g_strdup_printf(", %.0f%% not sampled", unsampled) : g_strdup("");
    mp_terminal_say(terminal, MP_STYLE_PLAIN,
                    "%s%s %.0f%% at memory accesses, %.0f%% computing, %.0f%% unknown%s",
                    mp_query_is_relative(query) ? "selected " : "", lead,
                    MAX(100 - computing - unknown - unsampled, 0), computing,
                    MAX(unknown - kernel, 0), rest);
}

static const char *explain_shares(const struct mp_query *query)
{
    if (query->kind == MP_SAMPLES_FAULTS)
        return "a sample is the first touch of a page: shares are of page faults, not of time";
    if (mp_query_weighs_latency(query))
        return "a sample is one load or store: shares are of summed latency, in cycles";
    return "a sample is one load or store, cache hits included: shares are of accesses";
}

static void print_meaning(const struct mp_query *query, const struct mp_terminal *terminal)
{
    const char *meaning = mp_profile_text(query->profile, "source_meaning");
    if (meaning && strcmp(query->source, "event") == 0)
        mp_terminal_say(terminal, MP_STYLE_PLAIN, "a sample is %s: shares are of %s", meaning,
                        mp_query_weighs_latency(query) ? "summed latency, in cycles" : "samples");
    else if (query->kind == MP_SAMPLES_TIME)
        print_time_split(query, terminal);
    else
        mp_terminal_say(terminal, MP_STYLE_PLAIN, "%s", explain_shares(query));
}

static void print_filters(const struct mp_query *query, const struct mp_terminal *terminal)
{
    uint64_t selected = query->totals.selected;
    mp_terminal_say(terminal, MP_STYLE_PLAIN, "%s selects %s sample%s; shares are of %s",
                    query->filters, mp_spell_count(selected).text, selected == 1 ? "" : "s",
                    mp_query_is_relative(query) ? "those" : "all samples (see --relative)");
}

void mp_header_print(const struct mp_query *query, const struct mp_terminal *terminal)
{
    print_totals(query, terminal);
    if (query->totals.samples > 0)
        print_meaning(query, terminal);
    if (query->filters)
        print_filters(query, terminal);
}

void mp_header_print_warnings(const struct mp_query *query, const struct mp_terminal *terminal)
{
    for (size_t i = 0; i < query->warnings->len; i++)
        mp_terminal_say(terminal, MP_STYLE_WARNING, "warning: %s",
                        (const char *)query->warnings->pdata[i]);
}
