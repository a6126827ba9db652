#include "report/output/capture_header.h"

#include "capture/sites/function_names.h"
#include "util/units.h"

#include <string.h>

enum { LEAST_HEADLINE_SAMPLES = 50, NOTABLE_FAULT_PERCENT = 5, NOTABLE_UNKNOWN_PERCENT = 10 };

struct mp_headline mp_headline_of(const struct mp_query *query)
{
    const struct mp_query_totals *totals = &query->totals;
    struct mp_headline headline = {0};
    if (totals->selected >= LEAST_HEADLINE_SAMPLES)
        headline.waiting = mp_waiting_of_run(query);
    if (headline.waiting.is_thin || headline.waiting.unknown < NOTABLE_UNKNOWN_PERCENT)
        headline.waiting.unknown = 0;
    if (totals->fault_percent >= NOTABLE_FAULT_PERCENT)
        headline.most_faulted = totals->most_faulted;
    return headline;
}

/* The lines of text. */

static void print_waiting(const struct mp_query *query, const struct mp_terminal *terminal)
{
    struct mp_waiting_figure figure = mp_headline_of(query).waiting;
    if (!figure.method)
        return;
    g_autofree char *share = figure.is_thin ? g_strdup_printf("%.0f-%.0f", figure.low, figure.high)
                                            : g_strdup_printf("%.0f", figure.percent);
    const char *selected = mp_query_is_relative(query) ? "the selected " : "";
    const char *where = query->selection && !*selected ? " in the selected samples" : "";
    g_autofree char *more = figure.unknown > 0
                                ? g_strdup_printf(", and %.0f%% more may", figure.unknown)
                                : g_strdup("");
    if (query->kind != MP_SAMPLES_TIME)
        mp_terminal_say(terminal, MP_STYLE_BOLD, "%s%% of %sload latency is beyond that of L1%s",
                        share, selected, where);
    else
        mp_terminal_say(terminal, MP_STYLE_BOLD, "%s%s%% of %s%s time waits for memory%s%s%s",
                        figure.is_estimated ? "about " : "", share, selected,
                        query->totals.by_reason[MP_REASON_IN_KERNEL] ? "CPU" : "user", where, more,
                        figure.is_estimated ? " (~: estimated, as loads were not timed)" : "");
}

static void print_faults(const struct mp_query *query, const struct mp_terminal *terminal)
{
    const struct mp_query_totals *totals = &query->totals;
    if (!mp_headline_of(query).most_faulted)
        return;
    g_autofree char *name = mp_name_without_templates(totals->most_faulted->name);
    mp_terminal_say(terminal, MP_STYLE_BOLD, "%.0f%% of %sCPU time goes to page faults, led by %s",
                    totals->fault_percent, query->selection ? "the whole run's " : "", name);
}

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
        g_autofree char *prefix =
            g_strdup_printf("%s captures%s", captures->text, times->len ? ": " : "");
        g_string_prepend(times, prefix);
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
    g_autofree char *prefix = kernel > 0
                                  ? g_strdup_printf("CPU time: %.0f%% in the kernel,", kernel)
                                  : g_strdup("user time:");
    g_autofree char *rest =
        totals->unsampled ? g_strdup_printf(", %.0f%% not sampled", unsampled) : g_strdup("");
    mp_terminal_say(terminal, MP_STYLE_PLAIN,
                    "%s%s %.0f%% at memory accesses, %.0f%% computing, %.0f%% unknown%s",
                    mp_query_is_relative(query) ? "selected " : "", prefix,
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

static void print_header(const void *subject, const struct mp_terminal *terminal)
{
    const struct mp_query *query = subject;
    print_waiting(query, terminal);
    print_faults(query, terminal);
    print_totals(query, terminal);
    if (query->totals.samples > 0)
        print_meaning(query, terminal);
    if (query->filters)
        print_filters(query, terminal);
}

static void print_omitted(const struct mp_table *table, const struct mp_terminal *terminal)
{
    mp_terminal_say(terminal, MP_STYLE_DIM, "%s more row%s; 'memprof report --top 0' shows all",
                    mp_spell_count(table->omitted_rows).text, table->omitted_rows == 1 ? "" : "s");
}

/* The meta object of JSON. */

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

json_t *mp_json_facts(const GArray *facts, json_t *(*convert)(const char *text))
{
    json_t *object = json_object();
    for (size_t i = 0; i < facts->len; i++) {
        const struct mp_fact *fact = &g_array_index(facts, struct mp_fact, i);
        json_object_set_new(object, fact->key,
                            fact->is_number ? json_integer(fact->number) : convert(fact->text));
    }
    return object;
}

json_t *mp_json_resolutions(const struct mp_query *query)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < MP_RESOLUTION_COUNT; i++)
        set_count(counts, mp_resolution_names[i], query->totals.by_resolution[i]);
    return counts;
}

