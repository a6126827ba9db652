/* view_allocations.c: what each site allocated, beside how much it was used. */
#include "report/analysis/left_out.h"
#include "report/view/ranking.h"

enum {
    LARGE_BYTES = 1 << 20,
    /* A site is hardly touched if its share of the accesses is this many times less than its share
     * of the memory, and that share of the accesses would have been at least so many samples. */
    IDLE_RATIO = 50,
    IDLE_EXPECTED_SAMPLES = 20,
    /* Nor may the time whose accesses are unseen be more than this fraction of that share. */
    UNSEEN_RATIO = 10,
};

enum {
    PEAK,
    CALLS,
    BYTES,
    LEAKED,
    SHARE,
    NAME,
    REMARK,
    SAMPLES,
    KIND,
    PEAK_BLOCKS,
    PEAK_EXACT,
    LEAKED_BLOCKS,
    IDLE,
    VIA,
    CALLERS,
    STACK,
    SHARED_FRAMES,
    COLUMNS
};

static const struct mp_column columns[COLUMNS] = {
    [PEAK] = {"peak_bytes", "peak", MP_CELL_BYTES},
    [CALLS] = {"calls", "calls", MP_CELL_COUNT},
    [BYTES] = {"bytes", "in all", MP_CELL_BYTES},
    [LEAKED] = {"live_bytes", "not freed", MP_CELL_BYTES},
    [SHARE] = {"percent", "share", MP_CELL_PERCENT},
    [NAME] = {"name", "site", MP_CELL_SYMBOL},
    [REMARK] = {NULL, "", MP_CELL_TEXT},
    [SAMPLES] = {"samples", NULL, MP_CELL_COUNT},
    [KIND] = {"kind", NULL, MP_CELL_TEXT},
    [PEAK_BLOCKS] = {"peak_blocks", NULL, MP_CELL_COUNT},
    [PEAK_EXACT] = {"peak_exact", NULL, MP_CELL_FLAG},
    [LEAKED_BLOCKS] = {"live_blocks", NULL, MP_CELL_COUNT},
    [IDLE] = {"hardly_touched", NULL, MP_CELL_FLAG},
    [VIA] = {"via", NULL, MP_CELL_TEXT},
    [CALLERS] = {"callers", NULL, MP_CELL_SYMBOLS},
    [STACK] = {"stack", NULL, MP_CELL_SYMBOLS},
    [SHARED_FRAMES] = {"shared_frames", NULL, MP_CELL_COUNT},
};

enum { BY_PEAK, BY_CALLS, BY_BYTES, BY_NOT_FREED, BY_SHARE, ORDERS };
static const char *const orders[ORDERS + 1] = {"peak", "calls", "bytes", "not-freed", "share"};

struct row {
    const struct mp_alloc_site *site;
    struct mp_allocations totals;
    struct mp_group_totals tally;
    const struct mp_object *busiest; /* the stack with the most calls */
    uint64_t busiest_calls, order;
};

struct ledger {
    const struct mp_query *query;
    GArray *rows;                 /* by site id, less one, until they are ranked */
    uint64_t peak_bytes, samples; /* of all sites */
};

static void add_part(const struct mp_object *object, const struct mp_process *process,
                     const struct mp_allocations *part, void *context)
{
    struct ledger *ledger = context;
    const struct mp_query *query = ledger->query;
    const struct mp_alloc_site *site = mp_sites_of_object(query->sites, object);
    if (!mp_selection_has_site(query->selection, site) ||
        !mp_selection_has_process(query->selection, process))
        return;
    struct row *row = &g_array_index(ledger->rows, struct row, site->id - 1);
    row->site = site;
    mp_allocations_add(&row->totals, part);
    ledger->peak_bytes += part->peak_bytes;
    if (!row->busiest || part->calls > row->busiest_calls) {
        row->busiest = object;
        row->busiest_calls = part->calls;
    }
}

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    group->key = mp_ranking_site_id(query, sample);
    return group->key != 0 && mp_access_has_address(&sample->access);
}

static bool add_samples(struct ledger *ledger, struct mp_query *query, struct mp_error *err)
{
    g_autoptr(GArray) tallies =
        mp_group_by(query, &(struct mp_grouping){MP_NEED(OBJECT), classify}, err);
    for (size_t i = 0; tallies && i < tallies->len; i++) {
        const struct mp_group_totals *tally = &g_array_index(tallies, struct mp_group_totals, i);
        g_array_index(ledger->rows, struct row, tally->key - 1).tally = *tally;
        ledger->samples += tally->samples;
    }
    return tallies != NULL;
}

