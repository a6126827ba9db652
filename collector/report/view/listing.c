#include "report/view/listing.h"

#include "util/units.h"

#include <string.h>

static const char *choose_note(const struct mp_listing *listing, const struct mp_query *query)
{
    if (!listing->needs_no_samples && mp_why_no_samples(query))
        return mp_why_no_samples(query);
    return listing->items->len == 0 && listing->if_empty ? listing->if_empty : listing->note;
}

bool mp_listing_render(const struct mp_listing *listing, const struct mp_view_request *request)
{
    struct mp_column columns[MP_MAX_COLUMNS];
    for (size_t i = 0; i < listing->column_count; i++) {
        columns[i] = listing->columns[i];
        if (listing->hidden_columns >> i & 1)
            columns[i].title = NULL;
    }
    GArray *items = (GArray *)listing->items;
    uint64_t shown = mp_view_limit(request->options, items->len);
    struct mp_table table = {.columns = columns,
                             .column_count = listing->column_count,
                             .omitted_rows = items->len - shown + listing->omitted,
                             .note = choose_note(listing, request->query)};
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    struct mp_row row = {.listing = listing,
                         .request = request,
                         .query = request->query,
                         .context = listing->context,
                         .for_people = request->sink->for_people,
                         .texts = texts,
                         .lists = lists};
    request->sink->begin(request->sink, &table);
    for (size_t i = 0; i < shown; i++) {
        row.item = items->data + i * g_array_get_element_size(items);
        listing->describe(&row, row.cells);
        if (row.failed)
            return false;
        mp_row_next(&row);
    }
    if (listing->describe_last) {
        listing->describe_last(&row, row.cells);
        mp_row_next(&row);
    }
    request->sink->end(request->sink);
    return true;
}

void mp_row_next(struct mp_row *row)
{
    row->request->sink->row(row->request->sink, row->cells);
    memset(row->cells, 0, sizeof row->cells);
    g_ptr_array_set_size(row->texts, 0);
    row->used_lists = 0;
}

struct mp_cell mp_row_text(struct mp_row *row, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(row->texts, text);
    return mp_cell_text(text);
}

GPtrArray *mp_row_list(struct mp_row *row)
{
    if (row->used_lists == row->lists->len)
        g_ptr_array_add(row->lists, g_ptr_array_new());
    GPtrArray *list = row->lists->pdata[row->used_lists++];
    g_ptr_array_set_size(list, 0);
    return list;
}

void mp_row_set_weight(struct mp_row *row, const struct mp_weight *weight)
{
    row->cells[MP_SHARE_COLUMN] = mp_cell_real_if(true, mp_weight_percent(row->query, weight));
    row->cells[MP_SAMPLES_COLUMN] = mp_cell_number(weight->samples);
}

struct mp_cell mp_remote_cell(const struct mp_numa_weight *weight)
{
    return mp_cell_real_if(weight->local + weight->remote > 0,
                           mp_numa_weight_remote_percent(weight));
}

struct mp_cell mp_site_cell(const struct mp_alloc_site *site)
{
    return (struct mp_cell){
        .known = true, .text = site->name, .brief = site->plain_name, .aside = site->detail};
}

struct mp_cell mp_compact_site_cell(struct mp_row *row, const struct mp_alloc_site *site)
{
    struct mp_cell cell = mp_cell_text(site ? site->name : NULL);
    if (site && site->variable && row->for_people)
        cell.brief = mp_row_text(row, "%s in %s", site->variable, site->name).text;
    return cell;
}

struct mp_cell mp_function_cell(const struct mp_row *row, const struct mp_function *function)
{
    return mp_cell_text(function ? mp_sites_function_label(row->query->sites, function) : NULL);
}

struct mp_cell mp_tid_cell(const struct mp_thread *thread)
{
    return thread && thread->id ? mp_cell_number(thread->tid) : (struct mp_cell){0};
}

struct mp_cell mp_node_cell(int node)
{
    return mp_cell_number_if(node != MP_NO_NODE, node);
}

void mp_aside_append(GString *aside, const char *lead, const char *text)
{
    if (text)
        g_string_append_printf(aside, "%s%s%s", aside->len ? ", " : "", lead, text);
}

void mp_note_left_out(GString *note, const struct mp_query *query, uint64_t count)
{
    if (count > 0)
        g_string_append_printf(note, "%sLeft out for lack of a certain address: %s of %s samples.",
                               note->len ? " " : "", mp_spell_count(count).text,
                               mp_spell_count(query->totals.samples).text);
}

const char *mp_why_no_samples(const struct mp_query *query)
{
    if (query->totals.recorded > 0)
        return query->totals.selected > 0 ? NULL : "No sample passes the filters.";
    if (query->first_touch)
        return "No page faults were sampled; record with --source faults to see every one.";
    return "No samples were taken: the program may have used too little CPU time in user mode.";
}

char *mp_note_cut_stacks(const struct mp_query *query)
{
    uint64_t cut = query->totals.samples - query->totals.complete_stacks;
    if (cut == 0)
        return NULL;
    return g_strdup_printf("Stacks marked 'cut' lack their outermost callers: %s of %s samples.",
                           mp_spell_count(cut).text, mp_spell_count(query->totals.samples).text);
}
