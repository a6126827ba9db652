/* block_leaf.h: up to 64 blocks in address order. Private to the block tree, and inline for speed.
 *
 * Removing a block only clears its bit. The slot keeps its start, so the starts stay sorted, and an
 * allocator that reuses the address gets the slot back without moving anything. */
#pragma once

#include <string.h>

#include "record/track/block_map.h"

enum { MP_LEAF_SLOTS = 64 };

/* Above the start of any block; it pads sorted arrays to their full length. */
#define MP_NO_ADDRESS UINT64_MAX

struct __attribute__((packed, aligned(4))) mp_leaf_details {
    uint64_t size, allocated_ns;
    uint32_t site, thread, row;
};

struct mp_leaf {
    uint64_t live;      /* one bit per slot */
    unsigned last_slot; /* of the latest insertion */
    uint64_t starts[MP_LEAF_SLOTS];
    struct mp_leaf_details details[MP_LEAF_SLOTS];
};

/* The index of the last key that is at most key; 0 if there is none. The length is a power of two.
 * Heap addresses defeat the branch predictor, so this compiles to conditional moves. */
static inline size_t mp_keys_floor(const uint64_t *keys, size_t length, uint64_t key)
{
    size_t index = 0;
#pragma GCC unroll 6
    for (size_t step = length / 2; step > 0; step /= 2)
        index = keys[index + step] <= key ? index + step : index;
    return index;
}

static inline uint64_t mp_slot_bit(unsigned slot)
{
    return UINT64_C(1) << (slot % MP_LEAF_SLOTS);
}

/* The bits of the first count slots. */
static inline uint64_t mp_slots_below(unsigned count)
{
    return count < MP_LEAF_SLOTS ? mp_slot_bit(count) - 1 : UINT64_MAX;
}

static inline unsigned mp_slots_first(uint64_t slots)
{
    return (unsigned)__builtin_ctzll(slots);
}

static inline unsigned mp_slots_last(uint64_t slots)
{
    return MP_LEAF_SLOTS - 1 - (unsigned)__builtin_clzll(slots);
}

/* Forgets the slots from count on. */
static inline void mp_leaf_truncate(struct mp_leaf *leaf, unsigned count)
{
    leaf->live &= mp_slots_below(count);
    for (unsigned slot = count; slot < MP_LEAF_SLOTS; slot++)
        leaf->starts[slot] = MP_NO_ADDRESS;
}

/* How many slots, live or not, start at or below address. */
static inline unsigned mp_leaf_rank(const struct mp_leaf *leaf, uint64_t address)
{
    size_t slot = mp_keys_floor(leaf->starts, MP_LEAF_SLOTS, address);
    return (unsigned)slot + (leaf->starts[slot] <= address);
}

/* One past the last byte that the block occupies. */
static inline uint64_t mp_block_end(uint64_t start, uint64_t size)
{
    return start + size + (size == 0);
}

static inline uint64_t mp_leaf_end(const struct mp_leaf *leaf, unsigned slot)
{
    return mp_block_end(leaf->starts[slot], leaf->details[slot].size);
}

static inline void mp_leaf_read(const struct mp_leaf *leaf, unsigned slot,
                                struct mp_live_block *block)
{
    const struct mp_leaf_details *details = &leaf->details[slot];
    block->start = leaf->starts[slot];
    block->size = details->size;
    block->allocated_ns = details->allocated_ns;
    block->site = details->site;
    block->thread = details->thread;
    block->row = details->row;
}

static inline void mp_leaf_write(struct mp_leaf *leaf, unsigned slot,
                                 const struct mp_live_block *block)
{
    leaf->starts[slot] = block->start;
    leaf->details[slot] = (struct mp_leaf_details){block->size, block->allocated_ns, block->site,
                                                   block->thread, block->row};
    leaf->live |= mp_slot_bit(slot);
    leaf->last_slot = slot;
}

static inline void mp_leaf_move(struct mp_leaf *to, unsigned to_slot, const struct mp_leaf *from,
                                unsigned from_slot, unsigned count)
{
    memmove(to->starts + to_slot, from->starts + from_slot, count * sizeof *to->starts);
    memmove(to->details + to_slot, from->details + from_slot, count * sizeof *to->details);
}

/* Slides the blocks beside rank towards a free slot, and returns the slot that this opens. */
static inline unsigned mp_leaf_open_gap(struct mp_leaf *leaf, unsigned rank)
{
    uint64_t free_above = ~leaf->live & ~mp_slots_below(rank);
    if (free_above) {
        unsigned gap = mp_slots_first(free_above);
        if (gap > rank)
            mp_leaf_move(leaf, rank + 1, leaf, rank, gap - rank);
        leaf->live |= mp_slot_bit(gap);
        return rank;
    }
    unsigned gap = mp_slots_last(~leaf->live);
    mp_leaf_move(leaf, gap, leaf, gap + 1, rank - 1 - gap);
    leaf->live |= mp_slot_bit(gap);
    return rank - 1;
}

static inline bool mp_leaf_is_full(const struct mp_leaf *leaf)
{
    return leaf->live == UINT64_MAX;
}

/* The leaf is not full, and rank is that of the block's start. Returns the block's slot. */
static inline unsigned mp_leaf_insert(struct mp_leaf *leaf, unsigned rank,
                                      const struct mp_live_block *block)
{
    bool reuses_slot = rank > 0 && !(leaf->live & mp_slot_bit(rank - 1));
    unsigned slot = reuses_slot ? rank - 1 : mp_leaf_open_gap(leaf, rank);
    mp_leaf_write(leaf, slot, block);
    return slot;
}
