#include "report/analysis/flow.h"

#include "report/analysis/top_n.h"
#include "util/clock.h"
#include "util/search.h"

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

struct tracing {
    const struct mp_object_samples *sightings;
    struct mp_flow flow;
    struct mp_top_n earliest;
    GHashTable *open; /* one site's latest episode of each activity */
    uint64_t activities;
};

/* Returns the episode that this event extends or begins. Each activity must come in time order. */
static struct mp_episode *extend(struct tracing *tracing, struct mp_episode event)
{
    event.end_ns = event.start_ns;
    struct mp_episode *last = g_hash_table_lookup(tracing->open, &event);
    if (!last) {
        last = g_memdup2(&event, sizeof event);
        g_hash_table_add(tracing->open, last);
        tracing->activities++;
    } else if (event.start_ns - last->end_ns > tracing->flow.gap_ns) {
        mp_top_n_offer(&tracing->earliest, last);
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

static void trace_sightings(struct tracing *tracing, const struct mp_alloc_site *site,
                            const GPtrArray *sightings, enum mp_flow_event event)
{
    for (guint i = 0; i < sightings->len; i++) {
        const struct mp_object_sample *sighting = sightings->pdata[i];
        struct mp_episode *episode =
            extend(tracing, (struct mp_episode){.event = event,
                                                .start_ns = sighting->time_ns,
                                                .site = site,
                                                .thread = sighting->thread,
                                                .function = sighting->accessor,
                                                .cpu_node = sighting->cpu_node});
        mp_sample_sum_add(&episode->load, tracing->sightings, sighting);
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

static void trace_lifetimes(struct tracing *tracing, const struct mp_site_samples *history)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct mp_episode));
    for (guint i = 0; i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        const struct mp_block *block =
            mp_object_samples_block(tracing->sightings, sighting->block_id);
        if (!block || !g_hash_table_add(seen, (void *)block))
            continue;
        struct mp_episode birth = {.event = MP_FLOW_ALLOCATE,
                                   .start_ns = block->start_ns,
                                   .site = history->site,
                                   .thread = block->thread,
                                   .cpu_node = MP_NO_NODE};
        struct mp_episode death = {.event = MP_FLOW_RELEASE,
                                   .start_ns = block->end_ns,
                                   .site = history->site,
                                   .cpu_node = MP_NO_NODE};
        g_array_append_vals(events, &birth, birth.start_ns != 0);
        g_array_append_vals(events, &death, death.start_ns != 0);
    }
    g_array_sort(events, by_start);
    for (guint i = 0; i < events->len; i++)
        extend(tracing, g_array_index(events, struct mp_episode, i))->blocks++;
}

static void trace(struct tracing *tracing, uint64_t most_episodes)
{
    const struct mp_object_samples *sightings = tracing->sightings;
    bool has_faults_only = sightings->query->kind == MP_SAMPLES_FAULTS;
    g_array_set_size(tracing->flow.episodes, 0);
    tracing->earliest = (struct mp_top_n){
        .items = tracing->flow.episodes, .limit = most_episodes, .compare = by_start};
    tracing->activities = 0;
    for (guint i = 0; i < sightings->histories->len; i++) {
        const struct mp_site_samples *history = sightings->histories->pdata[i];
        trace_sightings(tracing, history->site, history->sightings,
                        has_faults_only ? MP_FLOW_FIRST_TOUCH : MP_FLOW_ACCESS);
        if (tracing->flow.has_lifetimes)
            trace_lifetimes(tracing, history);
        if (tracing->flow.has_lifetimes && !has_faults_only)
            trace_sightings(tracing, history->site, history->first_touches, MP_FLOW_FIRST_TOUCH);
        g_hash_table_foreach_remove(tracing->open, close_episode, &tracing->earliest);
    }
    tracing->flow.omitted = mp_top_n_close(&tracing->earliest);
}

struct mp_flow mp_flow_find(const struct mp_object_samples *sightings, uint64_t most_episodes)
{
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(hash_episode, is_same_activity, g_free, NULL);
    struct tracing tracing = {
        .sightings = sightings,
        .flow = {g_array_new(false, false, sizeof(struct mp_episode)),
                 MP_MILLISECONDS(FIRST_GAP_MS), sightings->histories->len <= MOST_LIFETIME_SITES,
                 0},
        .open = open,
    };
    trace(&tracing, most_episodes);
    while (tracing.flow.omitted > 0 && most_episodes >= tracing.activities &&
           tracing.flow.gap_ns <= UINT64_MAX / 2) {
        tracing.flow.gap_ns *= 2;
        trace(&tracing, most_episodes);
    }
    return tracing.flow;
}
