#include "report/view/summary.h"

#include "capture/sites/function_names.h"
#include "report/advice/advice.h"
#include "report/output/capture_header.h"
#include "report/view/arena_summary.h"
#include "report/view/view.h"

#include <string.h>

enum { SUMMARY_ROWS = 10, SUMMARY_FINDINGS = 3 };

/* As it would be typed after "memprof report". */
static char *quote_path(const char *path)
{
    g_autofree char *operand = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    bool plain = strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+") == strlen(path);
    return plain ? g_steal_pointer(&operand) : g_shell_quote(operand);
}

static char *describe_site(const struct mp_alloc_site *site)
{
    g_autofree char *text = site->detail
                                ? g_strdup_printf("%s [%s]", site->plain_name, site->detail)
                                : g_strdup(site->plain_name);
    return mp_name_without_templates(text);
}

static bool print_advice(struct mp_query *query, FILE *out, struct mp_error *err)
{
    const struct mp_advice *advice = mp_advice_of(query, err);
    if (!advice)
        return false;
    struct mp_terminal terminal = mp_terminal_detect(out);
    g_autoptr(GHashTable) settings = g_hash_table_new(g_str_hash, g_str_equal);
    guint count = advice->findings->len;
    if (count == 0 && query->totals.recorded > 0)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, "no advice: %s", advice->why_none);
    for (guint i = 0; i < MIN(count, SUMMARY_FINDINGS); i++) {
        const struct mp_finding *finding = &g_array_index(advice->findings, struct mp_finding, i);
        g_autofree char *object = describe_site(finding->site);
        g_autofree char *code = mp_name_without_templates(finding->code);
        mp_terminal_say(&terminal, MP_STYLE_BOLD, "advice: %s (up to %.0f%%) in %s, at %s",
                        mp_finding_kind_name(finding->kind), finding->gain_percent, object, code);
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, "fix: %s", finding->change);
        if (finding->setting && g_hash_table_add(settings, (void *)finding->setting))
            mp_terminal_say(&terminal, MP_STYLE_PLAIN, "or, without an edit: %s", finding->setting);
    }
    uint32_t changes = 0;
    for (guint i = 0; i < count; i++)
        changes |= g_array_index(advice->findings, struct mp_finding, i).changes;
    if (changes) {
        g_autofree char *command = mp_change_command(0, query->profile);
        struct mp_terminal unbroken = terminal;
        unbroken.width = SIZE_MAX;
        mp_terminal_say(&unbroken, MP_STYLE_PLAIN, "to time it before you edit: %s", command);
    }
    if (count > 0)
        mp_terminal_say(&terminal, MP_STYLE_DIM, "'memprof report --view advice' gives %s",
                        count > SUMMARY_FINDINGS ? "more, and the evidence" : "the evidence");
    return true;
}

bool mp_summary_print(const char *capture_path, FILE *out, struct mp_error *err)
{
    struct mp_query *query = mp_query_open(capture_path, &(struct mp_query_options){0}, err);
    if (!query)
        return false;
    struct mp_sink *sink =
        mp_format_open(&mp_text_format, mp_capture_document(query), (struct mp_streams){out, out});
    struct mp_view_options options = {.top = SUMMARY_ROWS};
    bool is_machine = g_strcmp0(mp_profile_text(query->profile, "transport"), "machine") == 0;
    bool rendered = mp_advice_start(query, err) &&
                    mp_view_render(is_machine ? &mp_processes_view : &mp_objects_view, query,
                                   &options, sink, err) &&
                    (is_machine || mp_arena_summary_print(query, out, err)) &&
                    print_advice(query, out, err);
    bool complete = query->complete;
    sink->free(sink);
    mp_query_close(query);
    if (!rendered)
        return false;

    g_autofree char *path = quote_path(capture_path);
    struct mp_terminal terminal = mp_terminal_detect(out);
    terminal.width = SIZE_MAX; /* a command must stay on one line to be copied */
    mp_terminal_say(&terminal, MP_STYLE_PLAIN, "%s; for more: memprof report %s",
                    complete ? "capture saved" : "the capture holds only part of the run", path);
    return true;
}
