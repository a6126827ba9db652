/* view_pages.c: the pages of objects, with the threads and nodes that used them. */
#include "report/analysis/key_counts.h"
#include "report/analysis/pages.h"
#include "report/query/topology.h"
#include "report/view/listing.h"
#include "util/units.h"

#include <inttypes.h>

enum { BY_PAGE, BY_RANGE, BY_TIME };
static const char *const units[] = {
    [BY_PAGE] = "page", [BY_RANGE] = "range", [BY_TIME] = "time", NULL};

enum { RANGES = 16, PERIODS = 20 };

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, "samples")                                                           \
    COLUMN(PID, "pid", NULL, MP_CELL_ID)                                                           \
    COLUMN(ADDRESS, "address", "address", MP_CELL_ADDRESS)                                         \
    COLUMN(BYTES, "bytes", "size", MP_CELL_BYTES)                                                  \
    COLUMN(USE, "use", "use", MP_CELL_TEXT)                                                        \
    COLUMN(THREADS, "threads", NULL, MP_CELL_COUNT)                                                \
    COLUMN(FIRST, "first_ns", NULL, MP_CELL_INSTANT)                                               \
    COLUMN(LAST, "last_ns", NULL, MP_CELL_INSTANT)                                                 \
    COLUMN(MEMORY_NODE, "by_memory_node", "memory:samples", MP_CELL_TEXT)                          \
    COLUMN(BY_CPU_NODE, "by_cpu_node", "node:samples", MP_CELL_TEXT)                               \
    COLUMN(BY_THREAD, "by_thread", "tid:samples", MP_CELL_TEXT)                                    \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static struct mp_cell counts_cell(struct mp_row *row, const GArray *counts, bool are_threads)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < counts->len; i++) {
        const struct mp_key_count *counted = &g_array_index(counts, struct mp_key_count, i);
        g_string_append_printf(text, "%s%d:%" PRIu64, i ? " " : "",
                               are_threads ? ((const struct mp_thread *)counted->key)->tid
                                           : (int)counted->key,
                               counted->count);
    }
    return counts->len ? mp_row_text(row, "%s", text->str) : (struct mp_cell){0};
}

static void describe_page(struct mp_row *row, struct mp_cell *cells)
{
    static const char *const uses[MP_PAGE_USES] = {
        [MP_PAGE_PRIVATE] = "private", [MP_PAGE_SHARED] = "shared"};
    const struct mp_page *page = row->item;
    mp_row_set_weight(row, &page->weight);
    cells[PID] = mp_cell_number(page->process->pid);
    cells[ADDRESS] = mp_cell_number(page->address);
    cells[BYTES] = mp_cell_number(page->bytes);
    cells[USE] = mp_cell_text(uses[page->use]);
    cells[THREADS] = mp_cell_number(page->threads->len);
    cells[FIRST] = mp_cell_number(page->first_ns);
    cells[LAST] = mp_cell_number(page->last_ns);
    cells[MEMORY_NODE] = counts_cell(row, page->memory_nodes, false);
    cells[BY_CPU_NODE] = counts_cell(row, page->cpu_nodes, false);
    cells[BY_THREAD] = counts_cell(row, page->threads, true);
    cells[OBJECT] = mp_compact_site_cell(row, page->site);
}

static char *make_note(const struct mp_query *query, const uint64_t counts[MP_PAGE_USES],
                       bool by_range)
{
    bool is_sparse =
        !by_range && counts[MP_PAGE_UNCLEAR] > counts[MP_PAGE_PRIVATE] + counts[MP_PAGE_SHARED];
    GString *note = g_string_new(NULL);
    g_string_printf(note, "Sampled %s: %s private, %s shared, %s with too few samples to tell.%s",
                    by_range ? "ranges" : "pages", mp_spell_count(counts[MP_PAGE_PRIVATE]).text,
                    mp_spell_count(counts[MP_PAGE_SHARED]).text,
                    mp_spell_count(counts[MP_PAGE_UNCLEAR]).text,
                    is_sparse ? " --by range joins neighbouring pages." : "");
    mp_note_left_out(note, query,
                     mp_query_unknown_samples(query) +
                         query->totals.by_resolution[MP_RESOLUTION_OBJECT]);
    return g_string_free(note, false);
}

static int by_address(const void *left, const void *right)
{
    const struct mp_page *a = left, *b = right;
    if (a->site != b->site)
        return MP_COMPARE(a->site->id, b->site->id);
    return a->process != b->process ? MP_COMPARE(a->process->id, b->process->id)
                                    : MP_COMPARE(a->address, b->address);
}

static bool list_pages(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    bool by_range = request->options->unit == BY_RANGE;
    const struct mp_topology *topology = mp_topology_of(query, request->err);
    struct mp_pages found;
    if (!topology ||
        !mp_pages_find(query, by_range ? RANGES : 0, request->options->top, &found, request->err))
        return false;
    g_autoptr(GArray) pages = found.heaviest;
    if (by_range && request->sink->for_people)
        g_array_sort(pages, by_address);
    g_autofree char *note = make_note(query, found.by_use, by_range);
    struct mp_listing listing = {columns,
                                 COLUMNS,
                                 pages,
                                 describe_page,
                                 .note = note,
                                 .if_empty = MP_NO_OBJECTS_NOTE,
                                 .omitted = found.omitted};
    listing.hidden_columns =
        (by_range ? 0 : 1U << BYTES) | (found.site_count == 1 ? 1U << OBJECT : 0) |
        (topology->node_count == 1 ? 1U << MEMORY_NODE | 1U << BY_CPU_NODE : 0);
    return mp_listing_render(&listing, request);
}

static const struct mp_column period_columns[] = {
    {"start_ns", "from", MP_CELL_INSTANT},     {"end_ns", NULL, MP_CELL_INSTANT},
    {"samples", "samples", MP_CELL_COUNT},     {"pages", "pages", MP_CELL_COUNT},
    {"new_pages", "new pages", MP_CELL_COUNT}, {"faults", "faults", MP_CELL_COUNT},
};

static void describe_period(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_page_period *period = row->item;
    const struct mp_cell own[G_N_ELEMENTS(period_columns)] = {
        mp_cell_number(period->start_ns),  mp_cell_number(period->end_ns),
        mp_cell_number(period->samples),   mp_cell_number(period->pages),
        mp_cell_number(period->new_pages), mp_cell_number_if(period->knows_faults, period->faults),
    };
    memcpy(cells, own, sizeof own);
}

static bool render(const struct mp_view_request *request)
{
    if (request->options->unit != BY_TIME)
        return list_pages(request);
    g_autoptr(GArray) periods = mp_pages_over_time(request->query, PERIODS, request->err);
    struct mp_listing listing = {
        period_columns,
        G_N_ELEMENTS(period_columns),
        periods,
        describe_period,
        .note = "Pages are those that were sampled; faults are estimated from the sampled ones.",
        .if_empty = MP_NO_OBJECTS_NOTE};
    return periods && mp_listing_render(&listing, request);
}

const struct mp_view mp_pages_view = {
    .name = "pages",
    .summary = "private and shared pages; --by page, range or time",
    .render = render,
    .further_fields = MP_EVERY_FIELD,
    .lists_events = true,
    .units = units,
};
