/* view_pages.c: the pages of objects, with the threads and nodes that used them. */
#include "report/analysis/key_counts.h"
#include "report/analysis/left_out.h"
#include "report/analysis/pages.h"
#include "report/view/listing.h"
#include "util/search.h"
#include "util/units.h"

#include <inttypes.h>

enum { BY_PAGE, BY_RANGE, BY_TIME };
static const char *const units[] = {"page", "range", "time", NULL};

enum { RANGES = 16, PERIODS = 20 };

enum {
    PID = MP_LOAD_COLUMN_COUNT,
    ADDRESS,
    BYTES,
    USE,
    THREADS,
    FIRST,
    LAST,
    MEMORY_NODE,
    BY_CPU_NODE,
    BY_THREAD,
    OBJECT,
    COLUMNS
};

static const struct mp_column columns[COLUMNS] = {
    MP_LOAD_COLUMNS("samples"),
    [PID] = {"pid", NULL, MP_CELL_ID},
    [ADDRESS] = {"address", "address", MP_CELL_ADDRESS},
    [BYTES] = {"bytes", "size", MP_CELL_BYTES},
    [USE] = {"use", "use", MP_CELL_TEXT},
    [THREADS] = {"threads", NULL, MP_CELL_COUNT},
    [FIRST] = {"first_ns", NULL, MP_CELL_INSTANT},
    [LAST] = {"last_ns", NULL, MP_CELL_INSTANT},
    [MEMORY_NODE] = {"by_memory_node", "memory:samples", MP_CELL_TEXT},
    [BY_CPU_NODE] = {"by_cpu_node", "node:samples", MP_CELL_TEXT},
    [BY_THREAD] = {"by_thread", "tid:samples", MP_CELL_TEXT},
    [OBJECT] = {"object", "object", MP_CELL_SYMBOL},
};

static struct mp_cell votes_cell(const struct mp_listed_row *row, const GArray *votes,
                                 bool are_threads)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < votes->len; i++) {
        const struct mp_vote *vote = &g_array_index(votes, struct mp_vote, i);
        g_string_append_printf(
            text, "%s%d:%" PRIu64, i ? " " : "",
            are_threads ? ((const struct mp_thread *)vote->key)->tid : (int)vote->key, vote->count);
    }
    return votes->len ? mp_listing_text(row, "%s", text->str) : (struct mp_cell){0};
}

static void describe_page(const struct mp_listed_row *row)
{
    static const char *const uses[MP_PAGE_USES] = {
        [MP_PAGE_PRIVATE] = "private", [MP_PAGE_SHARED] = "shared"};
    const struct mp_page *page = row->item;
    struct mp_cell *cells = row->cells;
    mp_listing_set_load(row, &page->load);
    cells[PID] = mp_cell_number(page->process->pid);
    cells[ADDRESS] = mp_cell_number(page->address);
    cells[BYTES] = mp_cell_number(page->bytes);
    cells[USE] = mp_cell_text(uses[page->use]);
    cells[THREADS] = mp_cell_number(page->threads->len);
    cells[FIRST] = mp_cell_number(page->first_ns);
    cells[LAST] = mp_cell_number(page->last_ns);
    cells[MEMORY_NODE] = votes_cell(row, page->memory_nodes, false);
    cells[BY_CPU_NODE] = votes_cell(row, page->cpu_nodes, false);
    cells[BY_THREAD] = votes_cell(row, page->threads, true);
    cells[OBJECT] = mp_cell_text(page->site->name);
}

static char *sum_up(const struct mp_query *query, const uint64_t counts[MP_PAGE_USES],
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
    mp_left_out_append(note, query,
                       mp_left_out_unknown(query) +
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

static void list_pages(const struct mp_object_samples *sightings,
                       const struct mp_view_options *options, struct mp_sink *sink)
{
    bool by_range = options->unit == BY_RANGE;
    struct mp_pages found = mp_pages_find(sightings, by_range ? RANGES : 0, options->top);
    g_autoptr(GArray) pages = found.heaviest;
    if (by_range && sink->for_people)
        g_array_sort(pages, by_address);
    struct mp_column shown[COLUMNS];
    memcpy(shown, columns, sizeof shown);
    if (!by_range)
        shown[BYTES].title = NULL;
    if (sightings->topology.node_count == 1)
        shown[MEMORY_NODE].title = shown[BY_CPU_NODE].title = NULL;
    if (sightings->histories->len == 1)
        shown[OBJECT].title = NULL;
    g_autofree char *note = sum_up(sightings->query, found.by_use, by_range);
    mp_listing_render(&(struct mp_listing){shown, COLUMNS, pages, describe_page, .note = note,
                                           .omitted = found.omitted},
                      sightings->query, options, sink);
}

static const struct mp_column period_columns[] = {
    {"start_ns", "from", MP_CELL_INSTANT},     {"end_ns", NULL, MP_CELL_INSTANT},
    {"samples", "samples", MP_CELL_COUNT},     {"pages", "pages", MP_CELL_COUNT},
    {"new_pages", "new pages", MP_CELL_COUNT}, {"faults", "faults", MP_CELL_COUNT},
};

static void describe_period(const struct mp_listed_row *row)
{
    const struct mp_page_period *period = row->item;
    const struct mp_cell cells[G_N_ELEMENTS(period_columns)] = {
        mp_cell_number(period->start_ns),  mp_cell_number(period->end_ns),
        mp_cell_number(period->samples),   mp_cell_number(period->pages),
        mp_cell_number(period->new_pages), mp_cell_number_if(period->knows_faults, period->faults),
    };
    memcpy(row->cells, cells, sizeof cells);
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    const struct mp_object_samples *sightings = mp_object_samples_of(query, err);
    if (!sightings)
        return false;
    if (options->unit != BY_TIME) {
        list_pages(sightings, options, sink);
        return true;
    }
    g_autoptr(GArray) periods = mp_pages_over_time(sightings, PERIODS);
    mp_listing_render(
        &(struct mp_listing){period_columns, G_N_ELEMENTS(period_columns), periods, describe_period,
                             .note = "Pages are those that were sampled; faults are estimated "
                                     "from the sampled ones."},
        sightings->query, options, sink);
    return true;
}

const struct mp_view mp_pages_view = {
    .name = "pages",
    .summary = "private and shared pages; --by page, range or time",
    .render = render,
    .units = units,
};
