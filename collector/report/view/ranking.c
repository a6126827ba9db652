#include "report/view/ranking.h"

#include "report/analysis/timed_groups.h"
#include "report/query/topology.h"

enum { MP_RANKING_COLUMNS(MP_COLUMN_INDEX) LEADING_COLUMNS };

struct ranked_listing {
    struct mp_listing listing;
    const struct mp_ranking *ranking;
    const struct mp_group_totals *after_unsampled; /* the group that follows that row, or NULL */
};

/* It has a name, a kind and a stack, where the view has those. The other cells are not known. */
static void describe_unsampled(struct mp_row *row, struct mp_cell *cells)
{
    GPtrArray *stack = mp_row_list(row), *none = mp_row_list(row);
    g_ptr_array_add(stack, (void *)MP_UNSAMPLED_NAME);
    cells[MP_SHARE_COLUMN] = mp_cell_real_if(true, mp_query_unsampled_percent(row->query));
    cells[MP_SAMPLES_COLUMN] = mp_cell_number(0);
    for (size_t i = LEADING_COLUMNS; i < row->listing->column_count; i++) {
        const struct mp_column *column = &row->listing->columns[i];
        if (g_strcmp0(column->key, "name") == 0)
            cells[i] = mp_cell_text(MP_UNSAMPLED_NAME);
        else if (g_strcmp0(column->key, "kind") == 0)
            cells[i] = mp_cell_text("unsampled");
        else if (column->type == MP_CELL_SYMBOLS)
            cells[i] = mp_cell_list(g_strcmp0(column->key, "callers") == 0 ? none : stack);
    }
}

static void describe_group(struct mp_row *row, struct mp_cell *cells)
{
    const struct ranked_listing *ranked = (const struct ranked_listing *)row->listing;
    const struct mp_group_totals *group = row->group;
    if (group == ranked->after_unsampled) {
        describe_unsampled(row, cells);
        mp_row_next(row);
    }
    mp_row_set_weight(row,
                      &(struct mp_weight){group->samples, group->stores, group->latency_cycles});
    cells[MEAN_LATENCY] = mp_cell_real_if(group->with_latency > 0, (double)group->latency_cycles /
                                                                       MAX(group->with_latency, 1));
    cells[STORES] = mp_cell_number_if(row->query->kind == MP_SAMPLES_ACCESSES, group->stores);
    if (ranked->ranking->orders)
        mp_set_waiting_cells(row, cells + LEADING_COLUMNS, &group->waiting);
    ranked->ranking->listing.describe(row, cells);
}

static int by_key(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return MP_COMPARE(a->key, b->key);
}

static GArray *find_groups(const struct mp_ranking *ranking, const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    struct mp_grouping grouping = ranking->grouping;
    if (ranking->needs_latency && query->kind != MP_SAMPLES_ACCESSES)
        return mp_group_timed_accesses(query, &grouping, request->err);
    if (ranking->orders && !mp_waiting_extend(query, ranking->subject, &grouping, request->err))
        return NULL;
    GArray *groups = mp_group_by(query, &grouping, request->err);
    if (groups && ranking->add_groups)
        ranking->add_groups(query, groups, grouping.context);
    if (groups && mp_sorts_by_waiting(ranking->orders, request->options) &&
        mp_waiting_of_run(query).method)
        mp_groups_sort_by_waiting(groups);
    return groups;
}

static char *describe_timing(struct mp_query *query)
{
    const struct mp_topology *topology = mp_topology_of(query, &(struct mp_error){0});
    if (query->kind != MP_SAMPLES_TIME || !topology)
        return NULL;
    const struct mp_latency_curve *curve = &topology->curve;
    GString *note = g_string_new("Measured by timing the loads ahead of the program, TLB misses "
                                 "included. Shares are of user time. In cycles,");
    for (enum mp_depth depth = MP_IN_L1; depth < MP_DEPTHS; depth++)
        g_string_append_printf(
            note, " %s took %.0f%s",
            mp_profile_term(query->profile, MP_TERM_LEVEL, mp_level_at_depth[depth]),
            curve->levels[depth].latency_ns / curve->cycle_ns, depth == MP_IN_DRAM ? "" : ",");
    g_string_append(note, topology->is_measured ? " on that machine." : " on a typical machine.");
    return g_string_free(note, false);
}

bool mp_ranking_render(const struct mp_ranking *ranking, const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    bool is_hardware = query->kind == MP_SAMPLES_ACCESSES;
    g_autoptr(GArray) groups = find_groups(ranking, request);
    if (!groups)
        return false;
    struct mp_group_totals *all = (void *)groups->data;
    size_t shown = mp_view_limit(request->options, groups->len);
    if (ranking->in_key_order && request->sink->for_people && shown > 0)
        qsort(all, shown, sizeof *all, by_key);

    g_autofree char *note = ranking->needs_latency ? describe_timing(query)
                            : ranking->make_note   ? ranking->make_note(query)
                                                   : NULL;
    struct ranked_listing ranked = {ranking->listing, .ranking = ranking};
    ranked.listing.items = groups;
    ranked.listing.describe = describe_group;
    ranked.listing.context = ranking->grouping.context;
    ranked.listing.note = note;
    ranked.listing.hidden_columns |= (ranking->hides_samples && !is_hardware) << MP_SAMPLES_COLUMN;
    uint64_t unsampled = ranking->needs_latency ? 0 : mp_query_unsampled_row(query);
    for (size_t i = 0; i < shown && !ranked.after_unsampled; i++)
        ranked.after_unsampled = unsampled > all[i].samples ? &all[i] : NULL;
    if (unsampled && !ranked.after_unsampled)
        ranked.listing.describe_last = describe_unsampled;
    return mp_listing_render(&ranked.listing, request);
}

struct mp_cell mp_main_object_cell(struct mp_row *row)
{
    const struct mp_alloc_site *site = mp_sites_find(row->query->sites, row->group->part_id);
    return mp_compact_site_cell(row, site);
}

struct mp_cell mp_memory_cell(const struct mp_row *row)
{
    return mp_cell_real_if(row->query->kind == MP_SAMPLES_TIME,
                           100.0 * row->group->with_address / row->group->samples);
}
