#include "record/track/block_chunk.h"

#include <glib.h>

atomic_size_t mp_block_storage_bytes;

static void *counted_malloc(size_t bytes)
{
    mp_block_storage_bytes += bytes;
    return g_malloc(bytes);
}

void mp_block_storage_free(void *storage, size_t bytes)
{
    mp_block_storage_bytes -= bytes;
    g_free(storage);
}

static struct mp_leaf *insert_leaf(struct mp_block_chunk *chunk, unsigned index, uint64_t low)
{
    for (unsigned i = chunk->leaf_count++; i > index; i--) {
        chunk->lows[i] = chunk->lows[i - 1];
        chunk->leaves[i] = chunk->leaves[i - 1];
    }
    struct mp_leaf *leaf = counted_malloc(sizeof *leaf);
    leaf->live = 0;
    leaf->last_slot = 0;
    mp_leaf_truncate(leaf, 0);
    chunk->lows[index] = low;
    chunk->leaves[index] = leaf;
    return leaf;
}

static struct mp_block_chunk *new_empty_chunk(void)
{
    struct mp_block_chunk *chunk = counted_malloc(sizeof *chunk);
    *chunk = (struct mp_block_chunk){.references = 1};
    for (unsigned i = 0; i < MP_CHUNK_LEAVES; i++)
        chunk->lows[i] = MP_NO_ADDRESS;
    return chunk;
}

struct mp_block_chunk *mp_block_chunk_open(uint64_t low)
{
    struct mp_block_chunk *chunk = new_empty_chunk();
    insert_leaf(chunk, 0, low);
    return chunk;
}

void mp_block_chunk_release(struct mp_block_chunk *chunk)
{
    if (--chunk->references > 0)
        return;
    for (unsigned i = 0; i < chunk->leaf_count; i++)
        mp_block_storage_free(chunk->leaves[i], sizeof(struct mp_leaf));
    mp_block_storage_free(chunk, sizeof *chunk);
}

struct mp_block_chunk *mp_block_chunk_copy(const struct mp_block_chunk *chunk)
{
    struct mp_block_chunk *copy = new_empty_chunk();
    for (unsigned i = 0; i < chunk->leaf_count; i++)
        *insert_leaf(copy, i, chunk->lows[i]) = *chunk->leaves[i];
    copy->block_count = chunk->block_count;
    return copy;
}

void mp_block_chunk_append(struct mp_block_chunk *packed, const struct mp_block_chunk *from)
{
    for (unsigned i = 0; i < from->leaf_count; i++) {
        for (uint64_t slots = from->leaves[i]->live; slots; slots &= slots - 1) {
            struct mp_live_block block;
            mp_leaf_read(from->leaves[i], mp_slots_first(slots), &block);
            unsigned index = packed->block_count / MP_PACKED_SLOTS;
            if (index == packed->leaf_count)
                insert_leaf(packed, index, block.start);
            mp_leaf_write(packed->leaves[index], packed->block_count++ % MP_PACKED_SLOTS, &block);
        }
    }
}

struct mp_block_chunk *mp_block_chunk_split(struct mp_block_chunk *lower)
{
    struct mp_block_chunk *upper = new_empty_chunk();
    lower->leaf_count = upper->leaf_count = MP_CHUNK_LEAVES / 2;
    for (unsigned to = 0, from = MP_CHUNK_LEAVES / 2; from < MP_CHUNK_LEAVES; to++, from++) {
        upper->lows[to] = lower->lows[from];
        upper->leaves[to] = lower->leaves[from];
        upper->block_count += (unsigned)__builtin_popcountll(upper->leaves[to]->live);
        lower->lows[from] = MP_NO_ADDRESS;
    }
    lower->block_count -= upper->block_count;
    return upper;
}

void mp_block_chunk_split_leaf(struct mp_block_chunk *chunk, unsigned index, uint64_t start)
{
    struct mp_leaf *lower = chunk->leaves[index];
    unsigned rank = mp_leaf_rank(lower, start);
    /* When blocks arrive in ascending order, split at the new one, so that leaves stay full. */
    unsigned kept = rank == lower->last_slot + 1 ? rank : MP_LEAF_SLOTS / 2;
    uint64_t low = kept < MP_LEAF_SLOTS ? lower->starts[kept] : start;
    struct mp_leaf *upper = insert_leaf(chunk, index + 1, low);
    mp_leaf_move(upper, 0, lower, kept, MP_LEAF_SLOTS - kept);
    upper->live = mp_slots_below(MP_LEAF_SLOTS - kept);
    mp_leaf_truncate(lower, kept);
}
