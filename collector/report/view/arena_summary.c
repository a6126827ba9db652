#include "report/view/arena_summary.h"

#include "report/analysis/arenas.h"
#include "report/output/formats.h"
#include "report/view/listing.h"

enum { LEAST_ARENA_PERCENT = 10, LEAST_ARENA_SAMPLES = 20, SHOWN_FUNCTIONS = 8 };

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, NULL)                                                                \
    COLUMN(FUNCTION, NULL, "function", MP_CELL_SYMBOL)                                             \
    COLUMN(CALLEE, NULL, "mostly in", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_arena_part *part = row->item;
    mp_row_set_weight(row, &part->weight);
    cells[FUNCTION] = mp_cell_text(part->function->name);
    cells[CALLEE] = mp_cell_text(part->callee ? part->callee->name : NULL);
}

static void print_header(const void *site, const struct mp_terminal *terminal)
{
    mp_terminal_say(terminal, MP_STYLE_PLAIN, "%s holds many objects; its users:",
                    ((const struct mp_alloc_site *)site)->name);
}

static void print_omitted(const struct mp_table *table, const struct mp_terminal *terminal)
{
    (void)table;
    mp_terminal_say(terminal, MP_STYLE_DIM, "'memprof report --view arenas' gives more");
}

static double arena_samples(const struct mp_arena_part *part)
{
    return 100.0 * (double)part->weight.samples / part->percent_of_arena;
}

/* Keeps only the parts of the arena with the most samples, and returns one of them; NULL if there
 * are none. */
static const struct mp_arena_part *keep_heaviest_arena(GArray *parts)
{
    struct mp_arena_part *all = (void *)parts->data, heaviest = {0};
    for (guint i = 0; i < parts->len; i++) {
        if (!heaviest.site || arena_samples(&all[i]) > arena_samples(&heaviest))
            heaviest = all[i];
    }
    guint kept = 0;
    for (guint i = 0; i < parts->len; i++) {
        if (all[i].site == heaviest.site)
            all[kept++] = all[i];
    }
    g_array_set_size(parts, kept);
    return kept ? all : NULL;
}

bool mp_arena_summary_print(struct mp_query *query, FILE *out, struct mp_error *err)
{
    g_autoptr(GArray) parts = mp_arenas_split(query, MP_SPLIT_BY_FUNCTION, err);
    if (!parts)
        return false;
    const struct mp_arena_part *first = keep_heaviest_arena(parts);
    if (!first || arena_samples(first) < LEAST_ARENA_SAMPLES ||
        100 * arena_samples(first) < LEAST_ARENA_PERCENT * (double)query->totals.samples)
        return true;
    g_autoptr(GPtrArray) no_warnings = g_ptr_array_new();
    struct mp_document document = {first->site, print_header, print_omitted,
                                   .warnings = no_warnings};
    struct mp_sink *sink = mp_format_open(&mp_text_format, document, (struct mp_streams){out, out});
    struct mp_listing listing = {columns, COLUMNS, parts, .describe = describe};
    struct mp_view_options options = {.top = 1};
    while (options.top < MIN(parts->len, SHOWN_FUNCTIONS) &&
           first[options.top].percent_of_arena >= 1)
        options.top++;
    bool rendered =
        mp_listing_render(&listing, &(struct mp_view_request){query, &options, sink, err});
    sink->free(sink);
    return rendered;
}
