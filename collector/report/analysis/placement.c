#include "report/analysis/placement.h"

#include "report/analysis/key_counts.h"
#include "report/analysis/pages.h"
#include "report/analysis/usage.h"
#include "report/query/annotations.h"
#include "report/query/site_index.h"
#include "report/query/topology.h"

enum {
    LEAST_REMOTE_PERCENT = 20,
    /* A store seldom stalls a thread, so time samples show far fewer stores than there are. */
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

static double commonest_percent(const GArray *counts)
{
    return 100.0 * (double)mp_key_counts_commonest(counts).count /
           (double)MAX(mp_key_counts_total(counts), 1);
}

static struct mp_main_thread main_thread_of(const GArray *threads)
{
    return (struct mp_main_thread){(const struct mp_thread *)mp_key_counts_commonest(threads).key,
                                   commonest_percent(threads), threads->len};
}

static int commonest_node(const GArray *nodes)
{
    return nodes->len ? (int)mp_key_counts_commonest(nodes).key : MP_NO_NODE;
}

struct placement_inputs {
    const struct mp_query *query;
    const struct mp_topology *topology;
    const struct mp_annotations *annotations;
    GArray *blocks;
    const struct mp_site_index *first_touches;
    uint32_t fields;
};

/* What one site's samples show, beyond what its placement holds. */
struct placement_evidence {
    bool has_first_touches; /* enough to tell who placed it */
    uint64_t foreign;       /* samples on pages that another thread placed */
    struct mp_object_usage usage;
};

static void describe_first_touch(const struct mp_query *query, const struct mp_site_samples *faults,
                                 struct mp_object_placement *placement)
{
    g_autoptr(GArray) threads = mp_key_counts_new();
    g_autoptr(GArray) functions = mp_key_counts_new();
    g_autoptr(GArray) nodes = mp_key_counts_new();
    struct mp_site_cursor cursor = {faults, .fields = MP_FIRST_TOUCH_FIELDS};
    for (const struct mp_sample *fault; (fault = mp_site_cursor_next(&cursor));) {
        mp_key_counts_add(threads, (uintptr_t)fault->thread);
        mp_key_counts_add(functions, (uintptr_t)mp_sites_accessor(query->sites, fault->stack));
        mp_key_counts_add_node(nodes, mp_sample_cpu_node(query->profile, fault));
    }
    placement->first_toucher = main_thread_of(threads);
    placement->first_touched_in =
        (const struct mp_function *)mp_key_counts_commonest(functions).key;
    placement->first_touch_node = commonest_node(nodes);
}

/* pages holds the block and the node of each page's latest sample. */
static bool has_page_moved(GHashTable *pages, const struct mp_sample *sample)
{
    if (!mp_sample_knows_page(sample) || sample->page_node == MP_NO_NODE)
        return false;
    void *key = GSIZE_TO_POINTER(mp_page_key(sample));
    uint64_t now = (uint64_t)(sample->page_node + 1) << 32 | sample->block_id;
    uint64_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(pages, key));
    if (earlier != now)
        g_hash_table_insert(pages, key, GSIZE_TO_POINTER(now));
    return earlier && earlier != now && (uint32_t)earlier == sample->block_id;
}

/* The first touch places a page. For a small block the allocator makes that touch, and for a large
 * one the toucher does, which may be NULL. */
static bool was_placed_by_other_thread(const struct mp_sample *sample, const struct mp_block *block,
                                       const struct mp_thread *toucher)
{
    const struct mp_thread *placed_by =
        block && block->bytes < MP_PAGE_BYTES ? block->thread : toucher;
    return placed_by && placed_by != sample->thread &&
           placed_by->process == sample->thread->process;
}

static void describe_use(const struct placement_inputs *inputs,
                         const struct mp_site_samples *samples,
                         struct mp_object_placement *placement, struct placement_evidence *evidence)
{
    const struct mp_query *query = inputs->query;
    bool one_touched_all =
        evidence->has_first_touches && placement->first_toucher.percent >= LEAST_PLACED_PERCENT;
    const struct mp_thread *toucher = one_touched_all ? placement->first_toucher.thread : NULL;
    g_autoptr(GArray) users = mp_key_counts_new();
    g_autoptr(GArray) allocators = mp_key_counts_new();
    g_autoptr(GArray) nodes = mp_key_counts_new();
    g_autoptr(GArray) points = mp_usage_points_new();
    g_autoptr(GHashTable) pages = g_hash_table_new(mp_page_key_hash, NULL);
    struct mp_process_overlap overlap = {0};
    struct mp_site_cursor cursor = {samples, .fields = inputs->fields};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        const struct mp_block *block = mp_sample_block(inputs->blocks, sample);
        mp_numa_weight_add_sample(&placement->weight, query, sample);
        mp_key_counts_add(users, (uintptr_t)sample->thread);
        if (block && block->thread)
            mp_key_counts_add(allocators, (uintptr_t)block->thread);
        mp_key_counts_add_node(nodes, sample->page_node);
        placement->page_moves += !placement->predicted && has_page_moved(pages, sample);
        evidence->foreign += was_placed_by_other_thread(sample, block, toucher);
        mp_process_overlap_note(&overlap, samples->site, sample);
        int user = placement->predicted ? (int)sample->thread->id
                                        : mp_sample_cpu_node(query->profile, sample);
        /* Page faults show placement, but not use. */
        if (user != MP_NO_NODE && query->kind != MP_SAMPLES_FAULTS)
            mp_usage_points_add(points, sample, user,
                                mp_annotations_writes(inputs->annotations, sample));
    }
    placement->user = main_thread_of(users);
    placement->allocator = main_thread_of(allocators);
    placement->memory_node = commonest_node(nodes);
    placement->memory_node_percent = commonest_percent(nodes);
    evidence->usage = mp_usage_classify(points);
    if (evidence->usage.kind == MP_USAGE_PRIVATE && overlap.found)
        evidence->usage.kind = MP_USAGE_UNCLEAR;
}

