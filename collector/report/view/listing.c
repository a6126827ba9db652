#include "report/view/listing.h"

#include "report/view/ranking.h"

void mp_listing_render(const struct mp_listing *listing, const struct mp_query *query,
                       const struct mp_view_options *options, struct mp_sink *sink)
{
    GArray *items = listing->items;
    uint64_t shown = mp_view_limit(options, items->len);
    const char *note = mp_ranking_why_no_samples(query);
    if (!note && items->len == 0)
        note = listing->if_empty ? listing->if_empty : "No sample fell on an object.";
    struct mp_table table = {.columns = listing->columns,
                             .column_count = listing->column_count,
                             .omitted_rows = items->len - shown + listing->omitted,
                             .note = note ? note : listing->note};
    GStringChunk *texts = g_string_chunk_new(MP_PAGE_BYTES);
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++) {
        struct mp_cell cells[MP_MAX_COLUMNS] = {0};
        listing->describe(&(struct mp_listed_row){
            query, items->data + i * g_array_get_element_size(items), cells, texts});
        sink->row(sink, cells);
        g_string_chunk_clear(texts);
    }
    sink->end(sink);
    g_string_chunk_free(texts);
}

void mp_listing_set_load(const struct mp_listed_row *row, const struct mp_sample_sum *load)
{
    row->cells[0] = mp_cell_real_if(true, mp_sample_sum_percent(load, row->query));
    row->cells[1] = mp_cell_number(load->samples);
}

struct mp_cell mp_listing_text(const struct mp_listed_row *row, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return mp_cell_text(g_string_chunk_insert(row->texts, text));
}

struct mp_cell mp_listing_remote_cell(const struct mp_sample_sum *load)
{
    return mp_cell_real_if(load->local + load->remote > 0, mp_sample_sum_remote_percent(load));
}

struct mp_cell mp_listing_site_cell(const struct mp_alloc_site *site)
{
    return (struct mp_cell){.known = true, .text = site->name, .aside = site->via};
}

struct mp_cell mp_listing_tid_cell(const struct mp_thread *thread)
{
    return thread && thread->id ? mp_cell_number(thread->tid) : (struct mp_cell){0};
}

struct mp_cell mp_listing_node_cell(int node)
{
    return mp_cell_number_if(node != MP_NO_NODE, node);
}
