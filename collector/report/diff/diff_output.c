/* print.c: a comparison as text, JSON or CSV. */
#include "report/diff/diff.h"
#include "report/output/grid.h"
#include "util/units.h"

#include <jansson.h>
#include <math.h>

const char *const mp_section_names[MP_SECTIONS] = {"objects", "functions"};

static const char *verdict_of(const struct mp_change *change)
{
    if (mp_change_amount(change) == 0)
        return "same";
    if (!mp_change_is_significant(change))
        return "noise";
    return mp_change_amount(change) > 0 ? "more" : "less";
}

static size_t rows_to_show(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                           enum mp_section section)
{
    size_t count = layout->hidden[section] ? 0 : diff->rows[section]->len;
    return layout->top ? MIN(layout->top, count) : count;
}

void mp_diff_print_warnings(const struct mp_diff *diff, FILE *out)
{
    struct mp_terminal terminal = mp_terminal_detect(out);
    for (size_t i = 0; i < diff->warnings->len; i++)
        mp_terminal_say(&terminal, MP_STYLE_WARNING, "warning: %s",
                        (const char *)diff->warnings->pdata[i]);
}

/* Text. */

enum { BEFORE, AFTER, CHANGE, PERCENT, NOISE, VERDICT, NAME, COLUMNS };

static void spell_amount(GString *out, const char *sign, enum mp_unit unit, double amount)
{
    uint64_t whole = (uint64_t)llround(fabs(amount));
    double ms = fabs(amount) / 1e6;
    g_string_append(out, whole ? sign : "");
    /* Times keep to one unit, so that a column can be compared at a glance. */
    if (unit != MP_UNIT_NS)
        g_string_append(out, (unit == MP_UNIT_BYTES ? mp_spell_bytes : mp_spell_count)(whole).text);
    else if (ms > 0 && ms < 1)
        g_string_append_printf(out, "%.1f ms", ms);
    else
        g_string_append_printf(out, "%s ms", mp_spell_count((uint64_t)llround(ms)).text);
}

static void spell_row(struct mp_grid_cell *cells, const struct mp_terminal *terminal,
                      enum mp_unit unit, const struct mp_diff_row *row)
{
    const struct mp_change *change = &row->change;
    double amount = mp_change_amount(change), percent = mp_change_percent(change);
    spell_amount(cells[BEFORE].text, "", unit, change->mean[MP_BEFORE]);
    spell_amount(cells[AFTER].text, "", unit, change->mean[MP_AFTER]);
    spell_amount(cells[CHANGE].text, amount < 0 ? "-" : "+", unit, amount);
    if (mp_change_is_significant(change) && isfinite(percent))
        g_string_printf(cells[PERCENT].text, "%+.*f%%", fabs(percent) < 10, percent);
    if (change->noise > 0)
        spell_amount(cells[NOISE].text, terminal->unicode ? "±" : "+-", unit, change->noise);
    g_string_assign(cells[VERDICT].text, verdict_of(change));
    mp_terminal_escape(cells[NAME].text, row->name);
    mp_terminal_escape(cells[NAME].aside, row->detail ? row->detail : "");
}

static struct mp_table make_table(struct mp_column *columns, const char *subject)
{
    static const char *const titles[NAME] = {"before", "after", "change", "by", "noise", "verdict"};
    for (int i = 0; i < NAME; i++)
        columns[i] = (struct mp_column){NULL, titles[i], MP_CELL_COUNT};
    columns[NAME] = (struct mp_column){NULL, subject, MP_CELL_SYMBOL};
    return (struct mp_table){.columns = columns, .column_count = COLUMNS};
}

static void print_totals(const struct mp_diff *diff, const struct mp_terminal *terminal)
{
    struct mp_column columns[COLUMNS];
    struct mp_table table = make_table(columns, "total");
    struct mp_grid *grid = mp_grid_new(*terminal, &table);
    for (int metric = 0; metric < MP_METRICS; metric++) {
        const struct mp_metric_info *measure = &diff->totals[metric].measure;
        struct mp_diff_row row = {(char *)measure->title, .change = diff->totals[metric].change};
        if (diff->totals[metric].known)
            spell_row(mp_grid_add_row(grid), terminal, measure->unit, &row);
    }
    mp_grid_flush(grid);
    mp_grid_free(grid);
}

/* Real changes come first, so that larger differences that are only noise cannot crowd them out. */
static void print_section(const struct mp_diff *diff, enum mp_section section, size_t limit,
                          const struct mp_terminal *terminal)
{
    const GArray *rows = diff->rows[section];
    struct mp_column columns[COLUMNS];
    struct mp_table table =
        make_table(columns, section == MP_SECTION_OBJECTS ? "object" : "function");
    struct mp_grid *grid = mp_grid_new(*terminal, &table);
    enum mp_unit unit = diff->totals[diff->request->metric].measure.unit;
    size_t shown = 0, real_left_out = 0;
    fputc('\n', terminal->out);
    for (int real = 1; real >= 0; real--) {
        for (size_t i = 0; i < rows->len; i++) {
            const struct mp_diff_row *row = &g_array_index(rows, struct mp_diff_row, i);
            if (mp_change_is_significant(&row->change) != real)
                continue;
            if (shown++ < limit)
                spell_row(mp_grid_add_row(grid), terminal, unit, row);
            else
                real_left_out += real;
        }
    }
    mp_grid_flush(grid);
    mp_grid_free(grid);
    if (limit < rows->len)
        mp_terminal_say(terminal, MP_STYLE_DIM, "%s more, %s of them changed; --top 0 shows all",
                        mp_spell_count(rows->len - limit).text,
                        real_left_out ? mp_spell_count(real_left_out).text : "none");
}

