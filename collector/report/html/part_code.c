/* part_code.c: the hot lines and those of the findings, among their neighbours. A page is made to
 * be passed on, so no other source goes into it. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/view/code_sections.h"
#include "report/view/waiting_cells.h"

enum { MAX_PLACES = 100, LEAST_SAMPLES = 3, CONTEXT_ROWS = 3, MAX_LINE_CHARACTERS = 300 };
static const double least_percent = 0.5;

static bool is_hot(const struct mp_query *query, const struct mp_group_totals *group, size_t rank)
{
    return rank < MAX_PLACES && group->samples >= LEAST_SAMPLES &&
           mp_group_percent(query, group) >= least_percent;
}

/* A finding's line need not have samples: it may be the one that allocates. */
static GArray *choose_places(const struct mp_html_overview *overview, struct mp_hot_code *code,
                             const GArray *groups)
{
    const GArray *findings = overview->advice->findings;
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < findings->len; i++) {
        const struct mp_frame *frame = g_array_index(findings, struct mp_finding, i).frame;
        if (mp_hot_code_source(code, frame)->text)
            g_hash_table_add(wanted, GSIZE_TO_POINTER(mp_hot_code_line_key(code, frame)));
    }
    GArray *hot = g_array_new(false, false, sizeof(struct mp_hot_place));
    for (size_t i = 0; i < groups->len; i++) {
        const struct mp_group_totals *group = &g_array_index(groups, struct mp_group_totals, i);
        if (g_hash_table_remove(wanted, GSIZE_TO_POINTER(group->key)) ||
            is_hot(overview->query, group, i)) {
            struct mp_hot_place place = mp_hot_code_place(code, group, false);
            g_array_append_val(hot, place);
        }
    }
    g_autoptr(GList) unsampled = g_hash_table_get_keys(wanted);
    for (const GList *link = unsampled; link; link = link->next) {
        struct mp_group_totals group = {.key = GPOINTER_TO_SIZE(link->data)};
        struct mp_hot_place place = mp_hot_code_place(code, &group, false);
        g_array_append_val(hot, place);
    }
    return hot;
}

static json_t *describe_hot(const struct mp_html_overview *overview, const struct mp_hot_place *hot)
{
    const struct mp_timing *timing = mp_timing_is_telling(hot->timing) ? hot->timing : NULL;
    const char *pattern =
        timing ? mp_profile_term(overview->query->profile, MP_TERM_PATTERN, timing->pattern) : NULL;
    /* clang-format off */
    return json_pack("{so sf so so so sI}",
        "line",    mp_html_line_id(hot->place->frame),
        "share",   hot->share.real,
        "waiting", mp_html_percent(&hot->waiting),
        "object",  mp_html_site_name(overview, hot->site),
        "pattern", mp_html_text(pattern),
        "stride",  (json_int_t)(timing ? timing->stride : 0));
    /* clang-format on */
}

static json_t *describe_row(const struct mp_html_overview *overview,
                            const struct mp_code_section *section, const struct mp_code_row *row,
                            bool omits_source)
{
    if (!row->position && !row->hot)
        return json_null();
    g_autofree char *label = mp_code_section_label(section, row->position);
    g_autoptr(GString) text = omits_source ? NULL : mp_code_section_text(section, row);
    /* clang-format off */
    return json_pack("{ss so? so?}",
        "label", label,
        "text",  text ? mp_html_cut_text(text->str, MAX_LINE_CHARACTERS) : NULL,
        "hot",   row->hot ? describe_hot(overview, row->hot) : NULL);
    /* clang-format on */
}

static json_t *describe_section(const struct mp_html_overview *overview,
                                const struct mp_code_section *section, bool omits_source)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < section->rows->len; i++) {
        const struct mp_code_row *row = &g_array_index(section->rows, struct mp_code_row, i);
        json_array_append_new(rows, describe_row(overview, section, row, omits_source));
    }
    const struct mp_function *function = section->first->frame->function,
                             *host = mp_code_section_host(section);
    g_autofree char *excuse = mp_code_section_excuse(section);
    /* clang-format off */
    return json_pack("{so so so so sf so}",
        "name",    mp_html_symbol(mp_sites_function_label(overview->query->sites, function)),
        "host",    mp_html_symbol(host ? host->name : NULL),
        "path",    mp_html_text(mp_code_section_path(section)),
        "excuse",  mp_html_text(excuse),
        "percent", section->hot->function_percent,
        "rows",    rows);
    /* clang-format on */
}

static json_t *describe_code(const struct mp_html_overview *overview, struct mp_hot_code *code,
                             bool omits_source, struct mp_error *err)
{
    struct mp_grouping grouping = mp_hot_code_grouping(code);
    if (!mp_waiting_extend(overview->query, MP_WAITING_OF_CODE, &grouping, err))
        return NULL;
    g_autoptr(GArray) groups = mp_group_by(overview->query, &grouping, err);
    if (!groups)
        return NULL;
    g_autoptr(GArray) hot = choose_places(overview, code, groups);
    g_autoptr(GArray) sections = mp_code_sections(hot, omits_source ? 0 : CONTEXT_ROWS);
    json_t *list = json_array();
    for (size_t i = 0; i < sections->len; i++) {
        const struct mp_code_section *section = &g_array_index(sections, struct mp_code_section, i);
        json_array_append_new(list, describe_section(overview, section, omits_source));
    }
    return json_pack("{so sb sf}", "sections", list, "omitted", omits_source, "leastPercent",
                     least_percent);
}

json_t *mp_html_code(const struct mp_html_overview *overview, const struct mp_html_options *options,
                     struct mp_error *err)
{
    struct mp_hot_code *code = mp_hot_code_new(overview->query);
    json_t *described = describe_code(overview, code, options->omits_source, err);
    mp_hot_code_free(code);
    return described;
}
