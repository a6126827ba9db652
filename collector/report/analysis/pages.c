#include "report/analysis/pages.h"

#include "report/analysis/key_counts.h"
#include "report/analysis/top_n.h"
#include "report/analysis/usage.h"
#include "report/query/site_index.h"
#include "util/radix_sort.h"

/* If two threads used a page equally, this many samples would all be of one once in 16 times. */
enum { LEAST_PRIVATE_SAMPLES = 5 };
enum { PAGE_NUMBER_BITS = 44 }; /* enough for user space with five levels of page tables */

#define PAGE_KEY_NEEDS (MP_NEED(THREAD) | MP_NEED(ADDRESS) | MP_NEED(RESOLUTION))
#define DETAIL_NEEDS (PAGE_KEY_NEEDS | MP_NEED(TIME) | MP_NEED(CPU) | MP_NEED(PAGE_NODE))

uint64_t mp_page_key(const struct mp_sample *sample)
{
    uint64_t page = sample->access.address / MP_PAGE_BYTES % (UINT64_C(1) << PAGE_NUMBER_BITS);
    return (uint64_t)sample->thread->process->id << PAGE_NUMBER_BITS | page;
}

guint mp_page_key_hash(const void *key)
{
    return GPOINTER_TO_SIZE(key) + (GPOINTER_TO_SIZE(key) >> PAGE_NUMBER_BITS) * 1000003;
}

/* Neighbouring pages of one site, in one process. */
struct page_run {
    struct mp_weight weight;
    const struct mp_alloc_site *site;
    uint64_t bytes;
    const struct mp_keyed *places; /* the page key and the number of each of its samples */
    bool is_shared;
    bool may_be_shared; /* with another process */
};

/* Returns how many places it has filled. */
static size_t sort_by_page(const struct mp_site_samples *samples, struct mp_keyed *places,
                           struct mp_process_overlap *overlap)
{
    size_t count = 0;
    struct mp_site_cursor cursor = {samples, .fields = PAGE_KEY_NEEDS | MP_NEED(REGION)};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        mp_process_overlap_note(overlap, samples->site, sample);
        if (mp_sample_knows_page(sample))
            places[count++] = (struct mp_keyed){mp_page_key(sample), sample->number};
    }
    mp_sort_keyed(places, count);
    return count;
}

static bool begins_run(const struct mp_keyed *places, size_t index, unsigned run_bits)
{
    return index == 0 || (places[index - 1].key ^ places[index].key) >> run_bits;
}

static unsigned most_runs_in_a_process(const struct mp_keyed *places, size_t count,
                                       unsigned run_bits)
{
    unsigned most = 0, runs = 0;
    for (size_t i = 0; i < count; i++) {
        runs = begins_run(places, i, PAGE_NUMBER_BITS) ? 1 : runs + begins_run(places, i, run_bits);
        most = MAX(most, runs);
    }
    return most;
}

static enum mp_page_use use_of(const struct page_run *run)
{
    if (run->is_shared)
        return MP_PAGE_SHARED;
    return run->weight.samples >= LEAST_PRIVATE_SAMPLES && !run->may_be_shared ? MP_PAGE_PRIVATE
                                                                               : MP_PAGE_UNCLEAR;
}

struct page_finder {
    const struct mp_query *query;
    unsigned most_runs;
    struct mp_top_n heaviest;
    struct mp_pages *pages;
};

/* Returns how many places it has used. */
static size_t find_runs(struct page_finder *finder, const struct mp_site_samples *samples,
                        struct mp_keyed *places)
{
    uint32_t fields = mp_query_available(finder->query, MP_NEED(THREAD) | MP_NEED(LATENCY));
    struct mp_process_overlap overlap = {0};
    size_t count = sort_by_page(samples, places, &overlap);
    unsigned run_bits = 0;
    while (finder->most_runs && most_runs_in_a_process(places, count, run_bits) > finder->most_runs)
        run_bits++;
    for (size_t i = 0; i < count;) {
        struct page_run run = {.site = samples->site,
                               .bytes = (uint64_t)MP_PAGE_BYTES << run_bits,
                               .places = &places[i],
                               .may_be_shared = overlap.found};
        const struct mp_thread *thread = NULL;
        do {
            struct mp_sample sample = mp_query_sample(finder->query, places[i].index, fields);
            mp_weight_add_sample(&run.weight, &sample);
            run.is_shared |= thread && thread != sample.thread;
            thread = sample.thread;
        } while (++i < count && !begins_run(places, i, run_bits));
        finder->pages->by_use[use_of(&run)]++;
        mp_top_n_offer(&finder->heaviest, &run);
    }
    return count;
}

static struct mp_page describe(const struct mp_query *query, const struct page_run *run)
{
    struct mp_sample first = mp_query_sample(query, run->places->index, PAGE_KEY_NEEDS);
    struct mp_page page = {.weight = run->weight,
                           .site = run->site,
                           .process = first.thread->process,
                           .address = first.access.address - first.access.address % run->bytes,
                           .bytes = run->bytes,
                           .first_ns = UINT64_MAX,
                           .use = use_of(run),
                           .threads = mp_key_counts_new(),
                           .cpu_nodes = mp_key_counts_new(),
                           .memory_nodes = mp_key_counts_new()};
    for (size_t i = 0; i < run->weight.samples; i++) {
        struct mp_sample sample = mp_query_sample(query, run->places[i].index, DETAIL_NEEDS);
        page.first_ns = MIN(page.first_ns, sample.time_ns);
        page.last_ns = MAX(page.last_ns, sample.time_ns);
        mp_key_counts_add(page.threads, (uintptr_t)sample.thread);
        mp_key_counts_add_node(page.cpu_nodes, mp_sample_cpu_node(query->profile, &sample));
        mp_key_counts_add_node(page.memory_nodes, sample.page_node);
    }
    return page;
}

