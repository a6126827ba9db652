#include "report/view/ranking.h"

#include "util/search.h"
#include "util/units.h"

#include <string.h>

enum { SHARE, SAMPLES, MEAN_LATENCY, STORES, LEADING_COLUMNS };

static const struct mp_column leading_columns[LEADING_COLUMNS] = {
    [SHARE] = {"percent", "share", MP_CELL_PERCENT},
    [SAMPLES] = {"samples", "samples", MP_CELL_COUNT},
    [MEAN_LATENCY] = {"mean_latency", "latency", MP_CELL_MEAN},
    [STORES] = {"stores", "stores", MP_CELL_COUNT},
};

static void set_leading_cells(const struct mp_ranked_row *row, struct mp_cell *cells)
{
    const struct mp_group_totals *tally = row->tally;
    cells[SHARE] = mp_cell_real_if(true, mp_group_percent(row->query, tally));
    cells[SAMPLES] = mp_cell_number(tally->samples);
    cells[MEAN_LATENCY] = mp_cell_real_if(tally->with_latency > 0, (double)tally->latency_cycles /
                                                                       MAX(tally->with_latency, 1));
    cells[STORES] = mp_cell_number_if(row->query->kind == MP_SAMPLES_ACCESSES, tally->stores);
}

static int by_key(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return MP_COMPARE(a->key, b->key);
}

/* It has a name, a kind and a stack, where the view has those. The other cells are not known. */
static void give_unsampled_row(const struct mp_query *query, const struct mp_table *table,
                               struct mp_sink *sink)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new(), none = g_ptr_array_new();
    g_ptr_array_add(stack, (void *)MP_UNSAMPLED_NAME);
    struct mp_cell cells[MP_MAX_COLUMNS] = {
        [SHARE] = mp_cell_real_if(true, mp_query_unsampled_percent(query)),
        [SAMPLES] = mp_cell_number(0)};
    for (size_t i = LEADING_COLUMNS; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        if (g_strcmp0(column->key, "name") == 0)
            cells[i] = mp_cell_text(MP_UNSAMPLED_NAME);
        else if (g_strcmp0(column->key, "kind") == 0)
            cells[i] = mp_cell_text("unsampled");
        else if (column->type == MP_CELL_SYMBOLS)
            cells[i] = mp_cell_list(g_strcmp0(column->key, "callers") == 0 ? none : stack);
    }
    sink->row(sink, cells);
}

bool mp_ranking_render(const struct mp_ranking *ranking, struct mp_query *query,
                       const struct mp_view_options *options, struct mp_sink *sink,
                       struct mp_error *err)
{
    g_autoptr(GArray) tallies =
        mp_group_by_regrouped(query, &ranking->grouping, ranking->regrouping, err);
    if (!tallies)
        return false;
    size_t shown = mp_view_limit(options, tallies->len);
    if (ranking->in_key_order && sink->for_people && shown > 0)
        qsort(tallies->data, shown, sizeof(struct mp_group_totals), by_key);

    struct mp_column columns[MP_MAX_COLUMNS];
    memcpy(columns, leading_columns, sizeof leading_columns);
    memcpy(columns + LEADING_COLUMNS, ranking->columns, ranking->column_count * sizeof *columns);
    if (ranking->hides_samples && query->kind != MP_SAMPLES_ACCESSES)
        columns[SAMPLES].title = NULL;
    struct mp_table table = {columns, LEADING_COLUMNS + ranking->column_count, tallies->len - shown,
                             mp_ranking_why_no_samples(query)};
    g_autofree char *note = ranking->make_note ? ranking->make_note(query) : NULL;
    if (!table.note)
        table.note = tallies->len == 0 ? ranking->if_empty : note;

    g_autoptr(GString) scratch = g_string_new(NULL);
    sink->begin(sink, &table);
    uint64_t unsampled = ranking->needs_hardware ? 0 : mp_query_unsampled_row(query);
    for (size_t i = 0; i < shown; i++) {
        if (unsampled > g_array_index(tallies, struct mp_group_totals, i).samples) {
            give_unsampled_row(query, &table, sink);
            unsampled = 0;
        }
        struct mp_ranked_row row = {query,
                                    &g_array_index(tallies, struct mp_group_totals, i),
                                    tallies,
                                    shown,
                                    g_string_truncate(scratch, 0),
                                    sink->for_people,
                                    ranking->regrouping.context};
        struct mp_cell cells[MP_MAX_COLUMNS] = {0};
        set_leading_cells(&row, cells);
        if (!ranking->describe(&row, cells + LEADING_COLUMNS, err))
            return false;
        sink->row(sink, cells);
    }
    if (unsampled)
        give_unsampled_row(query, &table, sink);
    sink->end(sink);
    return true;
}

const char *mp_ranking_why_no_samples(const struct mp_query *query)
{
    if (query->totals.recorded > 0)
        return query->totals.selected > 0 ? NULL : "No sample passes the filters.";
    if (query->first_touch)
        return "No page faults were sampled; record with --source faults to see every one.";
    return "No samples were taken: the program may have used too little CPU time in user mode.";
}

char *mp_ranking_count_cut_stacks(const struct mp_query *query)
{
    uint64_t cut = query->totals.samples - query->totals.complete_stacks;
    if (cut == 0)
        return NULL;
    return g_strdup_printf("Stacks marked 'cut' lack their outermost callers: %s of %s samples.",
                           mp_spell_count(cut).text, mp_spell_count(query->totals.samples).text);
}

uint32_t mp_ranking_site_id(const struct mp_query *query, const struct mp_sample *sample)
{
    return sample->object ? mp_sites_of_object(query->sites, sample->object)->id : 0;
}

struct mp_cell mp_ranking_main_object_cell(const struct mp_ranked_row *row)
{
    const struct mp_alloc_site *site = mp_sites_find(row->query->sites, row->tally->detail);
    return mp_cell_text(site ? site->name : NULL);
}

struct mp_cell mp_ranking_memory_cell(const struct mp_ranked_row *row)
{
    return mp_cell_real_if(row->query->kind == MP_SAMPLES_TIME,
                           100.0 * row->tally->with_address / row->tally->samples);
}
