#include "report/analysis/placement.h"

#include "report/analysis/key_counts.h"

enum {
    LEAST_REMOTE_PERCENT = 20,
    /* A store seldom holds a thread up, so it is rare among time samples even where it is not. */
    WRITTEN_PERCENT_OF_TIME = 1,
    WRITTEN_PERCENT_OF_ACCESSES = 5,
    EVEN_SPREAD_MARGIN_PERCENT = 15,
    /* For a prediction: how much one thread must have placed, and others must have used. */
    LEAST_PLACED_PERCENT = 75,
    LEAST_FOREIGN_PERCENT = 40,
    LEAST_FIRST_TOUCHES = 3,
};

const char *const mp_pattern_names[MP_PATTERN_COUNT] = {
    [MP_PATTERN_LOCAL] = "local",
    [MP_PATTERN_INTERLEAVED] = "interleaved",
    [MP_PATTERN_PLACED_ELSEWHERE] = "placed elsewhere",
    [MP_PATTERN_IN_TURNS] = "used in turns",
    [MP_PATTERN_SHARED_READ] = "shared, read-mostly",
    [MP_PATTERN_SHARED_WRITTEN] = "shared, written",
};

static double winner_percent(const GArray *votes)
{
    return 100.0 * (double)mp_votes_winner(votes).count / (double)MAX(mp_votes_total(votes), 1);
}

static struct mp_actor actor_of(const GArray *threads)
{
    return (struct mp_actor){(const struct mp_thread *)mp_votes_winner(threads).key,
                             winner_percent(threads), threads->len};
}

static void vote_for_node(GArray *nodes, int node)
{
    if (node != MP_NO_NODE)
        mp_votes_add(nodes, node);
}

static int commonest_node(const GArray *nodes)
{
    return nodes->len ? (int)mp_votes_winner(nodes).key : MP_NO_NODE;
}

static void describe_use(const struct mp_object_samples *sightings,
                         const struct mp_site_samples *history,
                         struct mp_object_placement *placement)
{
    g_autoptr(GArray) users = mp_votes_new();
    g_autoptr(GArray) allocators = mp_votes_new();
    g_autoptr(GArray) nodes = mp_votes_new();
    for (guint i = 0; i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        const struct mp_block *block = mp_object_samples_block(sightings, sighting->block_id);
        mp_votes_add(users, (uintptr_t)sighting->thread);
        if (block && block->thread)
            mp_votes_add(allocators, (uintptr_t)block->thread);
        vote_for_node(nodes, sighting->page_node);
    }
    placement->user = actor_of(users);
    placement->allocator = actor_of(allocators);
    placement->memory_node = commonest_node(nodes);
    placement->memory_node_percent = winner_percent(nodes);
}

static void describe_first_touch(const struct mp_site_samples *history,
                                 struct mp_object_placement *placement)
{
    g_autoptr(GArray) threads = mp_votes_new();
    g_autoptr(GArray) functions = mp_votes_new();
    g_autoptr(GArray) nodes = mp_votes_new();
    for (guint i = 0; i < history->first_touches->len; i++) {
        const struct mp_object_sample *sighting = history->first_touches->pdata[i];
        mp_votes_add(threads, (uintptr_t)sighting->thread);
        mp_votes_add(functions, (uintptr_t)sighting->accessor);
        vote_for_node(nodes, sighting->cpu_node);
    }
    placement->first_toucher = actor_of(threads);
    placement->first_touched_in = (const struct mp_function *)mp_votes_winner(functions).key;
    placement->first_touch_node = commonest_node(nodes);
}

static uint64_t count_page_moves(const struct mp_site_samples *history)
{
    g_autoptr(GHashTable) latest =
        g_hash_table_new(mp_object_sample_hash_page, mp_object_sample_is_on_same_page);
    uint64_t moves = 0;
    for (guint i = 0; i < history->sightings->len; i++) {
        struct mp_object_sample *sighting = history->sightings->pdata[i];
        if (!sighting->knows_page || sighting->page_node == MP_NO_NODE)
            continue;
        const struct mp_object_sample *earlier = g_hash_table_lookup(latest, sighting);
        moves += earlier && earlier->block_id == sighting->block_id &&
                 earlier->page_node != sighting->page_node;
        g_hash_table_add(latest, sighting);
    }
    return moves;
}