static enum mp_pattern pattern_of_usage(enum mp_sample_kind kind, struct mp_object_usage usage)
{
    int written = kind == MP_SAMPLES_TIME ? WRITTEN_PERCENT_OF_TIME : WRITTEN_PERCENT_OF_ACCESSES;
    if (usage.kind == MP_USAGE_CONCURRENT)
        return usage.store_percent < written ? MP_PATTERN_SHARED_READ : MP_PATTERN_SHARED_WRITTEN;
    if (usage.kind == MP_USAGE_IN_TURNS)
        return MP_PATTERN_IN_TURNS;
    return usage.kind == MP_USAGE_PRIVATE ? MP_PATTERN_PLACED_ELSEWHERE : MP_PATTERN_UNCLEAR;
}

static enum mp_pattern predict(const struct mp_object_placement *placement,
                               const struct placement_evidence *evidence, enum mp_pattern pattern)
{
    if (pattern != MP_PATTERN_PLACED_ELSEWHERE ||
        100 * evidence->foreign >= LEAST_FOREIGN_PERCENT * placement->weight.all.samples)
        return pattern;
    bool is_placement_known =
        evidence->has_first_touches || (placement->user.thread_count == 1 &&
                                        placement->user.thread == placement->allocator.thread);
    return is_placement_known ? MP_PATTERN_LOCAL : MP_PATTERN_UNCLEAR;
}

static enum mp_pattern judge(const struct mp_object_placement *placement, unsigned node_count,
                             enum mp_pattern pattern)
{
    if (placement->weight.placed_samples < MP_LEAST_PATTERN_SAMPLES)
        return MP_PATTERN_UNCLEAR;
    if (mp_numa_weight_remote_percent(&placement->weight) < LEAST_REMOTE_PERCENT)
        return MP_PATTERN_LOCAL;
    double even_percent = 100.0 / MAX(node_count, 1);
    bool is_spread = placement->memory_node != MP_NO_NODE &&
                     placement->memory_node_percent <= even_percent + EVEN_SPREAD_MARGIN_PERCENT;
    return pattern == MP_PATTERN_SHARED_WRITTEN && is_spread ? MP_PATTERN_INTERLEAVED : pattern;
}

static struct mp_object_placement examine(const struct placement_inputs *inputs,
                                          const struct mp_site_samples *samples)
{
    unsigned node_count = inputs->topology->node_count;
    const struct mp_site_samples *faults = &inputs->first_touches->by_id[samples->site->id];
    struct mp_object_placement placement = {.site = samples->site, .predicted = node_count == 1};
    struct placement_evidence evidence = {.has_first_touches =
                                              faults->numbers->len >= LEAST_FIRST_TOUCHES};
    describe_first_touch(inputs->query, faults, &placement);
    describe_use(inputs, samples, &placement, &evidence);
    if (inputs->query->kind == MP_SAMPLES_FAULTS)
        return placement;
    enum mp_pattern pattern = pattern_of_usage(inputs->query->kind, evidence.usage);
    placement.store_percent = evidence.usage.store_percent;
    placement.pattern = placement.predicted ? predict(&placement, &evidence, pattern)
                                            : judge(&placement, node_count, pattern);
    return placement;
}

static uint32_t placement_fields(const struct mp_query *query)
{
    return MP_SITE_NEEDS | MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(STACK) | MP_NEED(ADDRESS) |
           MP_NEED(REGION) | MP_NEED(BLOCK) | MP_NEED(DIRECTION) |
           mp_query_available(query, MP_NUMA_WEIGHT_NEEDS);
}

static bool read_inputs(struct mp_query *query, struct placement_inputs *inputs,
                        struct mp_error *err)
{
    *inputs = (struct placement_inputs){query, .fields = placement_fields(query)};
    return (inputs->topology = mp_topology_of(query, err)) &&
           (inputs->annotations = mp_annotations_of(query, err)) &&
           (inputs->blocks = mp_query_blocks(query, err)) &&
           (inputs->first_touches = mp_site_index_of_first_touches(query, err));
}

static void *find_placements(struct mp_query *query, struct mp_error *err)
{
    struct placement_inputs inputs;
    const struct mp_site_index *index = mp_site_index_of(query, placement_fields(query), err);
    if (!index || !read_inputs(query, &inputs, err))
        return NULL;
    GArray *placements = mp_query_new_array(query, sizeof(struct mp_object_placement));
    for (guint i = 0; i < index->sampled->len; i++) {
        struct mp_object_placement placement = examine(&inputs, index->sampled->pdata[i]);
        g_array_append_val(placements, placement);
    }
    g_array_sort(placements, mp_weight_compare);
    return placements;
}

const GArray *mp_placements_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, find_placements, err);
}

bool mp_placements_start(struct mp_query *query, struct mp_error *err)
{
    struct placement_inputs inputs;
    if (!read_inputs(query, &inputs, err))
        return false;
    mp_query_start(query, find_placements, inputs.fields);
    return true;
}
