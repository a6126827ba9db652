/* json.c: {"meta": {...}, "rows": [...]}, with one row to a line. Rows are streamed, so Jansson
 * builds only the meta object and the strings that need escapes. */
#include "report/output/append.h"
#include "report/output/formats.h"
#include "report/output/numbers.h"
#include "report/output/terminal.h"

#include <jansson.h>

struct json_sink {
    struct mp_sink sink;
    const struct mp_query *query;
    FILE *out;
    const struct mp_table *table;
    GString *labels[MP_MAX_COLUMNS]; /* each key, with its punctuation */
    uint64_t rows;
    GString *line;
};

/* Only ASCII is written, so that the output is also safe to show on a terminal. */
static int append_ascii(const char *text, size_t length, void *out)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == 0x7f)
            mp_append(out, "\\u007f");
        else
            g_string_append_c((GString *)out, text[i]);
    }
    return 0;
}

static void append_value(GString *out, json_t *value, size_t flags)
{
    json_dump_callback(value, append_ascii, out, flags | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

static void append_string(GString *out, const char *text)
{
    size_t length = strlen(text);
    if (mp_terminal_plain_length(text, length) < length || strcspn(text, "\"\\") < length) {
        append_value(out, json_string(text), 0);
        return;
    }
    mp_append(out, "\"");
    mp_append_bytes(out, text, length);
    mp_append(out, "\"");
}

static void append_cell(GString *out, enum mp_cell_type type, const struct mp_cell *cell)
{
    if (!cell->known) {
        mp_append(out, "null");
    } else if (type == MP_CELL_SYMBOLS) {
        mp_append(out, "[");
        for (size_t i = 0; i < cell->list->len; i++) {
            if (i > 0)
                mp_append(out, ", ");
            append_string(out, cell->list->pdata[i]);
        }
        mp_append(out, "]");
    } else if (type == MP_CELL_TEXT || type == MP_CELL_SYMBOL) {
        append_string(out, cell->text);
    } else if (type == MP_CELL_ADDRESS) {
        mp_append(out, "\"");
        mp_append_number(out, type, cell);
        mp_append(out, "\"");
    } else {
        mp_append_number(out, type, cell);
    }
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *facts_object(const GArray *facts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < facts->len; i++) {
        const struct mp_fact *fact = &g_array_index(facts, struct mp_fact, i);
        json_object_set_new(object, fact->key,
                            fact->is_number ? json_integer(fact->number) : json_string(fact->text));
    }
    return object;
}

static void add_totals(json_t *meta, const struct mp_query *query)
{
    const struct mp_query_totals *totals = &query->totals;
    json_t *resolution = json_object(), *reasons = json_object(), *stacks = json_object();
    for (size_t i = 0; i < MP_RESOLUTION_COUNT; i++)
        set_count(resolution, mp_resolution_names[i], totals->by_resolution[i]);
    for (size_t i = 0; i < MP_REASON_COUNT; i++) {
        const char *reason = mp_profile_term(query->profile, MP_TERM_REASON, i);
        if (totals->by_reason[i] > 0)
            set_count(reasons, reason ? reason : "none", totals->by_reason[i]);
    }
    set_count(stacks, "complete", totals->complete_stacks);
    set_count(stacks, "cut", totals->samples - totals->complete_stacks);
    set_count(meta, "samples", totals->samples);
    set_count(meta, "recorded_samples", totals->recorded);
    set_count(meta, "selected_samples", totals->selected);
    json_object_set_new(meta, "unsampled_percent", json_real(mp_query_unsampled_percent(query)));
    json_object_set_new(meta, "filters",
                        query->filters ? json_string(query->filters) : json_null());
    json_object_set_new(meta, "percent_of",
                        json_string(mp_query_is_relative(query) ? "selected" : "recorded"));
    json_object_set_new(meta, "resolution", resolution);
    json_object_set_new(meta, "unknown_reasons", reasons);
    json_object_set_new(meta, "stacks", stacks);
}

static json_t *meta_object(const struct mp_query *query, const struct mp_table *table)
{
    json_t *meta = facts_object(query->profile->facts), *warnings = json_array();
    json_t *losses = facts_object(query->profile->losses);
    for (enum mp_loss loss = 0; loss < MP_LOSS_COUNT; loss++)
        set_count(losses, mp_loss_name(loss), mp_profile_loss(query->profile, mp_loss_name(loss)));
    for (size_t i = 0; i < query->warnings->len; i++)
        json_array_append_new(warnings, json_string(query->warnings->pdata[i]));
    if (query->first_touch) {
        json_object_set_new(meta, "sample_kind", json_string("faults"));
        json_object_set_new(meta, "source_meaning", json_string("the first touch of a page"));
    }
    json_object_set_new(meta, "source", json_string(query->source));
    json_object_set_new(meta, "complete", json_boolean(query->complete));
    json_object_set_new(meta, "weight",
                        json_string(mp_query_weighs_latency(query) ? "latency" : "samples"));
    add_totals(meta, query);
    set_count(meta, "lost", query->lost_samples + query->lost_records);
    json_object_set_new(meta, "losses", losses);
    json_object_set_new(meta, "warnings", warnings);
    set_count(meta, "omitted_rows", table->omitted_rows);
    json_object_set_new(meta, "note", table->note ? json_string(table->note) : json_null());
    return meta;
}

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct json_sink *self = (struct json_sink *)sink;
    self->table = table;
    const char *lead = "{";
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].key) {
            self->labels[i] = g_string_new(NULL);
            g_string_printf(self->labels[i], "%s\"%s\": ", lead, table->columns[i].key);
            lead = ", ";
        }
    }
    append_value(self->line, meta_object(self->query, table), JSON_INDENT(2));
    fprintf(self->out, "{\"meta\": %s,\n\"rows\": [", self->line->str);
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct json_sink *self = (struct json_sink *)sink;
    GString *line = g_string_assign(self->line, self->rows++ ? ",\n  " : "\n  ");
    for (size_t i = 0; i < self->table->column_count; i++) {
        if (!self->labels[i])
            continue;
        mp_append_bytes(line, self->labels[i]->str, self->labels[i]->len);
        append_cell(line, self->table->columns[i].type, &cells[i]);
    }
    mp_append(line, "}");
    fwrite(line->str, 1, line->len, self->out);
}

static void end(struct mp_sink *sink)
{
    fputs("\n]}\n", ((struct json_sink *)sink)->out);
}

static void free_sink(struct mp_sink *sink)
{
    struct json_sink *self = (struct json_sink *)sink;
    for (size_t i = 0; i < MP_MAX_COLUMNS; i++)
        if (self->labels[i])
            g_string_free(self->labels[i], true);
    g_string_free(self->line, true);
    g_free(self);
}

static struct mp_sink *open_sink(const struct mp_query *query, struct mp_streams streams)
{
    struct json_sink *self = g_new(struct json_sink, 1);
    *self = (struct json_sink){.sink = {begin, add_row, end, free_sink, .for_people = false},
                               .query = query,
                               .out = streams.out,
                               .line = g_string_new(NULL)};
    return &self->sink;
}

const struct mp_format mp_json_format = {.name = "json", .open = open_sink};
