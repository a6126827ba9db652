#include "report/analysis/usage.h"

#include "report/analysis/key_counts.h"
#include "util/clock.h"
#include "util/search.h"

enum { LEAST_EXPECTED_CHANGES = 10, SET_UP_FRACTION = 3, LONGEST_STALL_MS = 100 };
enum { LEAST_CHANGES_ON_PAGES = 3 };

/* Below this, one user has more than nine tenths of the samples. */
static const double least_diversity = 0.18;
/* Changes of user between neighbours, as a fraction of what chance would give. */
static const double most_private_mixing = 0.3, most_turn_mixing = 0.1;

struct usage_point {
    uint64_t block; /* the process's id in the upper half, and the block's in the lower */
    uint64_t address, time_ns;
    uint32_t thread_id, user : 30, knows_page : 1, writes : 1;
};

struct user_changes {
    double seen, expected;
};

static struct usage_point *point_at(GArray *points, guint index)
{
    return &g_array_index(points, struct usage_point, index);
}

static int by_block_and_time(const void *left, const void *right)
{
    const struct usage_point *a = left, *b = right;
    return a->block != b->block ? MP_COMPARE(a->block, b->block)
                                : MP_COMPARE(a->time_ns, b->time_ns);
}

static int by_block_and_address(const void *left, const void *right)
{
    const struct usage_point *a = left, *b = right;
    if (a->block != b->block || a->address != b->address)
        return a->block != b->block ? MP_COMPARE(a->block, b->block)
                                    : MP_COMPARE(a->address, b->address);
    /* In time order, turns at one address would look like private use. */
    const uint64_t scramble = UINT64_C(0x9e3779b97f4a7c15);
    return MP_COMPARE(a->time_ns * scramble, b->time_ns * scramble);
}

GArray *mp_usage_points_new(void)
{
    return g_array_new(false, false, sizeof(struct usage_point));
}

void mp_usage_points_add(GArray *points, const struct mp_sample *sample, uint32_t user, bool writes)
{
    struct usage_point point = {(uint64_t)sample->thread->process->id << 32 | sample->block_id,
                                sample->access.address,
                                sample->time_ns,
                                sample->thread->id,
                                user,
                                mp_sample_knows_page(sample),
                                writes};
    g_array_append_val(points, point);
}

static guint end_of_block(GArray *points, guint first)
{
    guint end = first;
    while (end < points->len && point_at(points, end)->block == point_at(points, first)->block)
        end++;
    return end;
}

static void drop_set_up(GArray *points)
{
    guint kept = 0;
    for (guint first = 0, end; first < points->len; first = end) {
        end = end_of_block(points, first);
        uint32_t first_thread = point_at(points, first)->thread_id;
        guint next = first;
        while (next < end && point_at(points, next)->thread_id == first_thread)
            next++;
        for (next = (next - first) * SET_UP_FRACTION < end - first ? next : first; next < end;
             next++)
            *point_at(points, kept++) = *point_at(points, next);
    }
    g_array_set_size(points, kept);
}

static void count_users(GArray *counts, GArray *points, guint first, guint end)
{
    g_array_set_size(counts, 0);
    for (guint i = first; i < end; i++)
        mp_key_counts_add(counts, point_at(points, i)->user);
}

/* Each further user in a block forces one change, which is no evidence of anything. */
static struct user_changes count_changes_in_time(GArray *points)
{
    struct user_changes changes = {0};
    g_autoptr(GArray) counts = mp_key_counts_new();
    for (guint first = 0, end; first < points->len; first = end) {
        end = end_of_block(points, first);
        count_users(counts, points, first, end);
        for (guint i = first + 1; i < end; i++)
            changes.seen += point_at(points, i)->user != point_at(points, i - 1)->user;
        changes.seen -= counts->len - 1;
        changes.expected += (end - first - 1) * mp_key_counts_diversity(counts) - (counts->len - 1);
    }
    return changes;
}

/* A thread that stalls is sampled several times at one access, which is one piece of evidence. */
static bool is_same_stall(const struct usage_point *a, const struct usage_point *b)
{
    return a->address == b->address && a->thread_id == b->thread_id &&
           MAX(a->time_ns, b->time_ns) - MIN(a->time_ns, b->time_ns) <
               MP_MILLISECONDS(LONGEST_STALL_MS);
}

