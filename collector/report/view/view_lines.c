/* view_lines.c: the source lines of the sampled instructions. */
#include "report/view/ranking.h"

enum { MEMORY, NAME, FUNCTION, OBJECT, PATH, LINE, MODULE, COMPUTING, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [MEMORY] = {"memory_percent", "memory", MP_CELL_PERCENT},
    [NAME] = {"name", "line", MP_CELL_TEXT},
    [FUNCTION] = {"function", "function", MP_CELL_SYMBOL},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
    [PATH] = {"file", NULL, MP_CELL_TEXT},
    [LINE] = {"line", NULL, MP_CELL_ID},
    [MODULE] = {"module", NULL, MP_CELL_TEXT},
    [COMPUTING] = {"compute_samples", NULL, MP_CELL_COUNT},
};

struct lines {
    const struct mp_profile *profile;
    GHashTable *locations; /* a set, with one location to stand for each line */
};

static unsigned hash_line(const void *location)
{
    const struct mp_frame *frame = ((const struct mp_location *)location)->frames;
    return g_direct_hash(frame->file) + frame->line * 31 + frame->function->id * 65599;
}

static gboolean is_same_line(const void *left, const void *right)
{
    const struct mp_frame *a = ((const struct mp_location *)left)->frames;
    const struct mp_frame *b = ((const struct mp_location *)right)->frames;
    return a->file == b->file && a->line == b->line && a->function == b->function;
}

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    *group = (struct mp_group){sample->stack->location->id, mp_ranking_site_id(query, sample)};
    return true;
}

static uint64_t join_line(const struct mp_group_totals *part, void *context)
{
    struct lines *lines = context;
    struct mp_location *location = mp_catalog_find(lines->profile->locations, (int64_t)part->key);
    if (!location)
        return 0;
    const struct mp_location *first = g_hash_table_lookup(lines->locations, location);
    if (!first)
        g_hash_table_add(lines->locations, location);
    return first ? first->id : location->id;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    const struct mp_location *location =
        mp_catalog_find(row->query->profile->locations, (int64_t)row->tally->key);
    cells[MEMORY] = mp_ranking_memory_cell(row);
    cells[NAME] = mp_cell_text("?");
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->tally->computing);
    if (!location)
        return true;
    const struct mp_frame *frame = location->frames;
    const struct mp_module *module = frame->function->module;
    bool has_line = frame->file && frame->line;
    if (has_line)
        g_string_printf(row->scratch, "%s:%u", basename(frame->file), frame->line);
    else
        g_string_printf(row->scratch, "(no line%s%s)", module ? " in " : "",
                        module ? module->name : "");
    cells[NAME] = mp_cell_text(row->scratch->str);
    cells[FUNCTION] = mp_cell_text(frame->function->name);
    cells[PATH] = mp_cell_text(frame->file);
    cells[LINE] = mp_cell_number_if(has_line, frame->line);
    cells[MODULE] = mp_cell_text(module ? module->path : NULL);
    return true;
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    g_autoptr(GHashTable) locations = g_hash_table_new(hash_line, is_same_line);
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK) | MP_NEED(OBJECT), classify},
        .regrouping = {join_line, &(struct lines){query->profile, locations}},
        .columns = columns,
        .column_count = COLUMNS,
        .describe = describe,
        .hides_samples = true,
    };
    return mp_ranking_render(&ranking, query, options, sink, err);
}

const struct mp_view mp_lines_view = {
    .name = "lines",
    .summary = "source lines, each with its main object",
    .render = render,
};
