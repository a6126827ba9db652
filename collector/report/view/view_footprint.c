/* view_footprint.c: how much of each object was touched, beside the sizes of the caches. */
#include "report/analysis/footprint.h"
#include "report/view/listing.h"
#include "util/units.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, "samples")                                                           \
    COLUMN(BYTES, "bytes", "size", MP_CELL_BYTES)                                                  \
    COLUMN(TOUCHED, "touched_bytes", "touched", MP_CELL_BYTES)                                     \
    COLUMN(LOWER_BOUND, "touched_is_lower_bound", NULL, MP_CELL_FLAG)                              \
    COLUMN(GRAIN, "grain_bytes", NULL, MP_CELL_BYTES)                                              \
    COLUMN(FITS, "fits", "fits in", MP_CELL_TEXT)                                                  \
    COLUMN(ORDER, "order", "order", MP_CELL_TEXT)                                                  \
    COLUMN(NAME, "name", "object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    static const char *const fits[MP_DEPTHS] = {"L1", "L2", "L3", "no cache"};
    const struct mp_footprint *footprint = row->item;
    const struct mp_alloc_site *site = footprint->site;
    const struct mp_coverage *touched = &footprint->touched;
    uint64_t bytes = mp_footprint_limit_bytes(site);
    mp_row_set_weight(row, &footprint->weight);
    cells[BYTES] = mp_cell_number_if(bytes > 0, bytes);
    cells[BYTES].upper_bound = !mp_site_peak_is_exact(site);
    cells[ORDER] = mp_cell_text(mp_order_names[footprint->order]);
    cells[NAME] = mp_site_cell(site);
    if (!touched->bytes)
        return;
    cells[TOUCHED] = mp_cell_number(touched->bytes);
    cells[TOUCHED].lower_bound = touched->lower_bound;
    cells[LOWER_BOUND] = mp_cell_number(touched->lower_bound);
    cells[GRAIN] = mp_cell_number(touched->grain_bytes);
    int level = mp_footprint_depth(footprint, row->context);
    cells[FITS] = mp_cell_text(level >= 0 ? fits[level] : NULL);
}

static char *make_note(const struct mp_query *query, const struct mp_topology *topology)
{
    GString *text = g_string_new(NULL);
    for (enum mp_depth depth = MP_IN_L1; topology->is_measured && depth < MP_IN_DRAM; depth++)
        g_string_append_printf(text, "%sL%u %s",
                               text->len ? ", " : "Caches, as measured: ", depth + 1,
                               mp_spell_bytes(topology->curve.levels[depth].bytes).text);
    g_string_append(text, text->len ? ". " : "The sizes of the caches were not measured. ");
    g_string_append(text, "Footprints are estimates; >= marks a lower bound.");
    mp_note_left_out(text, query, mp_query_unknown_samples(query));
    return g_string_free(text, false);
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    const GArray *footprints = mp_footprints_of(query, request->err);
    const struct mp_topology *topology = footprints ? mp_topology_of(query, request->err) : NULL;
    if (!topology)
        return false;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(struct mp_footprint));
    for (uint32_t id = 1; id < footprints->len; id++) {
        const struct mp_footprint *footprint = &g_array_index(footprints, struct mp_footprint, id);
        g_array_append_vals(items, footprint, footprint->weight.samples > 0);
    }
    g_array_sort(items, mp_weight_compare);
    g_autofree char *note = make_note(query, topology);
    struct mp_listing listing = {columns,
                                 COLUMNS,
                                 items,
                                 describe,
                                 (void *)topology,
                                 .note = note,
                                 .if_empty = MP_NO_OBJECTS_NOTE};
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_footprint_view = {
    .name = "footprint",
    .summary = "how much of each object was touched, beside the caches' sizes",
    .render = render,
};