static void clear_page(void *data)
{
    struct mp_page *page = data;
    g_array_unref(page->threads);
    g_array_unref(page->cpu_nodes);
    g_array_unref(page->memory_nodes);
}

bool mp_pages_find(struct mp_query *query, unsigned most_runs, uint64_t most_pages,
                   struct mp_pages *pages, struct mp_error *err)
{
    uint32_t fields = mp_query_available(query, DETAIL_NEEDS | MP_NEED(REGION) | MP_NEED(LATENCY));
    const struct mp_site_index *index = mp_site_index_of(query, fields, err);
    if (!index)
        return false;
    *pages = (struct mp_pages){.heaviest = g_array_new(false, false, sizeof(struct mp_page)),
                               .site_count = index->sampled->len};
    g_array_set_clear_func(pages->heaviest, clear_page);
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct page_run));
    g_autofree struct mp_keyed *places =
        g_new(struct mp_keyed, mp_sample_store_count(query->store));
    struct page_finder finder = {query,
                                 most_runs,
                                 {.items = runs, .limit = most_pages, .compare = mp_weight_compare},
                                 pages};
    for (size_t i = 0, used = 0; i < index->sampled->len; i++)
        used += find_runs(&finder, index->sampled->pdata[i], places + used);
    pages->omitted = mp_top_n_close(&finder.heaviest);
    for (guint i = 0; i < runs->len; i++) {
        struct mp_page page = describe(query, &g_array_index(runs, struct page_run, i));
        g_array_append_val(pages->heaviest, page);
    }
    return true;
}

struct period_counter {
    const struct mp_query *query;
    uint64_t start_ns, end_ns, length_ns;
    GArray *periods;
    GHashTable *latest; /* by page key, the period of its last sample */
};

static void widen(struct period_counter *counter, const struct mp_site_samples *samples)
{
    struct mp_site_cursor cursor = {samples, .fields = MP_NEED(TIME)};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        counter->start_ns = MIN(counter->start_ns, sample->time_ns);
        counter->end_ns = MAX(counter->end_ns, sample->time_ns);
    }
}

static struct mp_page_period *period_of(const struct period_counter *counter, uint64_t time_ns)
{
    uint64_t index = (time_ns - counter->start_ns) / MAX(counter->length_ns, 1);
    return &g_array_index(counter->periods, struct mp_page_period,
                          MIN(index, counter->periods->len - 1));
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct period_counter *counter = context;
    if (!mp_query_site(counter->query, sample) || !mp_sample_knows_page(sample))
        return true;
    void *key = GSIZE_TO_POINTER(mp_page_key(sample));
    struct mp_page_period *period = period_of(counter, sample->time_ns);
    period->samples++;
    if (g_hash_table_lookup(counter->latest, key) != period) {
        period->pages++;
        period->new_pages += g_hash_table_insert(counter->latest, key, period);
    }
    return true;
}

GArray *mp_pages_over_time(struct mp_query *query, unsigned count, struct mp_error *err)
{
    uint32_t fields = PAGE_KEY_NEEDS | MP_NEED(OBJECT) | MP_NEED(TIME);
    const struct mp_site_index *index = mp_site_index_of(query, fields, err);
    const struct mp_site_index *faults = index ? mp_site_index_of_first_touches(query, err) : NULL;
    if (!faults)
        return NULL;
    g_autoptr(GArray) periods = g_array_new(false, false, sizeof(struct mp_page_period));
    g_autoptr(GHashTable) latest = g_hash_table_new(mp_page_key_hash, NULL);
    struct period_counter counter = {query, UINT64_MAX, .periods = periods, .latest = latest};
    for (guint i = 0; i < index->sampled->len; i++) {
        const struct mp_site_samples *samples = index->sampled->pdata[i];
        widen(&counter, samples);
        widen(&counter, &faults->by_id[samples->site->id]);
    }
    counter.length_ns = (counter.end_ns - counter.start_ns) / count + 1;
    uint64_t fault_period = mp_first_touch_period(query);
    for (uint64_t i = 0; i < count && index->sampled->len; i++) {
        struct mp_page_period period = {.start_ns = counter.start_ns + i * counter.length_ns,
                                        .end_ns = counter.start_ns + (i + 1) * counter.length_ns,
                                        .knows_faults = fault_period > 0};
        g_array_append_val(periods, period);
    }
    for (guint i = 0; i < index->sampled->len; i++) {
        const struct mp_site_samples *samples = index->sampled->pdata[i];
        struct mp_site_cursor cursor = {&faults->by_id[samples->site->id], .fields = MP_NEED(TIME)};
        for (const struct mp_sample *fault; (fault = mp_site_cursor_next(&cursor));)
            period_of(&counter, fault->time_ns)->faults += fault_period;
    }
    return mp_query_scan(query, fields, count_sample, &counter, err) ? g_steal_pointer(&periods)
                                                                     : NULL;
}
