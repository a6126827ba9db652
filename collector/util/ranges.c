/* ranges.c: a balanced tree, since a process may have a million mappings that come in any order. */
#include "util/ranges.h"

#include "util/search.h"

#include <glib.h>

struct mp_ranges {
    GTree *by_end; /* from &range->end to range */
    void (*clear)(void *value);
    /* What the last search found, or NULL. The frames of a stack mostly lie in one module, and the
     * accesses of a loop in one region. */
    struct mp_range *latest;
};

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return MP_COMPARE(a, b);
}

static void insert(struct mp_ranges *ranges, uint64_t start, uint64_t end, void *value)
{
    struct mp_range *range = g_new(struct mp_range, 1);
    *range = (struct mp_range){start, end, g_rc_box_acquire(value)};
    g_tree_insert(ranges->by_end, &range->end, range);
}

static void release(const struct mp_ranges *ranges, struct mp_range *range)
{
    g_rc_box_release_full(range->value, ranges->clear);
    g_free(range);
}

/* The lowest range that overlaps [start, end). */
static struct mp_range *first_overlap(const struct mp_ranges *ranges, uint64_t start, uint64_t end)
{
    GTreeNode *node = start < end ? g_tree_upper_bound(ranges->by_end, &start) : NULL;
    struct mp_range *range = node ? g_tree_node_value(node) : NULL;
    return range && range->start < end ? range : NULL;
}

struct mp_ranges *mp_ranges_open(void (*clear)(void *value))
{
    struct mp_ranges *ranges = g_new(struct mp_ranges, 1);
    *ranges = (struct mp_ranges){g_tree_new(compare_addresses), clear, NULL};
    return ranges;
}

struct mp_ranges *mp_ranges_fork(const struct mp_ranges *ranges)
{
    struct mp_ranges *copy = mp_ranges_open(ranges->clear);
    for (GTreeNode *node = g_tree_node_first(ranges->by_end); node; node = g_tree_node_next(node)) {
        const struct mp_range *range = g_tree_node_value(node);
        insert(copy, range->start, range->end, range->value);
    }
    return copy;
}

struct mp_ranges *mp_ranges_fork_part(const struct mp_ranges *ranges, uint64_t start, uint64_t end)
{
    struct mp_ranges *copy = mp_ranges_open(ranges->clear);
    for (struct mp_range piece = {.end = start}; mp_ranges_next(ranges, &piece, end);)
        mp_ranges_put_back(copy, &piece);
    return copy;
}

void mp_ranges_close(struct mp_ranges *ranges)
{
    if (!ranges)
        return;
    for (GTreeNode *node = g_tree_node_first(ranges->by_end); node; node = g_tree_node_next(node))
        release(ranges, g_tree_node_value(node));
    g_tree_destroy(ranges->by_end);
    g_free(ranges);
}

void mp_ranges_set(struct mp_ranges *ranges, uint64_t start, uint64_t end, void *value)
{
    if (start >= end)
        return;
    /* What is erased may hold the only other reference. */
    void *held = g_rc_box_acquire(value);
    mp_ranges_erase(ranges, start, end);
    insert(ranges, start, end, held);
    g_rc_box_release_full(held, ranges->clear);
}

void mp_ranges_put_back(struct mp_ranges *ranges, const struct mp_range *piece)
{
    const struct mp_range *below = mp_ranges_find(ranges, piece->start - 1);
    const struct mp_range *above = mp_ranges_find(ranges, piece->end);
    mp_ranges_set(ranges, below && below->value == piece->value ? below->start : piece->start,
                  above && above->value == piece->value ? above->end : piece->end, piece->value);
}

void mp_ranges_put_all_back(struct mp_ranges *ranges, const struct mp_ranges *pieces)
{
    for (struct mp_range piece = {0}; mp_ranges_next(pieces, &piece, UINT64_MAX);)
        mp_ranges_put_back(ranges, &piece);
}

void mp_ranges_erase(struct mp_ranges *ranges, uint64_t start, uint64_t end)
{
    ranges->latest = NULL;
    struct mp_range *range;
    while ((range = first_overlap(ranges, start, end))) {
        if (range->start < start)
            insert(ranges, range->start, start, range->value);
        if (range->end > end) {
            range->start = end;
            return;
        }
        g_tree_remove(ranges->by_end, &range->end);
        release(ranges, range);
    }
}

const struct mp_range *mp_ranges_find(const struct mp_ranges *ranges, uint64_t address)
{
    struct mp_range *range = ranges->latest;
    if (range && address >= range->start && address < range->end)
        return range;
    range = first_overlap(ranges, address, address + 1);
    if (range)
        ((struct mp_ranges *)ranges)->latest = range;
    return range;
}

void *mp_ranges_value(const struct mp_ranges *ranges, uint64_t address)
{
    const struct mp_range *range = mp_ranges_find(ranges, address);
    return range ? range->value : NULL;
}

bool mp_ranges_next(const struct mp_ranges *ranges, struct mp_range *piece, uint64_t end)
{
    const struct mp_range *range = ranges ? first_overlap(ranges, piece->end, end) : NULL;
    if (range)
        *piece =
            (struct mp_range){MAX(range->start, piece->end), MIN(range->end, end), range->value};
    return range != NULL;
}
