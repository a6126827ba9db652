#include "record/write/pair_ids.h"

#include <glib.h>

/* The slot that holds the pair, or the free one where it belongs. */
static uint32_t *slot_for(const struct mp_pair_ids *pairs, uint32_t first, uint64_t second)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t mixed = (second ^ (uint64_t)first << 32) * golden;
    for (uint32_t at = ((mixed ^ mixed >> 32) * golden) >> 32;; at++) {
        uint32_t *slot = &pairs->slots[at & (pairs->slot_count - 1)];
        if (!*slot || (pairs->by_id[*slot].first == first && pairs->by_id[*slot].second == second))
            return slot;
    }
}

static void grow(struct mp_pair_ids *pairs)
{
    pairs->slot_count = MAX(pairs->slot_count * 2, 1024);
    g_free(pairs->slots);
    pairs->by_id = g_renew(struct mp_pair, pairs->by_id, pairs->slot_count / 2 + 1);
    pairs->slots = g_new0(uint32_t, pairs->slot_count);
    for (uint32_t id = 1; id <= pairs->count; id++)
        *slot_for(pairs, pairs->by_id[id].first, pairs->by_id[id].second) = id;
}

uint32_t mp_pair_ids_intern(struct mp_pair_ids *pairs, uint32_t first, uint64_t second,
                            bool *is_new)
{
    if (pairs->count == pairs->slot_count / 2)
        grow(pairs);
    uint32_t *slot = slot_for(pairs, first, second);
    *is_new = !*slot;
    if (*is_new) {
        *slot = ++pairs->count;
        pairs->by_id[*slot] = (struct mp_pair){first, second};
    }
    return *slot;
}

void mp_pair_ids_free(struct mp_pair_ids *pairs)
{
    g_free(pairs->by_id);
    g_free(pairs->slots);
}
