/* search.h: comparing and binary search. Unlike bsearch, these also tell where a key would go. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Below, at or above zero, as qsort expects. Each argument is evaluated twice. */
#define MP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef bool mp_is_before(const void *items, size_t index, const void *key);

/* Returns how many items come before the key. Those items must all be at the start. */
static inline size_t mp_count_before(const void *items, size_t count, mp_is_before *is_before,
                                     const void *key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (is_before(items, middle, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mp_member_limit {
    size_t item_bytes, offset;
    uint64_t limit;
};

static inline bool mp_member_is_within(const void *items, size_t index, const void *key)
{
    const struct mp_member_limit *member = key;
    const char *item = (const char *)items + index * member->item_bytes;
    return *(const uint64_t *)(item + member->offset) <= member->limit;
}

/* For a GArray of `type`, sorted by a uint64_t member: in how many items it is at most limit. */
#define MP_COUNT_UP_TO(array, type, member, limit)                                                 \
    mp_count_before((array)->data, (array)->len, mp_member_is_within,                              \
                    &(struct mp_member_limit){sizeof(type), offsetof(type, member), (limit)})
