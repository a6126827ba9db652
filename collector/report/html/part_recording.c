/* part_recording.c: what was measured, its headline figures, and how far to trust them. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/output/capture_header.h"

static json_t *describe_waiting(const struct mp_waiting_figure *figure)
{
    if (!figure->method)
        return json_null();
    /* clang-format off */
    return json_pack("{sf sf sf sf sb sb}",
        "percent",   figure->percent,
        "low",       figure->low,
        "high",      figure->high,
        "unknown",   figure->unknown,
        "estimated", figure->is_estimated,
        "thin",      figure->is_thin);
    /* clang-format on */
}

static json_t *describe_faults(const struct mp_html_overview *overview,
                               const struct mp_alloc_site *most_faulted)
{
    if (!most_faulted)
        return json_null();
    return json_pack("{sf so}", "percent", overview->query->totals.fault_percent, "object",
                     mp_html_site_name(overview, most_faulted));
}

json_t *mp_html_recording(const struct mp_html_overview *overview,
                          const struct mp_html_options *options)
{
    const struct mp_query *query = overview->query;
    const struct mp_query_totals *totals = &query->totals;
    struct mp_headline headline = mp_headline_of(query);
    bool by_latency = mp_query_weighs_latency(query);
    json_t *warnings = mp_json_texts(query->warnings->pdata, query->warnings->len, mp_html_text);
    json_t *facts = mp_json_facts(query->profile->facts, mp_html_text);
    g_autofree char *command = mp_command_line(query->profile, options->show_arguments);
    if (command)
        json_object_set_new(facts, "command", mp_html_text(command));
    /* clang-format off */
    return json_pack("{so so so ss sb so sb so so so so sI sI sI sI sI sI sI sI sI sI}",
        "facts",       facts,
        "source",      mp_html_text(query->source),
        "meaning",     mp_html_text(mp_sample_meaning(query)),
        "kind",        mp_sample_kind_name(query->kind),
        "byLatency",   by_latency,
        "filters",     mp_html_text(query->filters),
        "relative",    mp_query_is_relative(query),
        "warnings",    warnings,
        "waiting",     describe_waiting(&headline.waiting),
        "faults",      describe_faults(overview, headline.most_faulted),
        "resolution",  mp_json_resolutions(query),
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
