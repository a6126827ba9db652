/* html.c: puts the style, the scripts and the data into page/report.html. */
#include "report/html/html.h"

#include "report/analysis/placement.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

/* html.mk rebuilds this file when one of these changes. The scripts share one scope, so each must
 * come after those that it uses while loading. */
#define EMBED(file) ".incbin \"collector/report/html/page/" file "\"\n"
/* clang-format off */
__asm__(".pushsection .rodata\n"
        "mp_html_template:\n" EMBED("report.html") ".byte 0\n"
        "mp_html_style:\n" EMBED("report.css") EMBED("tables.css") EMBED("pictures.css")
        EMBED("story.css") ".byte 0\n"
        "mp_html_script:\n"
        EMBED("data.js") EMBED("state.js") EMBED("units.js") EMBED("words.js") EMBED("dom.js")
        EMBED("table.js") EMBED("views.js") EMBED("plot.js") EMBED("timeline.js") EMBED("maps.js")
        EMBED("layout.js") EMBED("code.js") EMBED("pattern.js") EMBED("objects.js")
        EMBED("details.js") EMBED("flame.js") EMBED("sharing.js") EMBED("latency.js")
        EMBED("numa.js") EMBED("findings.js") EMBED("summary.js") EMBED("recording.js")
        EMBED("main.js") ".byte 0\n"
        ".popsection");
/* clang-format on */
extern const char mp_html_template[] __attribute__((visibility("hidden")));
extern const char mp_html_style[] __attribute__((visibility("hidden")));
extern const char mp_html_script[] __attribute__((visibility("hidden")));

enum { SHA256_BYTES = 32, REAL_DIGITS = 7 };

/* Fails if part is NULL. */
static bool add_part(json_t *data, const char *key, json_t *part)
{
    return json_object_set_new(data, key, part) == 0;
}

/* The parts that need only the samples, and so can be made beside the tables. */
static void *collect_plots(struct mp_query *query, struct mp_error *err)
{
    const struct mp_html_overview *overview = mp_html_overview_of(query, err);
    json_t *data = mp_query_own(query, json_object(), mp_html_free_json);
    bool collected = add_part(data, "objects", mp_html_objects(overview, err)) &&
                     add_part(data, "details", mp_html_details(overview, err)) &&
                     add_part(data, "flame", mp_html_flame(overview, err));
    return collected ? data : NULL;
}

static json_t *collect_data(struct mp_query *query, const struct mp_html_options *options,
                            struct mp_error *err)
{
    mp_query_keep(query, MP_EVERY_FIELD);
    const struct mp_html_overview *overview = mp_html_overview_of(query, err);
    if (!overview)
        return NULL;
    mp_query_start(query, collect_plots, MP_EVERY_FIELD);
    /* If this cannot start, its view says why. */
    mp_placements_start(query, &(struct mp_error){0});

    json_auto_t *rest = json_object();
    /* The recording comes last, since any view may add a warning. */
    bool collected = add_part(rest, "layouts", mp_html_layouts(overview, err)) &&
                     add_part(rest, "contended", mp_html_contended(overview, err)) &&
                     add_part(rest, "tables", mp_html_tables(overview, options)) &&
                     add_part(rest, "code", mp_html_code(overview, options, err)) &&
                     add_part(rest, "advice", mp_html_advice(overview, options)) &&
                     add_part(rest, "recording", mp_html_recording(overview, options));
    const json_t *plots = collected ? mp_query_result(query, collect_plots, err) : NULL;
    if (!plots)
        return NULL;
    json_t *data = json_copy((json_t *)plots);
    json_object_update(data, rest);
    return data;
}

/* Escapes "<", the only character that can end a script element or begin a comment in it. */
static int append_escaped(const char *json, size_t length, void *page)
{
    for (size_t i = 0; i < length; i++) {
        if (json[i] == '<')
            g_string_append(page, "\\u003c");
        else
            g_string_append_c((GString *)page, json[i]);
    }
    return 0;
}

static char *hash_source(const char *source)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[SHA256_BYTES];
    gsize length = sizeof digest;
    g_checksum_update(checksum, (const guchar *)source, -1);
    g_checksum_get_digest(checksum, digest, &length);
    return g_base64_encode(digest, length);
}

/* Expands one @@name@@ of the template. The hashes go into the Content-Security-Policy, which
 * allows this style and script and nothing else. */
static void fill_slot(GString *page, const char *name, const json_t *data)
{
    if (g_str_has_prefix(name, "data")) {
        json_dump_callback(data, append_escaped, page,
                           JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
        return;
    }
    const char *source = g_str_has_prefix(name, "style") ? mp_html_style : mp_html_script;
    g_autofree char *hash = g_str_has_suffix(name, "-hash") ? hash_source(source) : NULL;
    g_string_append(page, hash ? hash : source);
}

char *mp_html_render(struct mp_query *query, const struct mp_html_options *options,
                     struct mp_error *err)
{
    json_auto_t *data = collect_data(query, options, err);
    if (!data)
        return NULL;
    GString *page = g_string_new(NULL);
    g_auto(GStrv) pieces = g_strsplit(mp_html_template, "@@", -1);
    for (size_t i = 0; pieces[i]; i++) {
        if (i % 2)
            fill_slot(page, pieces[i], data);
        else
            g_string_append(page, pieces[i]);
    }
    return g_string_free(page, false);
}
