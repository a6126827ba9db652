#include "report/analysis/pages.h"

#include "report/analysis/key_counts.h"
#include "report/analysis/top_n.h"
#include "report/analysis/usage.h"
#include "util/radix_sort.h"

/* Were two threads to use a page equally, one would get this many in a row once in 16 times. */
enum { LEAST_PRIVATE_SAMPLES = 5 };
enum { PAGE_NUMBER_BITS = 44 }; /* enough for user space with five levels of page tables */

/* Some of a site's sightings, by process and address. */
struct run {
    struct mp_sample_sum load;
    const struct mp_site_samples *history;
    uint64_t bytes;
    const struct mp_keyed *places; /* as many as there are samples */
    bool is_shared;
    bool may_be_shared; /* with another process */
};

static const struct mp_object_sample *sighting_at(const struct mp_site_samples *history,
                                                  const struct mp_keyed *place)
{
    return history->sightings->pdata[place->index];
}

/* A key is the page's number, below its process. */
static size_t sort_by_place(const struct mp_site_samples *history, struct mp_keyed *places)
{
    size_t count = 0;
    for (guint i = 0; i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        uint64_t page = sighting->address / MP_PAGE_BYTES % (UINT64_C(1) << PAGE_NUMBER_BITS);
        if (sighting->knows_page)
            places[count++] = (struct mp_keyed){
                (uint64_t)sighting->thread->process->id << PAGE_NUMBER_BITS | page, i};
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

static enum mp_page_use use_of(const struct run *run)
{
    if (run->is_shared)
        return MP_PAGE_SHARED;
    return run->load.samples >= LEAST_PRIVATE_SAMPLES && !run->may_be_shared ? MP_PAGE_PRIVATE
                                                                             : MP_PAGE_UNCLEAR;
}

struct search {
    const struct mp_object_samples *sightings;
    unsigned most_runs;
    struct mp_top_n heaviest;
    struct mp_pages pages;
};

/* Returns how many places it has used. */
static size_t find_runs(struct search *search, const struct mp_site_samples *history,
                        struct mp_keyed *places)
{
    size_t count = sort_by_place(history, places);
    bool crosses_processes = mp_usage_crosses_processes(search->sightings, history);
    unsigned run_bits = 0;
    while (search->most_runs && most_runs_in_a_process(places, count, run_bits) > search->most_runs)
        run_bits++;
    for (size_t i = 0; i < count;) {
        struct run run = {.history = history,
                          .bytes = (uint64_t)MP_PAGE_BYTES << run_bits,
                          .places = &places[i],
                          .may_be_shared = crosses_processes};
        do {
            const struct mp_object_sample *sighting = sighting_at(history, &places[i]);
            mp_sample_sum_add(&run.load, search->sightings, sighting);
            run.is_shared |= sighting->thread != sighting_at(history, run.places)->thread;
        } while (++i < count && !begins_run(places, i, run_bits));
        search->pages.by_use[use_of(&run)]++;
        mp_top_n_offer(&search->heaviest, &run);
    }
    return count;
}

static struct mp_page describe(const struct run *run)
{
    const struct mp_object_sample *first = sighting_at(run->history, run->places);
    struct mp_page page = {.load = run->load,
                           .site = run->history->site,
                           .process = first->thread->process,
                           .address = first->address - first->address % run->bytes,
                           .bytes = run->bytes,
                           .first_ns = UINT64_MAX,
                           .use = use_of(run),
                           .threads = mp_votes_new(),
                           .cpu_nodes = mp_votes_new(),
                           .memory_nodes = mp_votes_new()};
    for (size_t i = 0; i < run->load.samples; i++) {
        const struct mp_object_sample *sighting = sighting_at(run->history, &run->places[i]);
        page.first_ns = MIN(page.first_ns, sighting->time_ns);
        page.last_ns = MAX(page.last_ns, sighting->time_ns);
        mp_votes_add(page.threads, (uintptr_t)sighting->thread);
        if (sighting->cpu_node != MP_NO_NODE)
            mp_votes_add(page.cpu_nodes, sighting->cpu_node);
        if (sighting->page_node != MP_NO_NODE)
            mp_votes_add(page.memory_nodes, sighting->page_node);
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

struct mp_pages mp_pages_find(const struct mp_object_samples *sightings, unsigned most_runs,
                              uint64_t most_pages)
{
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct run));
    g_autofree struct mp_keyed *places = g_new(struct mp_keyed, sightings->all->len);
    struct search search = {
        .sightings = sightings,
        .most_runs = most_runs,
        .heaviest = {.items = runs, .limit = most_pages, .compare = mp_sample_sum_heaviest_first},
        .pages.heaviest = g_array_new(false, false, sizeof(struct mp_page)),
    };
    for (size_t i = 0, used = 0; i < sightings->histories->len; i++)
        used += find_runs(&search, sightings->histories->pdata[i], places + used);
    search.pages.omitted = mp_top_n_close(&search.heaviest);
    g_array_set_clear_func(search.pages.heaviest, clear_page);
    for (guint i = 0; i < runs->len; i++) {
        struct mp_page page = describe(&g_array_index(runs, struct run, i));
        g_array_append_val(search.pages.heaviest, page);
    }
    return search.pages;
}

static void widen(struct mp_page_period *span, const GPtrArray *sightings)
{
    for (guint i = 0; i < sightings->len; i++) {
        const struct mp_object_sample *sighting = sightings->pdata[i];
        span->start_ns = MIN(span->start_ns, sighting->time_ns);
        span->end_ns = MAX(span->end_ns, sighting->time_ns);
    }
}

static GArray *make_periods(const struct mp_object_samples *sightings, unsigned count)
{
    struct mp_page_period span = {.start_ns = UINT64_MAX};
    for (guint i = 0; i < sightings->histories->len; i++) {
        const struct mp_site_samples *history = sightings->histories->pdata[i];
        widen(&span, history->sightings);
        widen(&span, history->first_touches);
    }
    GArray *periods = g_array_new(false, false, sizeof span);
    uint64_t length_ns = (span.end_ns - span.start_ns) / count + 1;
    for (uint64_t i = 0; i < count && sightings->histories->len; i++) {
        struct mp_page_period period = {.start_ns = span.start_ns + i * length_ns,
                                        .end_ns = span.start_ns + (i + 1) * length_ns,
                                        .knows_faults = sightings->fault_period > 0};
        g_array_append_val(periods, period);
    }
    return periods;
}

static struct mp_page_period *period_of(GArray *periods, const struct mp_object_sample *sighting)
{
    struct mp_page_period *first = &g_array_index(periods, struct mp_page_period, 0);
    uint64_t index =
        (sighting->time_ns - first->start_ns) / MAX(first->end_ns - first->start_ns, 1);
    return first + MIN(index, periods->len - 1);
}

GArray *mp_pages_over_time(const struct mp_object_samples *sightings, unsigned count)
{
    GArray *periods = make_periods(sightings, count);
    g_autoptr(GHashTable) latest =
        g_hash_table_new(mp_object_sample_hash_page, mp_object_sample_is_on_same_page);
    for (guint i = 0; i < sightings->all->len; i++) {
        struct mp_object_sample *sighting =
            &g_array_index(sightings->all, struct mp_object_sample, i);
        if (!sighting->knows_page)
            continue;
        struct mp_page_period *period = period_of(periods, sighting);
        const struct mp_page_period *earlier = g_hash_table_lookup(latest, sighting);
        period->samples++;
        period->pages += earlier != period;
        period->new_pages += !earlier;
        g_hash_table_insert(latest, sighting, period);
    }
    for (guint i = 0; i < sightings->histories->len; i++) {
        const GPtrArray *faults =
            ((const struct mp_site_samples *)sightings->histories->pdata[i])->first_touches;
        for (guint k = 0; k < faults->len; k++)
            period_of(periods, faults->pdata[k])->faults += sightings->fault_period;
    }
    return periods;
}