const char *mp_sample_meaning(const struct mp_query *query)
{
    return query->first_touch ? "the first touch of a page"
                              : mp_profile_text(query->profile, "source_meaning");
}

char *mp_command_line(const struct mp_profile *profile, bool show_arguments)
{
    const char *command = mp_profile_text(profile, "command");
    if (!command || show_arguments)
        return g_strdup(command);
    /* Only `memprof run` quotes words. Elsewhere a space may be the end of the program's name. */
    const char *quote_end = command[0] == '\'' ? strchr(command + 1, '\'') : NULL;
    return quote_end ? g_strndup(command + 1, quote_end - command - 1)
                     : g_strndup(command, strcspn(command, " \t\n"));
}

static json_t *describe_reasons(const struct mp_query *query)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < MP_REASON_COUNT; i++) {
        const char *reason = mp_profile_term(query->profile, MP_TERM_REASON, i);
        if (query->totals.by_reason[i] > 0)
            set_count(counts, reason ? reason : "none", query->totals.by_reason[i]);
    }
    return counts;
}

static json_t *make_meta(const void *subject, const struct mp_table *table)
{
    const struct mp_query *query = subject;
    const struct mp_query_totals *totals = &query->totals;
    json_t *meta = mp_json_facts(query->profile->facts, json_string);
    json_t *warnings = mp_json_texts(query->warnings->pdata, query->warnings->len, json_string);
    json_t *losses = mp_json_facts(query->profile->losses, json_string);
    for (enum mp_loss loss = 0; loss < MP_LOSS_COUNT; loss++)
        set_count(losses, mp_loss_name(loss), mp_profile_loss(query->profile, loss));
    if (query->first_touch) {
        json_object_set_new(meta, "sample_kind", json_string("faults"));
        json_object_set_new(meta, "source_meaning", json_string(mp_sample_meaning(query)));
    }
    /* clang-format off */
    json_t *counts = json_pack("{so sb ss sI sI sI sf so ss so so s{sI sI} sI so so sI so}",
        "source",            mp_json_text(query->source),
        "complete",          query->complete,
        "weight",            mp_query_weighs_latency(query) ? "latency" : "samples",
        "samples",           (json_int_t)totals->samples,
        "recorded_samples",  (json_int_t)totals->recorded,
        "selected_samples",  (json_int_t)totals->selected,
        "unsampled_percent", mp_query_unsampled_percent(query),
        "filters",           mp_json_text(query->filters),
        "percent_of",        mp_query_is_relative(query) ? "selected" : "recorded",
        "resolution",        mp_json_resolutions(query),
        "unknown_reasons",   describe_reasons(query),
        "stacks",            "complete", (json_int_t)totals->complete_stacks,
                             "cut", (json_int_t)(totals->samples - totals->complete_stacks),
        "lost",              (json_int_t)(query->lost_samples + query->lost_records),
        "losses",            losses,
        "warnings",          warnings,
        "omitted_rows",      (json_int_t)table->omitted_rows,
        "note",              mp_json_text(table->note));
    /* clang-format on */
    json_object_update_new(meta, counts);
    struct mp_waiting_figure waiting = mp_waiting_of_run(query);
    json_object_set_new(meta, "waiting_method", mp_json_text(waiting.method));
    json_object_set_new(meta, "waiting_percent",
                        waiting.method ? json_real(waiting.percent) : json_null());
    json_object_set_new(meta, "waiting_low", waiting.method ? json_real(waiting.low) : json_null());
    json_object_set_new(meta, "waiting_high",
                        waiting.method ? json_real(waiting.high) : json_null());
    return meta;
}

static uint64_t find_start_ns(const void *query)
{
    return mp_query_start_ns(query);
}

struct mp_document mp_capture_document(const struct mp_query *query)
{
    return (struct mp_document){.subject = query,
                                .print_header = print_header,
                                .print_omitted = print_omitted,
                                .start_ns = find_start_ns,
                                .make_meta = make_meta,
                                .warnings = query->warnings};
}
