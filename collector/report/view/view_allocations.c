/* view_allocations.c: what each site allocated, beside how much it was used. */
#include "report/view/listing.h"

enum {
    LARGE_BYTES = 1 << 20,
    /* A site is hardly touched if its share of the accesses is this many times less than its share
     * of the memory, and that share of the accesses would have been at least so many samples. */
    IDLE_RATIO = 50,
    IDLE_EXPECTED_SAMPLES = 20,
    /* The time whose accesses are not seen must also be this many times less than that share. */
    UNSEEN_RATIO = 10,
};

#define COLUMN_LIST(COLUMN)                                                                        \
    COLUMN(PEAK, "peak_bytes", "peak", MP_CELL_BYTES)                                              \
    COLUMN(CALLS, "calls", "calls", MP_CELL_COUNT)                                                 \
    COLUMN(BYTES, "bytes", "in all", MP_CELL_BYTES)                                                \
    COLUMN(LEAKED, "live_bytes", "not freed", MP_CELL_BYTES)                                       \
    COLUMN(SHARE, "percent", "share", MP_CELL_PERCENT)                                             \
    COLUMN(NAME, "name", "site", MP_CELL_SYMBOL)                                                   \
    COLUMN(REMARK, NULL, "", MP_CELL_TEXT)                                                         \
    COLUMN(SAMPLES, "samples", NULL, MP_CELL_COUNT)                                                \
    COLUMN(KIND, "kind", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(PEAK_BLOCKS, "peak_blocks", NULL, MP_CELL_COUNT)                                        \
    COLUMN(PEAK_EXACT, "peak_exact", NULL, MP_CELL_FLAG)                                           \
    COLUMN(LEAKED_BLOCKS, "live_blocks", NULL, MP_CELL_COUNT)                                      \
    COLUMN(IDLE, "hardly_touched", NULL, MP_CELL_FLAG)                                             \
    COLUMN(VIA, "via", NULL, MP_CELL_TEXT)                                                         \
    COLUMN(CALLERS, "callers", NULL, MP_CELL_SYMBOLS)                                              \
    COLUMN(STACK, "stack", NULL, MP_CELL_SYMBOLS)                                                  \
    COLUMN(SHARED_FRAMES, "shared_frames", NULL, MP_CELL_COUNT)                                    \
    COLUMN(VARIABLE, "variable", NULL, MP_CELL_TEXT)                                               \
    COLUMN(TYPE, "type", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

enum { BY_PEAK, BY_CALLS, BY_BYTES, BY_NOT_FREED, BY_SHARE, ORDERS };
static const char *const orders[ORDERS + 1] = {"peak", "calls", "bytes", "not-freed", "share"};

struct allocation_item {
    const struct mp_alloc_site *site;
    struct mp_allocations totals;
    struct mp_group_totals sampled;
    const struct mp_object *busiest; /* the stack with the most calls */
    uint64_t busiest_calls, order;
};

struct allocation_list {
    const struct mp_query *query;
    GArray *items;                /* by site id, less one, until they are ranked */
    uint64_t peak_bytes, samples; /* of all sites */
};

static void add_part(const struct mp_object *object, const struct mp_process *process,
                     const struct mp_allocations *part, void *context)
{
    struct allocation_list *sites = context;
    const struct mp_query *query = sites->query;
    const struct mp_alloc_site *site = mp_sites_of_object(query->sites, object);
    if (!mp_selection_has_site(query->selection, site) ||
        !mp_selection_has_process(query->selection, process))
        return;
    struct allocation_item *item =
        &g_array_index(sites->items, struct allocation_item, site->id - 1);
    item->site = site;
    mp_allocations_add(&item->totals, part);
    sites->peak_bytes += part->peak_bytes;
    if (!item->busiest || part->calls > item->busiest_calls) {
        item->busiest = object;
        item->busiest_calls = part->calls;
    }
}

static bool add_samples(struct allocation_list *sites, struct mp_query *query, struct mp_error *err)
{
    g_autoptr(GArray) groups = mp_group_by_site(query, true, err);
    for (size_t i = 0; groups && i < groups->len; i++) {
        const struct mp_group_totals *sampled = &g_array_index(groups, struct mp_group_totals, i);
        g_array_index(sites->items, struct allocation_item, sampled->key - 1).sampled = *sampled;
        sites->samples += sampled->samples;
    }
    return groups != NULL;
}

static uint64_t order_of(const struct allocation_item *item, size_t order)
{
    const struct mp_group_totals *sampled = &item->sampled;
    const uint64_t values[ORDERS] = {
        [BY_PEAK] = item->totals.peak_bytes,
        [BY_CALLS] = item->totals.calls,
        [BY_BYTES] = item->totals.bytes,
        [BY_NOT_FREED] = item->totals.live_bytes,
        [BY_SHARE] = sampled->latency_cycles ? sampled->latency_cycles : sampled->samples,
    };
    return values[order];
}

static int largest_first(const void *left, const void *right)
{
    const struct allocation_item *a = left, *b = right;
    return MP_COMPARE(b->order, a->order);
}

static void rank(GArray *items, size_t order)
{
    struct allocation_item *all = (void *)items->data;
    size_t kept = 0;
    for (size_t i = 0; i < items->len; i++) {
        all[i].order = order_of(&all[i], order);
        if (all[i].site)
            all[kept++] = all[i];
    }
    g_array_sort(g_array_set_size(items, kept), largest_first);
}

/* In samples. No source sees what the kernel does with a buffer, as in a read. */
static double unseen_time(const struct mp_query *query)
{
    int64_t user_ns = mp_profile_number(query->profile, "user_ns", -1);
    int64_t system_ns = mp_profile_number(query->profile, "system_ns", 0);
    double kernel_ratio = user_ns >= 0 ? (double)system_ns / (double)MAX(user_ns, 1) : 0;
    return (double)(mp_query_unknown_samples(query) + query->totals.unsampled) +
           kernel_ratio * (double)mp_query_whole(query);
}

/* With a filter, the samples that would show a use may merely have been left out. */
static struct mp_cell idle_cell(const struct allocation_list *sites,
                                const struct allocation_item *item)
{
    double expected = (double)sites->samples * (double)item->totals.peak_bytes /
                      (double)MAX(sites->peak_bytes, 1);
    bool idle = item->totals.peak_bytes >= LARGE_BYTES && expected >= IDLE_EXPECTED_SAMPLES &&
                (double)item->sampled.samples * IDLE_RATIO <= expected;
    bool may_be_used_unseen = idle && unseen_time(sites->query) * UNSEEN_RATIO > expected;
    return mp_cell_number_if(!sites->query->selection && !may_be_used_unseen, idle);
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct allocation_list *sites = row->context;
    const struct allocation_item *item = row->item;
    const struct mp_allocations *totals = &item->totals;
    bool exact = mp_allocations_peak_is_exact(totals);
    cells[PEAK] = mp_cell_number(totals->peak_bytes);
    cells[PEAK].upper_bound = !exact;
    cells[CALLS] = mp_cell_number(totals->calls);
    cells[BYTES] = mp_cell_number(totals->bytes);
    cells[LEAKED] = mp_cell_number(totals->live_bytes);
    cells[SHARE] = mp_cell_real_if(true, mp_group_percent(sites->query, &item->sampled));
    cells[NAME] = mp_site_cell(item->site);
    cells[SAMPLES] = mp_cell_number(item->sampled.samples);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(item->site->kind));
    cells[PEAK_BLOCKS] = mp_cell_number(totals->peak_blocks);
    cells[PEAK_EXACT] = mp_cell_number(exact);
    cells[LEAKED_BLOCKS] = mp_cell_number(totals->live_blocks);
    cells[IDLE] = idle_cell(sites, item);
    cells[REMARK] = mp_cell_text(cells[IDLE].known && cells[IDLE].number ? "hardly touched" : NULL);
    cells[VIA] = mp_cell_text(item->site->via);
    cells[CALLERS] = mp_cell_list(item->site->callers);
    cells[VARIABLE] = mp_cell_text(item->site->variable);
    cells[TYPE] = mp_cell_text(item->site->type);
    GPtrArray *stack = mp_row_list(row);
    cells[STACK] = mp_cell_list(stack);
    cells[SHARED_FRAMES] =
        mp_cell_number(mp_sites_whole_stack(row->query->sites, item->busiest, stack));
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    g_autoptr(GArray) items = g_array_new(false, true, sizeof(struct allocation_item));
    struct allocation_list sites = {query,
                                    .items = g_array_set_size(items, mp_sites_count(query->sites))};
    if (!mp_profile_each_allocation(query->profile, add_part, &sites, request->err) ||
        !add_samples(&sites, query, request->err))
        return false;
    rank(items, request->options->order);
    struct mp_listing listing = {
        columns, COLUMNS,
        items,   describe,
        &sites,  .if_empty = "No allocations were recorded: that takes the preloaded library."};
    if (query->selection) {
        listing.if_empty = "No allocation site passes the filters.";
        listing.note = "Sizes and calls follow --host, --pid, --comm and --object; the other "
                       "filters change only the shares.";
    }
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_allocations_view = {
    .name = "allocations",
    .summary = "sites by peak size, calls and bytes never freed, beside their use",
    .render = render,
    .orders = orders,
};
