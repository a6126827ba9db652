#include "report/analysis/fault_time.h"

#include "report/analysis/allocator_time.h"
#include "report/query/topology.h"
#include "util/search.h"

#include <math.h>

enum {
    /* A fault in a burst costs at most this many times the calibrated one. */
    BURST_COST_FACTOR = 16,
    /* In a VM, a page that the host has to supply first can cost this many. */
    HOST_COST_FACTOR = 64,
    /* A sweep that is slow throughout has other work between its faults. */
    LEAST_QUICK_PERCENT = 10,
    LEAST_BURST_SAMPLES = 3,
    HUGE_PAGE_BYTES = 2 << 20,
    /* Clearing a huge page takes about as long as this many small faults. */
    HUGE_FAULT_FACTOR = 100,
};

struct sampled_fault {
    uint64_t time_ns, address;
    uint32_t site_id;      /* 0 for none */
    uint32_t user_samples; /* of its thread, since the fault before */
    bool is_selected;
};

struct gaps {
    uint64_t count;
    double ns;
};

struct site_faults {
    uint64_t samples, selected;
    struct gaps quick, slow; /* between its samples */
};

struct fault_scan {
    struct mp_query *query;
    GHashTable *by_thread; /* arrays of struct sampled_fault, in time order */
    struct mp_site_faults *sites;
    uint32_t *leads; /* by site id, in the vote on its stack */
};

static void note_selected(const struct fault_scan *scan, uint32_t site_id,
                          const struct mp_sample *sample)
{
    struct mp_site_faults *site = &scan->sites[site_id];
    if (scan->leads[site_id] == 0) {
        site->stack = sample->stack;
        site->process = sample->thread->process;
    }
    scan->leads[site_id] += site->stack == sample->stack ? 1 : -1;
    site->samples++;
}

/* The allocator touches a block before the program has it, as calloc does. */
static const struct mp_alloc_site *faulted_site(struct mp_query *query,
                                                const struct mp_sample *sample)
{
    const struct mp_alloc_site *site = mp_query_site(query, sample);
    const struct mp_alloc_site *allocated = site && site->kind == MP_MEMORY_ALLOCATOR
                                                ? mp_site_being_allocated(query, sample->stack)
                                                : NULL;
    return allocated ? allocated : site;
}

static bool add_fault(const struct mp_sample *sample, void *context)
{
    struct fault_scan *scan = context;
    const struct mp_selection *selection = scan->query->selection;
    const struct mp_alloc_site *site = faulted_site(scan->query, sample);
    GArray *faults = g_hash_table_lookup(scan->by_thread, sample->thread);
    if (!faults) {
        faults = mp_query_new_array(scan->query, sizeof(struct sampled_fault));
        g_hash_table_insert(scan->by_thread, (void *)sample->thread, faults);
    }
    struct sampled_fault fault = {sample->time_ns, sample->access.address, site ? site->id : 0, 0,
                                  !selection || mp_selection_accepts(selection, sample)};
    g_array_append_val(faults, fault);
    if (fault.is_selected)
        note_selected(scan, fault.site_id, sample);
    return true;
}

static bool add_user_sample(const struct mp_sample *sample, void *context)
{
    GArray *faults = g_hash_table_lookup(((struct fault_scan *)context)->by_thread, sample->thread);
    size_t next =
        faults ? MP_COUNT_UP_TO(faults, struct sampled_fault, time_ns, sample->time_ns) : 0;
    if (faults && next < faults->len)
        g_array_index(faults, struct sampled_fault, next).user_samples++;
    return true;
}

static void add_gap(struct gaps *gaps, double ns)
{
    gaps->count++;
    gaps->ns += ns;
}

static void count_thread(const GArray *faults, const struct mp_profile *profile, double sample_ns,
                         struct site_faults *sites)
{
    double period = (double)mp_profile_number(profile, "fault_period", 0);
    double interval_ns = 1e9 / (double)MAX(mp_profile_number(profile, "frequency_hz", 0), 1);
    const struct sampled_fault *last_slow = NULL; /* that ended a slow gap of a sweep */
    for (guint i = 0; i < faults->len; i++) {
        const struct sampled_fault *fault = &g_array_index(faults, struct sampled_fault, i);
        struct site_faults *site = &sites[fault->site_id];
        site->samples++;
        site->selected += fault->is_selected;
        if (i == 0 || fault[-1].site_id != fault->site_id)
            continue;
        double gap_ns = (double)(fault->time_ns - fault[-1].time_ns);
        double distance = fabs((double)fault->address - (double)fault[-1].address);
        double kernel_ns = gap_ns - fault->user_samples * interval_ns;
        bool is_huge = distance >= period * HUGE_PAGE_BYTES / 2 &&
                       fault->address % HUGE_PAGE_BYTES < MP_PAGE_BYTES;
        if (gap_ns <= sample_ns * BURST_COST_FACTOR * (is_huge ? HUGE_FAULT_FACTOR : 1)) {
            add_gap(&site->quick, kernel_ns);
        } else if (gap_ns <= sample_ns * HOST_COST_FACTOR && fault->user_samples == 0 &&
                   fabs(distance - period * MP_PAGE_BYTES) < MP_PAGE_BYTES) {
            /* The host's pages come in runs. A lone gap is a pause between two bursts. */
            if (last_slow == fault - 1)
                add_gap(&site->slow, kernel_ns);
            last_slow = fault;
        }
    }
}

