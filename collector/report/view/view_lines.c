/* view_lines.c: the source lines of the sampled instructions. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", NULL, MP_CELL_PERCENT)                                        \
    MP_TIMING_COLUMNS(COLUMN, "misses", "from", "pattern")                                         \
    COLUMN(NAME, "name", "line", MP_CELL_TEXT)                                                     \
    COLUMN(FUNCTION, "function", "function", MP_CELL_SYMBOL)                                       \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(PATH, "file", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(LINE, "line", NULL, MP_CELL_ID)                                                         \
    COLUMN(MODULE, "module", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(COMPUTING, "compute_samples", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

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

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->stack->location->id;
}

/* locations is a set, with one location to stand for each line. */
static uint64_t join_line(const struct mp_query *query, const struct mp_group_totals *part,
                          void *locations)
{
    struct mp_location *location = mp_id_array_find(query->profile->locations, (int64_t)part->key);
    if (!location)
        return 0;
    const struct mp_location *first = g_hash_table_lookup(locations, location);
    if (!first)
        g_hash_table_add(locations, location);
    return first ? first->id : location->id;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_location *location =
        mp_id_array_find(row->query->profile->locations, (int64_t)row->group->key);
    cells[MEMORY] = mp_memory_cell(row);
    cells[NAME] = mp_cell_text("?");
    cells[OBJECT] = mp_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->group->computing);
    mp_set_timing_cells(row, cells + MISSES, row->group->evidence);
    if (!location)
        return;
    const struct mp_frame *frame = location->frames;
    const struct mp_module *module = frame->function->module;
    bool has_line = frame->file && frame->line;
    cells[NAME] = has_line ? mp_row_text(row, "%s:%u", basename(frame->file), frame->line)
                           : mp_row_text(row, "(no line%s%s)", module ? " in " : "",
                                         module ? module->name : "");
    cells[FUNCTION] = mp_cell_text(frame->function->name);
    cells[PATH] = mp_cell_text(frame->file);
    cells[LINE] = mp_cell_number_if(has_line, frame->line);
    cells[MODULE] = mp_cell_text(module ? module->path : NULL);
}

static bool render(const struct mp_view_request *request)
{
    g_autoptr(GHashTable) locations = g_hash_table_new(hash_line, is_same_line);
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK), key_of, .rekey = join_line, .context = locations},
        .listing = {columns, COLUMNS, .describe = describe},
        .orders = mp_time_first,
        .hides_samples = true,
    };
    return mp_ranking_render(&ranking, request);
}

const struct mp_view mp_lines_view = {
    .name = "lines",
    .summary = "source lines, each with its main object",
    .render = render,
    .orders = mp_time_first,
};