/* The first touch places a page. The allocator makes that of a small block, but not of a large. */
static bool would_be_placed_elsewhere(const struct mp_object_samples *sightings,
                                      const struct mp_site_samples *history,
                                      const struct mp_object_placement *placement)
{
    const struct mp_actor *toucher = &placement->first_toucher;
    bool one_touched_all = history->first_touches->len >= LEAST_FIRST_TOUCHES &&
                           toucher->percent >= LEAST_PLACED_PERCENT;
    uint64_t foreign = 0;
    for (guint i = 0; i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        const struct mp_block *block = mp_object_samples_block(sightings, sighting->block_id);
        const struct mp_thread *toucher_thread = block && block->bytes < MP_PAGE_BYTES
                                                     ? block->thread
                                                 : one_touched_all ? toucher->thread
                                                                   : NULL;
        foreign += toucher_thread && toucher_thread != sighting->thread &&
                   toucher_thread->process == sighting->thread->process;
    }
    return 100 * foreign >= (uint64_t)LEAST_FOREIGN_PERCENT * history->sightings->len;
}

static enum mp_pattern pattern_of_usage(const struct mp_object_samples *sightings,
                                        struct mp_object_usage usage)
{
    enum mp_sample_kind kind = sightings->query->kind;
    int written = kind == MP_SAMPLES_TIME ? WRITTEN_PERCENT_OF_TIME : WRITTEN_PERCENT_OF_ACCESSES;
    if (usage.kind == MP_USAGE_CONCURRENT)
        return usage.store_percent < written ? MP_PATTERN_SHARED_READ : MP_PATTERN_SHARED_WRITTEN;
    if (usage.kind == MP_USAGE_IN_TURNS)
        return MP_PATTERN_IN_TURNS;
    return usage.kind == MP_USAGE_PRIVATE ? MP_PATTERN_PLACED_ELSEWHERE : MP_PATTERN_UNCLEAR;
}

static enum mp_pattern predict(const struct mp_object_samples *sightings,
                               const struct mp_site_samples *history,
                               const struct mp_object_placement *placement, enum mp_pattern pattern)
{
    if (pattern != MP_PATTERN_PLACED_ELSEWHERE ||
        would_be_placed_elsewhere(sightings, history, placement))
        return pattern;
    bool placer_is_known = history->first_touches->len >= LEAST_FIRST_TOUCHES ||
                           (placement->user.thread_count == 1 &&
                            placement->user.thread == placement->allocator.thread);
    return placer_is_known ? MP_PATTERN_LOCAL : MP_PATTERN_UNCLEAR;
}

static enum mp_pattern judge(const struct mp_object_samples *sightings,
                             const struct mp_object_placement *placement, enum mp_pattern pattern)
{
    if (placement->load.placed_samples < MP_LEAST_PATTERN_SAMPLES)
        return MP_PATTERN_UNCLEAR;
    if (mp_sample_sum_remote_percent(&placement->load) < LEAST_REMOTE_PERCENT)
        return MP_PATTERN_LOCAL;
    double even_percent = 100.0 / MAX(sightings->topology.node_count, 1);
    bool is_spread = placement->memory_node != MP_NO_NODE &&
                     placement->memory_node_percent <= even_percent + EVEN_SPREAD_MARGIN_PERCENT;
    return pattern == MP_PATTERN_SHARED_WRITTEN && is_spread ? MP_PATTERN_INTERLEAVED : pattern;
}

static struct mp_object_placement examine(const struct mp_object_samples *sightings,
                                          const struct mp_site_samples *history)
{
    struct mp_object_placement placement = {.load = history->load,
                                            .site = history->site,
                                            .predicted = sightings->topology.node_count == 1};
    describe_use(sightings, history, &placement);
    describe_first_touch(history, &placement);
    placement.page_moves = placement.predicted ? 0 : count_page_moves(history);
    if (sightings->query->kind == MP_SAMPLES_FAULTS) /* they show placement, but not use */
        return placement;
    struct mp_object_usage usage =
        mp_usage_classify(history, placement.predicted ? MP_PARTY_THREAD : MP_PARTY_NODE);
    if (usage.kind == MP_USAGE_PRIVATE && mp_usage_crosses_processes(sightings, history))
        usage.kind = MP_USAGE_UNCLEAR;
    enum mp_pattern pattern = pattern_of_usage(sightings, usage);
    placement.store_percent = usage.store_percent;
    placement.pattern = placement.predicted ? predict(sightings, history, &placement, pattern)
                                            : judge(sightings, &placement, pattern);
    return placement;
}

GArray *mp_placements_find(const struct mp_object_samples *sightings)
{
    GArray *placements = g_array_new(false, false, sizeof(struct mp_object_placement));
    for (guint i = 0; i < sightings->histories->len; i++) {
        struct mp_object_placement placement = examine(sightings, sightings->histories->pdata[i]);
        g_array_append_val(placements, placement);
    }
    g_array_sort(placements, mp_sample_sum_heaviest_first);
    return placements;
}
