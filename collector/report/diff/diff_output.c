#include "report/diff/diff_output.h"

#include "util/units.h"

#include <math.h>

const char *const mp_section_names[MP_SECTIONS + 1] = {"objects", "functions", NULL};

static const char *verdict_of(const struct mp_change *change)
{
    if (mp_change_amount(change) == 0)
        return "same";
    if (!mp_change_is_significant(change))
        return "noise";
    return mp_change_amount(change) > 0 ? "more" : "less";
}

static size_t rows_to_show(const struct mp_diff *diff, const struct mp_diff_output_options *options,
                           enum mp_section section)
{
    size_t count = options->hidden[section] ? 0 : diff->rows[section]->len;
    return options->top ? MIN(options->top, count) : count;
}

static struct mp_diff_row row_of_total(const struct mp_diff_total *total)
{
    const char *title = total->info->title;
    return (struct mp_diff_row){
        .name = title, .full_name = title, .before_name = title, .change = total->change};
}

/* For people: a table of totals, then a table for each section. */

enum { TEXT_COLUMNS = 7 };

struct diff_table {
    struct mp_table table;
    struct mp_column columns[TEXT_COLUMNS];
    size_t significant_omitted;
};

static char *format_amount(const char *sign, enum mp_unit unit, double amount)
{
    uint64_t whole = (uint64_t)llround(fabs(amount));
    double ms = fabs(amount) / 1e6;
    sign = whole ? sign : "";
    if (unit != MP_UNIT_NS)
        return g_strconcat(
            sign, (unit == MP_UNIT_BYTES ? mp_spell_bytes : mp_spell_count)(whole).text, NULL);
    /* All times are in milliseconds, so that a column can be compared at a glance. */
    if (ms > 0 && ms < 1)
        return g_strdup_printf("%s%.1f ms", sign, ms);
    return g_strdup_printf("%s%s ms", sign, mp_spell_count((uint64_t)llround(ms)).text);
}

static void add_text_row(struct mp_sink *sink, enum mp_unit unit, const struct mp_diff_row *row)
{
    const struct mp_change *change = &row->change;
    double amount = mp_change_amount(change), percent = mp_change_percent(change);
    g_autofree char *before = format_amount("", unit, change->mean[MP_BEFORE]);
    g_autofree char *after = format_amount("", unit, change->mean[MP_AFTER]);
    g_autofree char *difference = format_amount(amount < 0 ? "-" : "+", unit, amount);
    g_autofree char *by = g_strdup_printf("%+.*f%%", fabs(percent) < 10, percent);
    g_autofree char *noise = format_amount(g_get_charset(NULL) ? "±" : "+-", unit, change->noise);
    const struct mp_cell cells[TEXT_COLUMNS] = {
        mp_cell_text(before),
        mp_cell_text(after),
        mp_cell_text(difference),
        mp_cell_text(mp_change_is_significant(change) && isfinite(percent) ? by : NULL),
        mp_cell_text(change->noise > 0 ? noise : NULL),
        mp_cell_text(verdict_of(change)),
        {.known = true, .text = row->name, .aside = row->detail},
    };
    sink->row(sink, cells);
}

