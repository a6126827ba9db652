/* view_arenas.c: what is inside the blocks that a program's own allocator divides up. */
#include "report/analysis/arenas.h"
#include "report/view/listing.h"

static const char *const units[MP_SPLIT_COUNT + 1] = {
    [MP_SPLIT_BY_BOTH] = "both", [MP_SPLIT_BY_FUNCTION] = "function", [MP_SPLIT_BY_TYPE] = "type"};

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, NULL)                                                                \
    COLUMN(OF_ARENA, "percent_of_arena", "of arena", MP_CELL_PERCENT)                              \
    COLUMN(FUNCTION, "function", "function", MP_CELL_SYMBOL)                                       \
    COLUMN(CALLEE, "callee", "mostly in", MP_CELL_SYMBOL)                                          \
    COLUMN(TYPE, "type", "type", MP_CELL_SYMBOL)                                                   \
    COLUMN(ARENA, "object", "arena", MP_CELL_SYMBOL)                                               \
    COLUMN(EVIDENCE, "evidence", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_arena_part *part = row->item;
    mp_row_set_weight(row, &part->weight);
    cells[OF_ARENA] = mp_cell_real_if(true, part->percent_of_arena);
    cells[FUNCTION] = mp_cell_text(part->function ? part->function->name : NULL);
    cells[CALLEE] = mp_cell_text(part->callee ? part->callee->name : NULL);
    cells[TYPE] = mp_cell_text(part->type ? part->type->name : NULL);
    cells[ARENA] = mp_cell_text(part->site->name);
    cells[EVIDENCE] = mp_cell_text(part->evidence);
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    g_autoptr(GArray) parts = mp_arenas_split(query, request->options->unit, request->err);
    if (!parts)
        return false;
    g_autoptr(GString) if_empty = g_string_new(
        "No sampled object looks like an arena. '--view functions --object NAME' splits any.");
    mp_note_left_out(if_empty, query, mp_query_unknown_samples(query));
    struct mp_listing listing = {columns, COLUMNS, parts, describe, .if_empty = if_empty->str};
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_arenas_view = {
    .name = "arenas",
    .summary = "inside a program's own allocator; --by function, type or both",
    .render = render,
    .units = units,
};
