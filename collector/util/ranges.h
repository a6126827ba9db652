/* ranges.h: disjoint address ranges, each with a value, that split as mappings do.
 * Use from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The value is a GLib reference-counted box (g_rc_box_new). Each piece of a split range holds a
 * reference of its own. */
struct mp_range {
    uint64_t start, end;
    void *value;
};

struct mp_ranges;

/* clear, which may be NULL, runs on a value when its last reference goes. */
struct mp_ranges *mp_ranges_open(void (*clear)(void *value));
struct mp_ranges *mp_ranges_fork(const struct mp_ranges *ranges);
/* Like mp_ranges_fork, but copies only the parts inside [start, end). */
struct mp_ranges *mp_ranges_fork_part(const struct mp_ranges *ranges, uint64_t start, uint64_t end);
void mp_ranges_close(struct mp_ranges *ranges); /* accepts NULL */

/* Replaces whatever lay in [start, end), and acquires its own reference to value.
 * An empty or reversed range is ignored, here and below. */
void mp_ranges_set(struct mp_ranges *ranges, uint64_t start, uint64_t end, void *value);
/* Like mp_ranges_set, but undoes a split: it joins the piece with neighbours of the same value. */
void mp_ranges_put_back(struct mp_ranges *ranges, const struct mp_range *piece);
void mp_ranges_put_all_back(struct mp_ranges *ranges, const struct mp_ranges *pieces);
void mp_ranges_erase(struct mp_ranges *ranges, uint64_t start, uint64_t end);
/* Borrowed until the next change; NULL in a gap. */
const struct mp_range *mp_ranges_find(const struct mp_ranges *ranges, uint64_t address);
/* The value of that range; NULL in a gap. */
void *mp_ranges_value(const struct mp_ranges *ranges, uint64_t address);
/* Steps through the parts inside [start, end), clipped, in address order. NULL ranges are empty.
 *     for (struct mp_range piece = {.end = start}; mp_ranges_next(ranges, &piece, end);) */
bool mp_ranges_next(const struct mp_ranges *ranges, struct mp_range *piece, uint64_t end);