static uint64_t order_of(const struct row *row, size_t order)
{
    switch (order) {
    case BY_CALLS:
        return row->totals.calls;
    case BY_BYTES:
        return row->totals.bytes;
    case BY_NOT_FREED:
        return row->totals.live_bytes;
    case BY_SHARE:
        return row->tally.latency_cycles ? row->tally.latency_cycles : row->tally.samples;
    default:
        return row->totals.peak_bytes;
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return (a->order < b->order) - (a->order > b->order);
}

static void rank(GArray *rows, size_t order)
{
    struct row *all = (void *)rows->data;
    size_t kept = 0;
    for (size_t i = 0; i < rows->len; i++) {
        all[i].order = order_of(&all[i], order);
        if (all[i].site)
            all[kept++] = all[i];
    }
    g_array_sort(g_array_set_size(rows, kept), largest_first);
}

/* In samples. No source sees what the kernel does with a buffer, as in a read. */
static double unseen_time(const struct mp_query *query)
{
    const struct mp_fact *user = mp_profile_fact(query->profile, "user_ns");
    const struct mp_fact *system = mp_profile_fact(query->profile, "system_ns");
    double kernel_ratio =
        user && system ? (double)system->number / (double)MAX(user->number, 1) : 0;
    return (double)(mp_left_out_unknown(query) + query->totals.unsampled) +
           kernel_ratio * (double)mp_query_whole(query);
}

/* With a filter, the samples that would show a use may merely have been left out. */
static struct mp_cell idle_cell(const struct ledger *ledger, const struct row *row)
{
    double expected = (double)ledger->samples * (double)row->totals.peak_bytes /
                      (double)MAX(ledger->peak_bytes, 1);
    bool idle = row->totals.peak_bytes >= LARGE_BYTES && expected >= IDLE_EXPECTED_SAMPLES &&
                (double)row->tally.samples * IDLE_RATIO <= expected;
    bool may_be_used_unseen = idle && unseen_time(ledger->query) * UNSEEN_RATIO > expected;
    return mp_cell_number_if(!ledger->query->selection && !may_be_used_unseen, idle);
}

/* The set of names that several of the first rows have. Names are interned. */
static GHashTable *find_namesakes(const GArray *rows, size_t count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GHashTable *namesakes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        char *name = (char *)g_array_index(rows, struct row, i).site->name;
        if (!g_hash_table_add(seen, name))
            g_hash_table_add(namesakes, name);
    }
    return namesakes;
}

static void spell_aside(GString *aside, const struct mp_alloc_site *site, bool with_callers)
{
    g_string_assign(aside, site->via ? site->via : "");
    if (site->file)
        g_string_append_printf(aside, "%smaps %s", aside->len ? ", " : "", site->file);
    for (size_t i = 0; with_callers && i < site->callers->len; i++)
        g_string_append_printf(aside, "%sfrom %s", aside->len ? ", " : "",
                               (const char *)site->callers->pdata[i]);
}

static void describe(const struct ledger *ledger, const struct row *row, struct mp_cell *cells)
{
    const struct mp_allocations *totals = &row->totals;
    bool exact = mp_allocations_peak_is_exact(totals);
    cells[PEAK] = mp_cell_number(totals->peak_bytes);
    cells[PEAK].upper_bound = !exact;
    cells[CALLS] = mp_cell_number(totals->calls);
    cells[BYTES] = mp_cell_number(totals->bytes);
    cells[LEAKED] = mp_cell_number(totals->live_bytes);
    cells[SHARE] = mp_cell_real_if(true, mp_group_percent(ledger->query, &row->tally));
    cells[NAME] = mp_cell_text(row->site->name);
    cells[SAMPLES] = mp_cell_number(row->tally.samples);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(row->site->kind));
    cells[PEAK_BLOCKS] = mp_cell_number(totals->peak_blocks);
    cells[PEAK_EXACT] = mp_cell_number(exact);
    cells[LEAKED_BLOCKS] = mp_cell_number(totals->live_blocks);
    cells[IDLE] = idle_cell(ledger, row);
    cells[REMARK] = mp_cell_text(cells[IDLE].known && cells[IDLE].number ? "hardly touched" : NULL);
    cells[VIA] = mp_cell_text(row->site->via);
    cells[CALLERS] = mp_cell_list(row->site->callers);
}

static const char *choose_note(const struct ledger *ledger)
{
    const struct mp_query *query = ledger->query;
    if (query->totals.selected == 0)
        return mp_ranking_why_no_samples(query);
    if (ledger->rows->len == 0)
        return query->selection ? "No allocation site passes the filters."
                                : "No allocations were recorded: that takes the preloaded library.";
    return query->selection ? "Sizes and calls follow --host, --pid, --comm and --object; the "
                              "other filters change only the shares."
                            : NULL;
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    g_autoptr(GArray) rows = g_array_new(false, true, sizeof(struct row));
    struct ledger ledger = {.query = query,
                            .rows = g_array_set_size(rows, mp_sites_count(query->sites))};
    if (!mp_profile_each_allocation(query->profile, add_part, &ledger, err) ||
        !add_samples(&ledger, query, err))
        return false;
    rank(rows, options->order);

    size_t shown = mp_view_limit(options, rows->len);
    struct mp_table table = {columns, COLUMNS, rows->len - shown, choose_note(&ledger)};
    g_autoptr(GString) aside = g_string_new(NULL);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GHashTable) namesakes = find_namesakes(rows, shown);
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        struct mp_cell cells[COLUMNS] = {[STACK] = mp_cell_list(stack)};
        describe(&ledger, row, cells);
        spell_aside(aside, row->site, g_hash_table_contains(namesakes, row->site->name));
        cells[NAME].aside = aside->len ? aside->str : NULL;
        cells[SHARED_FRAMES] =
            mp_cell_number(mp_sites_whole_stack(query->sites, row->busiest, stack));
        sink->row(sink, cells);
    }
    sink->end(sink);
    return true;
}

const struct mp_view mp_allocations_view = {
    .name = "allocations",
    .summary = "sites by peak size, calls and bytes never freed, beside their use",
    .render = render,
    .orders = orders,
};
