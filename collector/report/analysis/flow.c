#include "report/analysis/flow.h"

#include "report/analysis/top_n.h"
#include "report/query/annotations.h"
#include "report/query/site_index.h"
#include "util/clock.h"

enum { FIRST_GAP_MS = 50, MOST_LIFETIME_SITES = 3 };

static guint hash_episode(const void *key)
{
    const struct mp_episode *episode = key;
    return g_direct_hash(episode->thread) + g_direct_hash(episode->function) * 31 +
           episode->site->id * 4 + episode->event;
}

static gboolean is_same_activity(const void *left, const void *right)
{
    const struct mp_episode *a = left, *b = right;
    return a->event == b->event && a->thread == b->thread && a->function == b->function &&
           a->cpu_node == b->cpu_node && a->site == b->site;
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

struct flow_tracer {
    const struct mp_query *query;
    const struct mp_annotations *annotations;
    uint32_t fields;
    GArray *blocks; /* NULL without lifetimes */
    uint64_t gap_ns, most_episodes, activities;
    GHashTable *open; /* the latest episode of each activity */
    /* It has no limit as long as a longer gap could still make the episodes fit. */
    struct mp_top_n closed;
};

/* Returns the episode that this one extends or begins, to which the caller adds the amounts. Each
 * activity must come in time order. */
static struct mp_episode *extend(struct flow_tracer *tracer, const struct mp_episode *next)
{
    struct mp_episode *last = g_hash_table_lookup(tracer->open, next);
    if (last && next->start_ns - last->end_ns <= tracer->gap_ns) {
        last->end_ns = next->end_ns;
        return last;
    }
    if (last) {
        mp_top_n_offer(&tracer->closed, last);
    } else {
        last = g_memdup2(next, sizeof *next);
        g_hash_table_add(tracer->open, last);
        if (++tracer->activities > tracer->most_episodes)
            tracer->closed.limit = tracer->most_episodes;
    }
    *last = *next;
    last->weight = (struct mp_numa_weight){0};
    last->blocks = 0;
    return last;
}

static void join(struct flow_tracer *tracer, const GArray *episodes)
{
    for (guint i = 0; i < episodes->len; i++) {
        const struct mp_episode *next = &g_array_index(episodes, struct mp_episode, i);
        struct mp_episode *episode = extend(tracer, next);
        mp_numa_weight_add(&episode->weight, &next->weight);
        episode->blocks += next->blocks;
    }
}

static gboolean close_episode(void *episode, void *same G_GNUC_UNUSED, void *closed)
{
    mp_top_n_offer(closed, episode);
    return true;
}

static void add_block_event(GArray *events, const struct mp_alloc_site *site,
                            enum mp_flow_event event, uint64_t time_ns,
                            const struct mp_thread *thread)
{
    struct mp_episode episode = {.event = event,
                                 .start_ns = time_ns,
                                 .end_ns = time_ns,
                                 .site = site,
                                 .thread = thread,
                                 .cpu_node = MP_NO_NODE,
                                 .blocks = 1};
    g_array_append_vals(events, &episode, time_ns != 0);
}

/* With lifetimes, it also traces the allocation and release of each sampled block. */
static void trace_samples(struct flow_tracer *tracer, const struct mp_site_samples *samples,
                          enum mp_flow_event event)
{
    const struct mp_query *query = tracer->query;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) block_events = g_array_new(false, false, sizeof(struct mp_episode));
    struct mp_site_cursor cursor = {samples, .fields = tracer->fields};
    for (struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        if (mp_annotations_writes(tracer->annotations, sample))
            sample->access.direction |= MP_DIRECTION_STORE;
        struct mp_episode own = {.event = event,
                                 .start_ns = sample->time_ns,
                                 .end_ns = sample->time_ns,
                                 .site = samples->site,
                                 .thread = sample->thread,
                                 .function = mp_sites_accessor(query->sites, sample->stack),
                                 .cpu_node = mp_sample_cpu_node(query->profile, sample)};
        mp_numa_weight_add_sample(&extend(tracer, &own)->weight, query, sample);
        const struct mp_block *block =
            tracer->blocks ? mp_sample_block(tracer->blocks, sample) : NULL;
        if (block && g_hash_table_add(seen, (void *)block)) {
            add_block_event(block_events, own.site, MP_FLOW_ALLOCATE, block->start_ns,
                            block->thread);
            add_block_event(block_events, own.site, MP_FLOW_RELEASE, block->end_ns, NULL);
        }
    }
    g_array_sort(block_events, by_start);
    join(tracer, block_events);
}

static void double_gap(struct flow_tracer *tracer)
{
    g_autoptr(GArray) episodes = g_array_copy(tracer->closed.items);
    g_array_set_size(tracer->closed.items, 0);
    tracer->closed.offered = tracer->activities = 0;
    tracer->gap_ns *= 2;
    join(tracer, episodes);
    g_hash_table_foreach_remove(tracer->open, close_episode, &tracer->closed);
}

bool mp_flow_find(struct mp_query *query, uint64_t most_episodes, struct mp_flow *flow,
                  struct mp_error *err)
{
    uint32_t fields = MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(STACK) | MP_NEED(DIRECTION) |
                      MP_NEED(BLOCK) | mp_query_available(query, MP_NUMA_WEIGHT_NEEDS);
    const struct mp_annotations *annotations = mp_annotations_of(query, err);
    const struct mp_site_index *index = annotations ? mp_site_index_of(query, fields, err) : NULL;
    if (!index)
        return false;
    bool has_lifetimes = index->sampled->len <= MOST_LIFETIME_SITES;
    bool has_faults_only = query->kind == MP_SAMPLES_FAULTS;
    const struct mp_site_index *first_touches = NULL;
    GArray *blocks = NULL;
    if (has_lifetimes && (!(blocks = mp_query_blocks(query, err)) ||
                          !(first_touches = mp_site_index_of_first_touches(query, err))))
        return false;

    GArray *episodes = g_array_new(false, false, sizeof(struct mp_episode));
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(hash_episode, is_same_activity, g_free, NULL);
    struct flow_tracer tracer = {query,
                                 annotations,
                                 fields,
                                 blocks,
                                 MP_MILLISECONDS(FIRST_GAP_MS),
                                 most_episodes,
                                 .open = open,
                                 .closed = {episodes, .compare = by_start}};
    for (guint i = 0; i < index->sampled->len; i++) {
        const struct mp_site_samples *samples = index->sampled->pdata[i];
        trace_samples(&tracer, samples, has_faults_only ? MP_FLOW_FIRST_TOUCH : MP_FLOW_ACCESS);
        if (has_lifetimes && !has_faults_only)
            trace_samples(&tracer, &first_touches->by_id[samples->site->id], MP_FLOW_FIRST_TOUCH);
        g_hash_table_foreach_remove(open, close_episode, &tracer.closed);
    }
    while (tracer.activities <= most_episodes && episodes->len > most_episodes &&
           tracer.gap_ns <= UINT64_MAX / 2)
        double_gap(&tracer);
    tracer.closed.limit = most_episodes;
    *flow = (struct mp_flow){episodes, tracer.gap_ns, has_lifetimes, index->sampled->len,
                             mp_top_n_close(&tracer.closed)};
    return true;
}