static bool are_private(struct user_changes changes)
{
    return changes.expected >= LEAST_EXPECTED_CHANGES &&
           changes.seen < most_private_mixing * changes.expected;
}

/* Neighbours on one page are the best evidence. Those in one block can show private parts, but not
 * shared ones, since the users may own alternate pages. MP_USAGE_CONCURRENT stands for shared. */
static enum mp_usage_kind classify_in_space(GArray *points, double diversity)
{
    struct user_changes on_page = {0}, in_block = {0};
    const struct usage_point *last = NULL;
    g_array_sort(points, by_block_and_address);
    for (guint i = 0; i < points->len; i++) {
        const struct usage_point *point = point_at(points, i);
        if (!point->knows_page)
            continue;
        if (last && last->block == point->block && !is_same_stall(last, point)) {
            bool same_page = last->address / MP_PAGE_BYTES == point->address / MP_PAGE_BYTES;
            bool changed = last->user != point->user;
            on_page.seen += same_page && changed;
            on_page.expected += same_page ? diversity : 0;
            in_block.seen += changed;
            in_block.expected += diversity;
        }
        last = point;
    }
    if (are_private(on_page.expected >= LEAST_EXPECTED_CHANGES ? on_page : in_block))
        return MP_USAGE_PRIVATE;
    return in_block.expected >= LEAST_EXPECTED_CHANGES && on_page.seen >= LEAST_CHANGES_ON_PAGES &&
                   on_page.seen >= most_private_mixing * on_page.expected
               ? MP_USAGE_CONCURRENT
               : MP_USAGE_UNCLEAR;
}

/* Processes do not share an object by running the same code, so each is judged by itself. */
static double diversity_within_processes(GArray *points)
{
    g_autoptr(GArray) counts = mp_key_counts_new();
    double sum = 0;
    for (guint first = 0, end = 0; first < points->len; first = end) {
        while (end < points->len &&
               point_at(points, end)->block >> 32 == point_at(points, first)->block >> 32)
            end++;
        count_users(counts, points, first, end);
        sum += (end - first) * mp_key_counts_diversity(counts);
    }
    return sum / points->len;
}

static enum mp_usage_kind classify(GArray *points)
{
    if (points->len < MP_LEAST_PATTERN_SAMPLES)
        return MP_USAGE_UNCLEAR;
    double diversity = diversity_within_processes(points);
    if (diversity < least_diversity)
        return MP_USAGE_PRIVATE;
    struct user_changes in_time = count_changes_in_time(points);
    enum mp_usage_kind in_space = classify_in_space(points, diversity);
    if (in_space != MP_USAGE_CONCURRENT)
        return in_space;
    if (in_time.expected < LEAST_EXPECTED_CHANGES)
        return MP_USAGE_UNCLEAR;
    return in_time.seen < most_turn_mixing * in_time.expected ? MP_USAGE_IN_TURNS
                                                              : MP_USAGE_CONCURRENT;
}

struct mp_object_usage mp_usage_classify(GArray *points)
{
    g_array_sort(points, by_block_and_time);
    drop_set_up(points);
    uint64_t stores = 0;
    for (guint i = 0; i < points->len; i++)
        stores += point_at(points, i)->writes;
    return (struct mp_object_usage){classify(points), 100.0 * (double)stores / MAX(points->len, 1)};
}

/* A module's variables lie in its file too, but each process has its own. */
static bool may_be_common(const struct mp_region *region, const struct mp_alloc_site *site)
{
    return region && (region->kind == MP_MEMORY_SHARED ||
                      (region->kind == MP_MEMORY_FILE && site->kind != MP_MEMORY_GLOBAL));
}

void mp_process_overlap_note(struct mp_process_overlap *overlap, const struct mp_alloc_site *site,
                             const struct mp_sample *sample)
{
    if (!may_be_common(sample->region, site))
        return;
    overlap->found |= overlap->latest && overlap->latest != sample->thread->process;
    overlap->latest = sample->thread->process;
}
