/* part_advice.c: the findings, each with the keys and figures from which the page draws its
 * evidence. */
#include "report/advice/candidates.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/view/waiting_cells.h"
#include "util/shell_words.h"

static json_t *describe_misses(const struct mp_profile *profile, const struct mp_timing *timing)
{
    if (!mp_timing_is_telling(timing) || !timing->misses)
        return json_null();
    /* clang-format off */
    return json_pack("{sf sf ss?}",
        "percent", mp_timing_miss_percent(timing),
        "cycles",  mp_timing_mean_miss_cycles(timing),
        "level",   mp_profile_term(profile, MP_TERM_LEVEL, timing->level));
    /* clang-format on */
}

static json_t *describe_pattern(const struct mp_profile *profile, const struct mp_hotspot *hotspot)
{
    enum mp_access_pattern pattern = hotspot ? hotspot->shape.pattern : MP_ACCESS_UNKNOWN;
    const char *kind = mp_profile_term(profile, MP_TERM_PATTERN, pattern);
    if (!kind || pattern == MP_ACCESS_UNKNOWN || pattern == MP_ACCESS_FIXED)
        return json_null();
    /* clang-format off */
    return json_pack("{ss sI si si so}",
        "kind",      kind,
        "stride",    (json_int_t)hotspot->shape.stride,
        "bytes",     (int)hotspot->size_bytes,
        "usedBytes", (int)hotspot->used_bytes,
        "misses",    describe_misses(profile, hotspot->timing));
    /* clang-format on */
}

/* Without the arguments, unless they may be shown. `missing` says what the user has to add. */
static json_t *describe_trial(const struct mp_profile *profile, uint32_t changes,
                              bool show_arguments)
{
    if (!changes)
        return json_null();
    const char *launched = mp_launched_command(profile), *missing = NULL;
    g_auto(GStrv) words = NULL;
    if (!launched || !g_shell_parse_argv(launched, NULL, &words, NULL))
        missing = "command";
    else if (words[1] && !show_arguments)
        missing = "arguments";
    g_autofree char *start = mp_change_command(changes, NULL);
    g_autofree char *program = words ? mp_shell_join((char *[]){words[0], NULL}) : NULL;
    g_autofree char *command = g_strconcat(start, " -- ", missing ? program : launched, NULL);
    return json_pack("{so ss?}", "command", mp_html_text(command), "missing", missing);
}

static json_t *describe_finding(const struct mp_html_overview *overview,
                                const struct mp_finding *finding, bool show_arguments)
{
    const struct mp_profile *profile = overview->query->profile;
    json_t *others = json_array();
    for (size_t i = 0; i < finding->other_sites->len; i++) {
        const char *name = finding->other_sites->pdata[i];
        json_t *shown = g_hash_table_lookup(overview->site_names, name);
        json_array_append_new(others, shown ? json_copy(shown) : mp_html_symbol(name));
    }
    /* clang-format off */
    return json_pack("{ss sf so so so so so so so so so so?}",
        "kind",       mp_finding_kind_name(finding->kind),
        "gain",       finding->gain_percent,
        "object",     mp_html_site_name(overview, finding->site),
        "others",     others,
        "code",       mp_html_symbol(finding->code),
        "line",       mp_html_line_id(finding->frame),
        "evidence",   mp_html_text(finding->evidence),
        "change",     mp_html_text(finding->change),
        "setting",    mp_html_text(finding->setting),
        "trial",      describe_trial(profile, finding->changes, show_arguments),
        "pattern",    describe_pattern(profile, finding->hotspot),
        "sharedLine", finding->line ? mp_html_shared_line(overview, finding->line) : NULL);
    /* clang-format on */
}

json_t *mp_html_advice(const struct mp_html_overview *overview,
                       const struct mp_html_options *options)
{
    const GArray *findings = overview->advice->findings;
    json_t *list = json_array();
    for (size_t i = 0; i < findings->len; i++) {
        const struct mp_finding *finding = &g_array_index(findings, struct mp_finding, i);
        json_array_append_new(list, describe_finding(overview, finding, options->show_arguments));
    }
    return json_pack("{so so}", "findings", list, "whyNone",
                     mp_html_text(overview->advice->why_none));
}