static void begin_table(struct mp_sink *sink, struct diff_table *table, const char *subject,
                        size_t omitted_rows)
{
    static const char *const titles[] = {"before", "after", "change", "by", "noise", "verdict"};
    *table = (struct diff_table){.table = {table->columns, TEXT_COLUMNS, omitted_rows, NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table->columns[i] = (struct mp_column){NULL, titles[i], MP_CELL_FORMATTED};
    table->columns[TEXT_COLUMNS - 1] = (struct mp_column){NULL, subject, MP_CELL_TEXT};
    sink->begin(sink, &table->table);
}

/* Significant changes come first, so that larger ones that are only noise cannot crowd them out.
 * Returns how many significant ones were left out. */
static size_t add_text_rows(struct mp_sink *sink, enum mp_unit unit, const GArray *rows,
                            size_t limit)
{
    size_t seen = 0, significant_omitted = 0;
    for (int significant = 1; significant >= 0; significant--) {
        for (size_t i = 0; i < rows->len; i++) {
            const struct mp_diff_row *row = &g_array_index(rows, struct mp_diff_row, i);
            if (mp_change_is_significant(&row->change) != significant)
                continue;
            if (seen++ < limit)
                add_text_row(sink, unit, row);
            else
                significant_omitted += significant;
        }
    }
    return significant_omitted;
}

static void print_for_people(const struct mp_diff *diff,
                             const struct mp_diff_output_options *options, struct mp_sink *sink)
{
    static const char *const subjects[MP_SECTIONS] = {"object", "function"};
    struct diff_table tables[1 + MP_SECTIONS], *last = tables;
    begin_table(sink, last, "total", 0);
    for (int metric = 0; metric < MP_METRICS; metric++) {
        struct mp_diff_row row = row_of_total(&diff->totals[metric]);
        if (diff->totals[metric].known)
            add_text_row(sink, diff->totals[metric].info->unit, &row);
    }
    for (int section = 0; section < MP_SECTIONS; section++) {
        const GArray *rows = diff->rows[section];
        size_t limit = rows_to_show(diff, options, section);
        if (limit == 0)
            continue;
        begin_table(sink, ++last, subjects[section], rows->len - limit);
        last->significant_omitted = add_text_rows(sink, diff->total->info->unit, rows, limit);
    }
    if (diff->allows_for_drift)
        last->table.note = "With one run a side, noise allows for a machine that is up to 40% "
                           "slower. To find smaller changes: memprof diff BEFORE... --vs AFTER...";
    sink->end(sink);
}

static void print_omitted(const struct mp_table *table, const struct mp_terminal *terminal)
{
    size_t significant = ((const struct diff_table *)table)->significant_omitted;
    mp_terminal_say(terminal, MP_STYLE_DIM, "%s more, %s of them changed; --top 0 shows all",
                    mp_spell_count(table->omitted_rows).text,
                    significant ? mp_spell_count(significant).text : "none");
}

static void print_header(const void *subject, const struct mp_terminal *terminal)
{
    const struct mp_diff *diff = subject;
    const size_t *count = diff->request->count;
    mp_terminal_say(terminal, MP_STYLE_PLAIN, "%s source; %zu run%s before, %zu after; rows are %s",
                    diff->source, count[MP_BEFORE], count[MP_BEFORE] == 1 ? "" : "s",
                    count[MP_AFTER], diff->total->info->title);
}

/* For programs: one table, whose first column names the section. */

static const struct mp_column record_columns[] = {
    {"view", NULL, MP_CELL_TEXT},        {"metric", NULL, MP_CELL_TEXT},
    {"unit", NULL, MP_CELL_TEXT},        {"name", NULL, MP_CELL_TEXT},
    {"before_name", NULL, MP_CELL_TEXT}, {"kind", NULL, MP_CELL_TEXT},
    {"detail", NULL, MP_CELL_TEXT},      {"before", NULL, MP_CELL_REAL},
    {"after", NULL, MP_CELL_REAL},       {"change", NULL, MP_CELL_REAL},
    {"percent", NULL, MP_CELL_REAL},     {"noise", NULL, MP_CELL_REAL},
    {"significant", NULL, MP_CELL_FLAG}, {"verdict", NULL, MP_CELL_TEXT},
};

struct diff_record {
    struct mp_cell cells[G_N_ELEMENTS(record_columns)];
};

static struct diff_record make_record(const char *view, const struct mp_metric_info *info,
                                      struct mp_diff_row row)
{
    static const char *const units[] = {"ns", "bytes", "count"};
    const struct mp_change *change = &row.change;
    return (struct diff_record){{
        mp_cell_text(view),
        mp_cell_text(info->key),
        mp_cell_text(units[info->unit]),
        mp_cell_text(row.full_name),
        mp_cell_text(row.before_name),
        mp_cell_text(row.kind),
        mp_cell_text(row.detail),
        mp_cell_real_if(true, change->mean[MP_BEFORE]),
        mp_cell_real_if(true, change->mean[MP_AFTER]),
        mp_cell_real_if(true, mp_change_amount(change)),
        mp_cell_real_if(isfinite(mp_change_percent(change)), mp_change_percent(change)),
        mp_cell_real_if(true, change->noise),
        mp_cell_number(mp_change_is_significant(change)),
        mp_cell_text(verdict_of(change)),
    }};
}

static void print_for_programs(const struct mp_diff *diff,
                               const struct mp_diff_output_options *options, struct mp_sink *sink)
{
    const struct mp_table table = {record_columns, .column_count = G_N_ELEMENTS(record_columns)};
    sink->begin(sink, &table);
    /* JSON has the totals in its meta object. */
    for (int metric = 0; options->format != &mp_json_format && metric < MP_METRICS; metric++) {
        const struct mp_diff_total *total = &diff->totals[metric];
        if (total->known)
            sink->row(sink, make_record("totals", total->info, row_of_total(total)).cells);
    }
    for (int section = 0; section < MP_SECTIONS; section++) {
        const struct mp_diff_row *rows = (const void *)diff->rows[section]->data;
        for (size_t i = 0; i < rows_to_show(diff, options, section); i++)
            sink->row(sink,
                      make_record(mp_section_names[section], diff->total->info, rows[i]).cells);
    }
    sink->end(sink);
}

static json_t *make_meta(const void *subject, const struct mp_table *table)
{
    const struct mp_diff *diff = subject;
    const char *const *paths = diff->request->paths;
    const size_t *count = diff->request->count;
    json_t *totals = json_object();
    for (int metric = 0; metric < MP_METRICS; metric++) {
        const struct mp_diff_total *total = &diff->totals[metric];
        struct diff_record record = make_record("totals", total->info, row_of_total(total));
        if (total->known)
            json_object_set_new(totals, total->info->key, mp_json_row(table, record.cells));
    }
    /* clang-format off */
    return json_pack("{so ss so so so so sb}",
        "source",        mp_json_text(diff->source),
        "metric",        diff->total->info->key,
        "before",        mp_json_texts(paths, count[MP_BEFORE], mp_json_text),
        "after",         mp_json_texts(paths + count[MP_BEFORE], count[MP_AFTER], mp_json_text),
        "totals",        totals,
        "warnings",      mp_json_texts(diff->warnings->pdata, diff->warnings->len, mp_json_text),
        "noise_of_runs", mp_diff_knows_spread(diff));
    /* clang-format on */
}

void mp_diff_print(const struct mp_diff *diff, const struct mp_diff_output_options *options,
                   struct mp_streams streams)
{
    struct mp_document document = {diff,
                                   print_header,
                                   print_omitted,
                                   .make_meta = make_meta,
                                   .warnings = diff->warnings,
                                   .verbose = true};
    struct mp_sink *sink = mp_format_open(options->format, document, streams);
    (sink->for_people ? print_for_people : print_for_programs)(diff, options, sink);
    sink->free(sink);
}
