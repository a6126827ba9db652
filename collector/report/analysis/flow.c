#include "report/analysis/flow.h"

#include "report/analysis/top_n.h"
#include "report/query/annotations.h"
#include "report/query/site_index.h"
#include "util/clock.h"

enum { FIRST_GAP_MS = 50, MOST_LIFETIME_SITES = 3 };

static guint hash_episode(const void *key)
{
    const struct mp_episode *episode = key;
    return g_direct_hash(episode->thread) + g_direct_hash(episode->function) * 31 + episode->event;
}

static gboolean is_same_activity(const void *left, const void *right)
{
    const struct mp_episode *a = left, *b = right;
    return a->event == b->event && a->thread == b->thread && a->function == b->function &&
           a->cpu_node == b->cpu_node;
}

struct flow_tracer {
    const struct mp_query *query;
    const struct mp_annotations *annotations;
    const struct mp_site_index *index;
    uint32_t fields;
    /* These two are loaded only for lifetimes. */
    const struct mp_site_index *first_touches;
    GArray *blocks;

    struct mp_flow *flow;
    struct mp_top_n earliest;
    GHashTable *open; /* one site's latest episode of each activity */
    uint64_t activities;
    uint64_t
        pauses[65]; /* that end an episode, by how many doublings of the gap would bridge them */
};

/* Returns the episode that this event extends or begins. Each activity must come in time order. */
static struct mp_episode *extend(struct flow_tracer *tracer, struct mp_episode event)
{
    event.end_ns = event.start_ns;
    struct mp_episode *last = g_hash_table_lookup(tracer->open, &event);
    if (!last) {
        last = g_memdup2(&event, sizeof event);
        g_hash_table_add(tracer->open, last);
        tracer->activities++;
    } else if (event.start_ns - last->end_ns > tracer->flow->gap_ns) {
        tracer->pauses[g_bit_storage((event.start_ns - last->end_ns - 1) / tracer->flow->gap_ns)]++;
        mp_top_n_offer(&tracer->earliest, last);
        *last = event;
    }
    last->end_ns = event.start_ns;
    return last;
}

static gboolean close_episode(void *episode, void *same G_GNUC_UNUSED, void *earliest)
{
    mp_top_n_offer(earliest, episode);
    return true;
}

static void trace_samples(struct flow_tracer *tracer, const struct mp_site_samples *samples,
                          enum mp_flow_event event)
{
    const struct mp_query *query = tracer->query;
    for (guint i = 0; i < samples->numbers->len; i++) {
        struct mp_sample sample = mp_site_sample(samples, i, tracer->fields);
        if (mp_annotations_writes(tracer->annotations, &sample))
            sample.access.direction |= MP_DIRECTION_STORE;
        struct mp_episode own = {.event = event,
                                 .start_ns = sample.time_ns,
                                 .site = samples->site,
                                 .thread = sample.thread,
                                 .function = mp_sites_accessor(query->sites, sample.stack),
                                 .cpu_node = mp_sample_cpu_node(query->profile, &sample)};
        mp_numa_weight_add_sample(&extend(tracer, own)->weight, query, &sample);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct mp_episode *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return MP_COMPARE(a->start_ns, b->start_ns);
    if (a->event != b->event)
        return MP_COMPARE(a->event, b->event);
    return a->site != b->site
               ? MP_COMPARE(a->site->id, b->site->id)
               : MP_COMPARE(a->thread ? a->thread->id : 0, b->thread ? b->thread->id : 0);
}

static void trace_lifetimes(struct flow_tracer *tracer, const struct mp_site_samples *samples)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct mp_episode));
    for (guint i = 0; i < samples->numbers->len; i++) {
        struct mp_sample sample = mp_site_sample(samples, i, MP_NEED(BLOCK));
        const struct mp_block *block = mp_sample_block(tracer->blocks, &sample);
        if (!block || !g_hash_table_add(seen, (void *)block))
            continue;
        struct mp_episode allocation = {.event = MP_FLOW_ALLOCATE,
                                        .start_ns = block->start_ns,
                                        .site = samples->site,
                                        .thread = block->thread,
                                        .cpu_node = MP_NO_NODE};
        struct mp_episode release = {.event = MP_FLOW_RELEASE,
                                     .start_ns = block->end_ns,
                                     .site = samples->site,
                                     .cpu_node = MP_NO_NODE};
        g_array_append_vals(events, &allocation, allocation.start_ns != 0);
        g_array_append_vals(events, &release, release.start_ns != 0);
    }
    g_array_sort(events, by_start);
    for (guint i = 0; i < events->len; i++)
        extend(tracer, g_array_index(events, struct mp_episode, i))->blocks++;
}

static void trace(struct flow_tracer *tracer, uint64_t most_episodes)
{
    struct mp_flow *flow = tracer->flow;
    bool has_faults_only = tracer->query->kind == MP_SAMPLES_FAULTS;
    tracer->earliest = (struct mp_top_n){
        .items = g_array_set_size(flow->episodes, 0), .limit = most_episodes, .compare = by_start};
    for (guint i = 0; i < flow->site_count; i++) {
        const struct mp_site_samples *samples = tracer->index->sampled->pdata[i];
        trace_samples(tracer, samples, has_faults_only ? MP_FLOW_FIRST_TOUCH : MP_FLOW_ACCESS);
        if (flow->has_lifetimes)
            trace_lifetimes(tracer, samples);
        if (flow->has_lifetimes && !has_faults_only)
            trace_samples(tracer, &tracer->first_touches->by_id[samples->site->id],
                          MP_FLOW_FIRST_TOUCH);
        g_hash_table_foreach_remove(tracer->open, close_episode, &tracer->earliest);
    }
    flow->omitted = mp_top_n_close(&tracer->earliest);
}

bool mp_flow_find(struct mp_query *query, uint64_t most_episodes, struct mp_flow *flow,
                  struct mp_error *err)
{
    uint32_t fields = MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(STACK) | MP_NEED(DIRECTION) |
                      mp_query_available(query, MP_NUMA_WEIGHT_NEEDS);
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(hash_episode, is_same_activity, g_free, NULL);
    struct flow_tracer tracer = {query, .fields = fields, .flow = flow, .open = open};
    if (!(tracer.annotations = mp_annotations_of(query, err)) ||
        !(tracer.index = mp_site_index_of(query, fields | MP_NEED(BLOCK), err)))
        return false;
    *flow = (struct mp_flow){.gap_ns = MP_MILLISECONDS(FIRST_GAP_MS),
                             .has_lifetimes = tracer.index->sampled->len <= MOST_LIFETIME_SITES,
                             .site_count = tracer.index->sampled->len};
    if (flow->has_lifetimes &&
        (!(tracer.blocks = mp_query_blocks(query, err)) ||
         !(tracer.first_touches = mp_site_index_of_first_touches(query, err))))
        return false;
    flow->episodes = g_array_new(false, false, sizeof(struct mp_episode));
    trace(&tracer, most_episodes);
    if (flow->omitted == 0 || most_episodes < tracer.activities)
        return true;
    for (size_t doublings = 1; flow->omitted > 0 && flow->gap_ns <= UINT64_MAX / 2; doublings++) {
        flow->gap_ns *= 2;
        flow->omitted -= MIN(flow->omitted, tracer.pauses[doublings]);
    }
    trace(&tracer, most_episodes);
    return true;
}
