/* recording.c: what was measured, and how far to trust it. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/query/command_line.h"

static json_t *describe_facts(const struct mp_profile *profile, bool show_arguments)
{
    json_t *facts = json_object();
    for (size_t i = 0; i < profile->facts->len; i++) {
        const struct mp_fact *fact = &g_array_index(profile->facts, struct mp_fact, i);
        json_object_set_new(facts, fact->key,
                            fact->is_number ? json_integer(fact->number)
                                            : mp_html_text(fact->text));
    }
    g_autofree char *command = mp_command_line(profile, show_arguments);
    if (command)
        json_object_set_new(facts, "command", mp_html_text(command));
    return facts;
}

static json_t *describe_resolution(const struct mp_query_totals *totals)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < MP_RESOLUTION_COUNT; i++)
        json_object_set_new(counts, mp_resolution_names[i],
                            json_integer((json_int_t)totals->by_resolution[i]));
    return counts;
}

json_t *mp_html_recording(const struct mp_html_overview *overview, bool show_arguments)
{
    const struct mp_query *query = overview->query;
    const struct mp_query_totals *totals = &query->totals;
    bool by_latency = mp_query_weighs_latency(query);
    json_t *warnings = json_array();
    for (size_t i = 0; i < query->warnings->len; i++)
        json_array_append_new(warnings, mp_html_text(query->warnings->pdata[i]));
    const char *meaning = query->first_touch ? "the first touch of a page"
                                             : mp_profile_text(query->profile, "source_meaning");
    /* clang-format off */
    return json_pack("{so so so ss sb so so so sI sI sI sI sI sI sI sI sI sI}",
        "facts",       describe_facts(query->profile, show_arguments),
        "source",      mp_html_text(query->source),
        "meaning",     mp_html_text(meaning),
        "kind",        mp_sample_kind_name(query->kind),
        "byLatency",   by_latency,
        "filters",     mp_html_text(query->filters),
        "warnings",    warnings,
        "resolution",  describe_resolution(totals),
        "samples",     (json_int_t)totals->recorded,
        "inKernel",    (json_int_t)totals->by_reason[MP_REASON_IN_KERNEL],
        "lost",        (json_int_t)query->lost_samples,
        "lostRecords", (json_int_t)query->lost_records,
        "unsampled",   (json_int_t)totals->unsampled,
        "totalWeight", (json_int_t)(by_latency ? totals->latency_cycles : mp_query_whole(query)),
        "startNs",     (json_int_t)overview->start_ns,
        "firstBinNs",  (json_int_t)(overview->origin_ns - overview->start_ns),
        "binNs",       (json_int_t)overview->bin_ns,
        "bins",        (json_int_t)overview->bins);
    /* clang-format on */
}