void mp_diff_print_text(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                        FILE *out)
{
    struct mp_terminal terminal = mp_terminal_detect(out);
    const size_t *count = diff->request->count;
    mp_terminal_say(&terminal, MP_STYLE_PLAIN,
                    "%s source; %zu run%s before, %zu after; rows are %s", diff->source,
                    count[MP_BEFORE], count[MP_BEFORE] == 1 ? "" : "s", count[MP_AFTER],
                    diff->totals[diff->request->metric].measure.title);
    print_totals(diff, &terminal);
    for (int section = 0; section < MP_SECTIONS; section++) {
        size_t limit = rows_to_show(diff, layout, section);
        if (limit > 0)
            print_section(diff, section, limit, &terminal);
    }
    if (diff->allows_for_drift)
        mp_terminal_say(
            &terminal, MP_STYLE_PLAIN,
            "With one run a side, noise allows for a machine that is up to 40%% slower. To find "
            "smaller changes: memprof diff BEFORE... --vs AFTER...");
    mp_diff_print_warnings(diff, out);
}

/* JSON and CSV, from the same objects. */

static json_t *text_or_null(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

static json_t *describe_row(const char *view, const struct mp_metric_info *measure,
                            const struct mp_diff_row *row)
{
    static const char *const units[] = {"ns", "bytes", "count"};
    const struct mp_change *change = &row->change;
    double percent = mp_change_percent(change);
    return json_pack("{ss ss ss so so so so sf sf sf so sf sb ss}", "view", view, "metric",
                     measure->key, "unit", units[measure->unit], "name", text_or_null(row->name),
                     "before_name", text_or_null(row->before_name), "kind", text_or_null(row->kind),
                     "detail", text_or_null(row->detail), "before", change->mean[MP_BEFORE],
                     "after", change->mean[MP_AFTER], "change", mp_change_amount(change), "percent",
                     isfinite(percent) ? json_real(percent) : json_null(), "noise", change->noise,
                     "significant", mp_change_is_significant(change), "verdict",
                     verdict_of(change));
}

static json_t *describe_totals(const struct mp_diff *diff)
{
    json_t *totals = json_object();
    for (int metric = 0; metric < MP_METRICS; metric++) {
        const struct mp_metric_info *measure = &diff->totals[metric].measure;
        char *title = (char *)measure->title;
        struct mp_diff_row row = {title, title, .change = diff->totals[metric].change};
        if (diff->totals[metric].known)
            json_object_set_new(totals, measure->key, describe_row("totals", measure, &row));
    }
    return totals;
}

static json_t *describe_rows(const struct mp_diff *diff,
                             const struct mp_diff_output_options *layout)
{
    json_t *rows = json_array();
    const struct mp_metric_info *measure = &diff->totals[diff->request->metric].measure;
    for (int section = 0; section < MP_SECTIONS; section++) {
        for (size_t i = 0; i < rows_to_show(diff, layout, section); i++)
            json_array_append_new(
                rows, describe_row(mp_section_names[section], measure,
                                   &g_array_index(diff->rows[section], struct mp_diff_row, i)));
    }
    return rows;
}

static json_t *describe_texts(const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, text_or_null(texts[i]));
    return array;
}

enum { DUMP_FLAGS = JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) };

void mp_diff_print_json(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                        FILE *out)
{
    const struct mp_diff_request *request = diff->request;
    json_t *document = json_pack(
        "{s{so ss so so so so} so}", "meta", "source", text_or_null(diff->source), "metric",
        diff->totals[request->metric].measure.key, "before",
        describe_texts(request->paths, request->count[MP_BEFORE]), "after",
        describe_texts(request->paths + request->count[MP_BEFORE], request->count[MP_AFTER]),
        "totals", describe_totals(diff), "warnings",
        describe_texts((const char *const *)diff->warnings->pdata, diff->warnings->len), "rows",
        describe_rows(diff, layout));
    json_object_set_new(json_object_get(document, "meta"), "noise_of_runs",
                        json_boolean(mp_diff_knows_spread(diff)));
    g_autofree char *dumped = json_dumps(document, DUMP_FLAGS | JSON_INDENT(1));
    g_autoptr(GString) text = g_string_new(dumped);
    g_string_replace(text, "\x7f", "\\u007f", 0); /* the one control that Jansson lets through */
    fprintf(out, "%s\n", text->str);
    json_decref(document);
}

/* A spreadsheet runs a text that starts like a formula, unless an apostrophe comes first. */
static void print_field(const json_t *value, FILE *out)
{
    if (json_is_string(value)) {
        g_autoptr(GString) field = g_string_new(NULL);
        mp_terminal_escape(field, json_string_value(value));
        g_string_replace(field, "\"", "\"\"", 0);
        char first = field->str[strspn(field->str, " ")];
        fprintf(out, "\"%s%s\"", first && strchr("=+-@", first) ? "'" : "", field->str);
    } else if (!json_is_null(value)) {
        json_dumpf(value, out, DUMP_FLAGS);
    }
}

static void print_line(json_t *row, bool keys, FILE *out)
{
    const char *key, *separator = "";
    const json_t *value;
    json_object_foreach(row, key, value)
    {
        fprintf(out, "%s%s", separator, keys ? key : "");
        if (!keys)
            print_field(value, out);
        separator = ",";
    }
    fputc('\n', out);
}

void mp_diff_print_csv(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                       FILE *out)
{
    json_t *totals = describe_totals(diff), *rows = describe_rows(diff, layout);
    print_line(json_object_iter_value(json_object_iter(totals)), true, out);
    for (void *at = json_object_iter(totals); at; at = json_object_iter_next(totals, at))
        print_line(json_object_iter_value(at), false, out);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_line(json_array_get(rows, i), false, out);
    json_decref(totals);
    json_decref(rows);
}