static double cost_of_sample_ns(const struct site_faults *site, double sample_ns)
{
    if (site->quick.count < LEAST_BURST_SAMPLES)
        return sample_ns;
    double quick_ns = fmax(site->quick.ns / (double)site->quick.count, sample_ns / 2);
    if (100 * site->quick.count < LEAST_QUICK_PERCENT * site->samples)
        return quick_ns;
    return (quick_ns * (double)(site->samples - site->slow.count) + site->slow.ns) /
           (double)site->samples;
}

static void divide_time(struct mp_query *query, const struct site_faults *sites, double sample_ns,
                        struct mp_fault_time *result)
{
    double system_ns = (double)mp_profile_number(query->profile, "system_ns", 0), all_ns = 0;
    double cpu_ns = mp_profile_cpu_ns(query->profile);
    uint32_t count = mp_sites_count(query->sites), heaviest = 0;
    for (uint32_t id = 0; id <= count; id++) {
        const struct site_faults *site = &sites[id];
        double cost_ns = cost_of_sample_ns(site, sample_ns);
        all_ns += cost_ns * (double)site->samples;
        result->site_percents[id] = 100 * cost_ns * (double)site->selected / cpu_ns;
    }
    /* A burst also holds any time for which the thread was not running. */
    double scale = all_ns > system_ns ? system_ns / all_ns : 1;
    for (uint32_t id = 0; id <= count; id++) {
        result->percent += result->site_percents[id] *= scale;
        if (id && result->site_percents[id] > (heaviest ? result->site_percents[heaviest] : 0))
            heaviest = id;
    }
    result->heaviest = mp_sites_find(query->sites, heaviest);
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    const struct mp_profile *profile = query->profile;
    struct mp_fault_time *result = MP_QUERY_NEW0(query, struct mp_fault_time, 1);
    int64_t period = mp_profile_number(profile, "fault_period", 0);
    result->is_known =
        query->kind != MP_SAMPLES_FAULTS && period > 0 && mp_profile_cpu_ns(profile) > 0;
    if (!result->is_known)
        return result;
    const struct mp_topology *topology = mp_topology_of(query, err);
    uint32_t count = mp_sites_count(query->sites) + 1;
    g_autofree uint32_t *leads = g_new0(uint32_t, count);
    result->sites = MP_QUERY_NEW0(query, struct mp_site_faults, count);
    struct fault_scan scan = {query, mp_query_new_table(query), result->sites, leads};
    struct mp_scan faults = {
        .fields = MP_SITE_NEEDS | MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(ADDRESS) |
                  MP_NEED(STACK) | (query->selection ? mp_selection_fields(query->selection) : 0),
        .first_touch = true};
    struct mp_scan slices = {.fields = MP_NEED(TIME) | MP_NEED(THREAD)};
    if (!topology || !mp_scan_run(profile, &faults, add_fault, &scan, err))
        return NULL;
    if (query->kind == MP_SAMPLES_TIME && g_hash_table_size(scan.by_thread) > 0 &&
        !(query->selection ? mp_scan_run(profile, &slices, add_user_sample, &scan, err)
                           : mp_query_scan(query, slices.fields, add_user_sample, &scan, err)))
        return NULL;

    double sample_ns = topology->curve.fault_ns * (double)period;
    g_autofree struct site_faults *sites = g_new0(struct site_faults, count);
    GHashTableIter each;
    g_hash_table_iter_init(&each, scan.by_thread);
    for (void *thread_faults; g_hash_table_iter_next(&each, NULL, &thread_faults);)
        count_thread(thread_faults, profile, sample_ns, sites);
    for (uint32_t id = 0; id < count; id++)
        result->sites[id].count = result->sites[id].samples * period;
    result->site_percents = MP_QUERY_NEW0(query, double, count);
    divide_time(query, sites, sample_ns, result);
    query->totals.fault_percent = result->percent;
    query->totals.most_faulted = result->heaviest;
    return result;
}

const struct mp_fault_time *mp_fault_time_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}
