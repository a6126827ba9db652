/* view_arenas.c: what is inside the blocks that a program's own allocator carves up. */
#include "report/analysis/arenas.h"
#include "report/analysis/left_out.h"
#include "report/view/listing.h"

static const char *const units[] = {"both", "function", "type", NULL};
static const unsigned splits[] = {MP_SPLIT_BY_FUNCTION | MP_SPLIT_BY_TYPE, MP_SPLIT_BY_FUNCTION,
                                  MP_SPLIT_BY_TYPE};

enum { OF_ARENA = MP_LOAD_COLUMN_COUNT, FUNCTION, TYPE, ARENA, EVIDENCE, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    MP_LOAD_COLUMNS(NULL),
    [OF_ARENA] = {"percent_of_arena", "of arena", MP_CELL_PERCENT},
    [FUNCTION] = {"function", "function", MP_CELL_SYMBOL},
    [TYPE] = {"type", "type", MP_CELL_SYMBOL},
    [ARENA] = {"object", "arena", MP_CELL_SYMBOL},
    [EVIDENCE] = {"evidence", NULL, MP_CELL_TEXT},
};

static void describe(const struct mp_listed_row *row)
{
    const struct mp_arena_part *part = row->item;
    struct mp_cell *cells = row->cells;
    mp_listing_set_load(row, &part->load);
    cells[OF_ARENA] = mp_cell_real_if(true, part->percent_of_arena);
    cells[FUNCTION] = mp_cell_text(part->function ? part->function->name : NULL);
    cells[TYPE] = mp_cell_text(part->type ? part->type->name : NULL);
    cells[ARENA] = mp_cell_text(part->site->name);
    cells[EVIDENCE] = mp_cell_text(part->evidence);
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    const struct mp_object_samples *sightings = mp_object_samples_of(query, err);
    if (!sightings)
        return false;
    g_autoptr(GArray) parts = mp_arenas_split(sightings, splits[options->unit]);
    g_autoptr(GString) if_empty = g_string_new(
        "No sampled object looks like an arena. '--view functions --object NAME' splits any.");
    mp_left_out_append(if_empty, query, mp_left_out_unknown(query));
    mp_listing_render(
        &(struct mp_listing){columns, COLUMNS, parts, describe, .if_empty = if_empty->str},
        sightings->query, options, sink);
    return true;
}

const struct mp_view mp_arenas_view = {
    .name = "arenas",
    .summary = "inside a program's own allocator; --by function, type or both",
    .render = render,
    .units = units,
};
