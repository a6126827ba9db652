#include "report/view/ranking.h"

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
    ranked->ranking->listing.describe(row, cells);
}

static int by_key(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return MP_COMPARE(a->key, b->key);
}

bool mp_ranking_render(const struct mp_ranking *ranking, const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    bool is_hardware = query->kind == MP_SAMPLES_ACCESSES;
    g_autoptr(GArray) groups = mp_group_by(query, &ranking->grouping, request->err);
    if (!groups)
        return false;
    if (ranking->needs_hardware && !is_hardware)
        g_array_set_size(groups, 0);
    struct mp_group_totals *all = (void *)groups->data;
    size_t shown = mp_view_limit(request->options, groups->len);
    if (ranking->in_key_order && request->sink->for_people && shown > 0)
        qsort(all, shown, sizeof *all, by_key);

    g_autofree char *note = ranking->make_note ? ranking->make_note(query) : NULL;
    struct ranked_listing ranked = {ranking->listing, .ranking = ranking};
    ranked.listing.items = groups;
    ranked.listing.describe = describe_group;
    ranked.listing.context = ranking->grouping.context;
    ranked.listing.note = note;
    ranked.listing.hidden_columns = (ranking->hides_samples && !is_hardware) << MP_SAMPLES_COLUMN;
    uint64_t unsampled = ranking->needs_hardware ? 0 : mp_query_unsampled_row(query);
    for (size_t i = 0; i < shown && !ranked.after_unsampled; i++)
        ranked.after_unsampled = unsampled > all[i].samples ? &all[i] : NULL;
    if (unsampled && !ranked.after_unsampled)
        ranked.listing.describe_last = describe_unsampled;
    return mp_listing_render(&ranked.listing, request);
}

struct mp_cell mp_main_object_cell(const struct mp_row *row)
{
    const struct mp_alloc_site *site = mp_sites_find(row->query->sites, row->group->part_id);
    return mp_cell_text(site ? site->name : NULL);
}

struct mp_cell mp_memory_cell(const struct mp_row *row)
{
    return mp_cell_real_if(row->query->kind == MP_SAMPLES_TIME,
                           100.0 * row->group->with_address / row->group->samples);
}
