/* block_tree.c: a sorted tree of fixed depth. It lists chunks, a chunk lists leaves, and a leaf
 * holds blocks. A block is filed under its start alone, so its size and alignment cost nothing.
 * Forks share whole chunks, and a chunk that has become sparse is packed again. */
#include "record/track/block_tree.h"

#include "record/track/block_chunk.h"

#include <glib.h>

enum {
    JOINED_BLOCKS = 24 * MP_PACKED_SLOTS, /* neighbours with at most this many are joined */
    HINTS = 1 << 16,
    HINT_BYTES = 16, /* starts this far apart have different hints */
    NEAR_BYTES = 32, /* room for an allocator's header and padding */
};

#define HOT static inline __attribute__((always_inline))

/* Chunk i holds the starts from lows[i] up to lows[i + 1]. */
struct mp_block_tree {
    size_t chunk_count;
    size_t capacity; /* a power of two */
    uint64_t *lows;
    struct mp_block_chunk **chunks;
    uint32_t latest; /* the hint and the end of the block added last */
    uint64_t latest_end;
};

/* The leaf that an address is filed in, and its rank there. */
struct leaf_position {
    size_t chunk_index;
    unsigned leaf_index, rank;
    struct mp_block_chunk *chunk;
    struct mp_leaf *leaf;
};

/* A cache of where each start was last put: its chunk, leaf and slot. A hint is checked before it
 * is used, so all trees can share the table, and stale hints do no harm. */
static _Atomic uint32_t hints[HINTS];

static void tree_resize(struct mp_block_tree *tree, size_t capacity)
{
    size_t entry_bytes = sizeof(uint64_t) + sizeof(struct mp_block_chunk *);
    mp_block_storage_bytes += (capacity - tree->capacity) * entry_bytes;
    tree->capacity = capacity;
    tree->lows = g_renew(uint64_t, tree->lows, capacity);
    tree->chunks = g_renew(struct mp_block_chunk *, tree->chunks, capacity);
    for (size_t i = tree->chunk_count; i < capacity; i++)
        tree->lows[i] = MP_NO_ADDRESS;
}

static void tree_insert(struct mp_block_tree *tree, size_t index, struct mp_block_chunk *chunk)
{
    if (tree->chunk_count == tree->capacity)
        tree_resize(tree, MAX(1, 2 * tree->capacity));
    size_t after = tree->chunk_count++ - index;
    memmove(tree->lows + index + 1, tree->lows + index, after * sizeof(uint64_t));
    memmove(tree->chunks + index + 1, tree->chunks + index,
            after * sizeof(struct mp_block_chunk *));
    tree->lows[index] = chunk->lows[0];
    tree->chunks[index] = chunk;
}

static void tree_delete(struct mp_block_tree *tree, size_t index)
{
    mp_block_chunk_release(tree->chunks[index]);
    size_t after = --tree->chunk_count - index;
    memmove(tree->lows + index, tree->lows + index + 1, after * sizeof(uint64_t));
    memmove(tree->chunks + index, tree->chunks + index + 1,
            after * sizeof(struct mp_block_chunk *));
    tree->lows[tree->chunk_count] = MP_NO_ADDRESS;
    if (tree->chunk_count <= tree->capacity / 4)
        tree_resize(tree, tree->capacity / 2);
}

/* Replaces a chunk, and its neighbours if they are small, by one with packed leaves. */
static void tree_pack(struct mp_block_tree *tree, size_t index)
{
    size_t first = index, last = index;
    unsigned count = tree->chunks[index]->block_count;
    while (first > 0 && count + tree->chunks[first - 1]->block_count <= JOINED_BLOCKS)
        count += tree->chunks[--first]->block_count;
    while (last + 1 < tree->chunk_count &&
           count + tree->chunks[last + 1]->block_count <= JOINED_BLOCKS)
        count += tree->chunks[++last]->block_count;

    struct mp_block_chunk *packed = mp_block_chunk_open(tree->lows[first]);
    for (size_t i = first; i <= last; i++)
        mp_block_chunk_append(packed, tree->chunks[i]);
    while (last > first)
        tree_delete(tree, last--);
    mp_block_chunk_release(tree->chunks[first]);
    tree->chunks[first] = packed;
}

/* The address is below MP_NO_ADDRESS. */
static inline struct leaf_position search(const struct mp_block_tree *tree, uint64_t address)
{
    struct leaf_position place = {.chunk_index =
                                      mp_keys_floor(tree->lows, tree->capacity, address)};
    place.chunk = tree->chunks[place.chunk_index];
    place.leaf_index = (unsigned)mp_keys_floor(place.chunk->lows, MP_CHUNK_LEAVES, address);
    place.leaf = place.chunk->leaves[place.leaf_index];
    place.rank = mp_leaf_rank(place.leaf, address);
    return place;
}

static inline _Atomic uint32_t *hint_of(uint64_t start)
{
    return &hints[start / HINT_BYTES % HINTS];
}

static inline uint32_t hint_pack(const struct leaf_position *place, unsigned slot)
{
    return (place->chunk_index * MP_CHUNK_LEAVES + place->leaf_index) * MP_LEAF_SLOTS + slot;
}

/* False if the tree has no such slot. */
static inline bool hint_unpack(const struct mp_block_tree *tree, uint32_t hint,
                               struct leaf_position *place)
{
    place->chunk_index = hint / MP_LEAF_SLOTS / MP_CHUNK_LEAVES;
    place->leaf_index = hint / MP_LEAF_SLOTS % MP_CHUNK_LEAVES;
    place->rank = hint % MP_LEAF_SLOTS + 1;
    if (place->chunk_index >= tree->chunk_count)
        return false;
    place->chunk = tree->chunks[place->chunk_index];
    if (place->leaf_index >= place->chunk->leaf_count)
        return false;
    place->leaf = place->chunk->leaves[place->leaf_index];
    return true;
}

/* Where the next leaf's starts begin. */
static inline uint64_t leaf_limit(const struct mp_block_tree *tree,
                                  const struct leaf_position *place)
{
    if (place->leaf_index + 1 < place->chunk->leaf_count)
        return place->chunk->lows[place->leaf_index + 1];
    return place->chunk_index + 1 < tree->chunk_count ? tree->lows[place->chunk_index + 1]
                                                      : MP_NO_ADDRESS;
}

/* Like search, but fast for a start that was used recently. */
HOT struct leaf_position locate(const struct mp_block_tree *tree, uint64_t start)
{
    struct leaf_position place;
    if (hint_unpack(tree, atomic_load_explicit(hint_of(start), memory_order_relaxed), &place) &&
        G_LIKELY(place.leaf->starts[place.rank - 1] == start))
        return place;
    return search(tree, start);
}

/* Like locate, but also fast for a start just past the latest block, as in a growing heap. */
HOT struct leaf_position locate_new(const struct mp_block_tree *tree, uint64_t start)
{
    struct leaf_position place;
    if (start - tree->latest_end <= NEAR_BYTES && hint_unpack(tree, tree->latest, &place) &&
        place.rank < MP_LEAF_SLOTS && place.leaf->starts[place.rank - 1] <= start &&
        start < MIN(place.leaf->starts[place.rank], leaf_limit(tree, &place)))
        return place;
    return locate(tree, start);
}

/* Finds the last block that starts at or below address. It lies in slot rank - 1. */
static bool locate_floor(const struct mp_block_tree *tree, uint64_t address,
                         struct leaf_position *place)
{
    for (;;) {
        *place = search(tree, address);
        uint64_t below = place->leaf->live & mp_slots_below(place->rank);
        if (below) {
            place->rank = mp_slots_last(below) + 1;
            return true;
        }
        address = place->chunk->lows[place->leaf_index];
        if (address-- == 0)
            return false;
    }
}

/* Finds the block that begins at start. It lies in slot rank - 1. */
HOT bool locate_start(const struct mp_block_tree *tree, uint64_t start, struct leaf_position *place)
{
    if (start == MP_NO_ADDRESS)
        return false;
    *place = locate(tree, start);
    return place->rank > 0 && place->leaf->starts[place->rank - 1] == start &&
           (place->leaf->live & mp_slot_bit(place->rank - 1));
}

/* Copies the chunk if it is shared. Call before any change to it. */
static inline void make_private(struct mp_block_tree *tree, struct leaf_position *place)
{
    if (G_LIKELY(place->chunk->references == 1))
        return;
    place->chunk->references--;
    place->chunk = tree->chunks[place->chunk_index] = mp_block_chunk_copy(place->chunk);
    place->leaf = place->chunk->leaves[place->leaf_index];
}

/* True if this leaf alone shows that no block overlaps [start, end). */
static inline bool is_free_in_leaf(const struct mp_block_tree *tree,
                                   const struct leaf_position *place, uint64_t start, uint64_t end)
{
    const struct mp_leaf *leaf = place->leaf;
    uint64_t below = leaf->live & mp_slots_below(place->rank), above = leaf->live & ~below;
    if (below ? mp_leaf_end(leaf, mp_slots_last(below)) > start
              : place->chunk->lows[place->leaf_index] != 0)
        return false;
    return end <= (above ? leaf->starts[mp_slots_first(above)] : leaf_limit(tree, place));
}

HOT void insert_at(struct mp_block_tree *tree, const struct leaf_position *place,
                   const struct mp_live_block *block)
{
    uint32_t hint = hint_pack(place, mp_leaf_insert(place->leaf, place->rank, block));
    place->chunk->block_count++;
    tree->latest = hint;
    tree->latest_end = block->start + block->size;
    atomic_store_explicit(hint_of(block->start), hint, memory_order_relaxed);
}

/* The slow path: inserts a block that overlaps no other, and copies, packs or splits as needed. */
static void insert_with_room(struct mp_block_tree *tree, const struct mp_live_block *block)
{
    for (;;) {
        struct leaf_position place = search(tree, block->start);
        make_private(tree, &place);
        if (!mp_leaf_is_full(place.leaf)) {
            insert_at(tree, &place, block);
            return;
        }
        if (mp_block_chunk_is_sparse(place.chunk))
            tree_pack(tree, place.chunk_index);
        else if (place.chunk->leaf_count == MP_CHUNK_LEAVES)
            tree_insert(tree, place.chunk_index + 1, mp_block_chunk_split(place.chunk));
        else
            mp_block_chunk_split_leaf(place.chunk, place.leaf_index, block->start);
    }
}

/* Removes the block in slot rank - 1. */
HOT void remove_at(struct mp_block_tree *tree, struct leaf_position *place)
{
    make_private(tree, place);
    place->leaf->live &= ~mp_slot_bit(place->rank - 1);
    place->chunk->block_count--;
    if (G_UNLIKELY(mp_block_chunk_is_sparse(place->chunk)))
        tree_pack(tree, place->chunk_index);
}

struct mp_block_tree *mp_block_tree_open(void)
{
    struct mp_block_tree *tree = g_new0(struct mp_block_tree, 1);
    tree_insert(tree, 0, mp_block_chunk_open(0));
    return tree;
}

struct mp_block_tree *mp_block_tree_fork(struct mp_block_tree *tree)
{
    struct mp_block_tree *copy = g_new0(struct mp_block_tree, 1);
    for (size_t i = 0; i < tree->chunk_count; i++) {
        tree->chunks[i]->references++;
        tree_insert(copy, i, tree->chunks[i]);
    }
    return copy;
}

void mp_block_tree_close(struct mp_block_tree *tree)
{
    for (size_t i = 0; i < tree->chunk_count; i++)
        mp_block_chunk_release(tree->chunks[i]);
    tree_resize(tree, 0);
    g_free(tree);
}

void mp_block_tree_add(struct mp_block_tree *tree, const struct mp_live_block *block,
                       mp_block_visitor *evicted, void *context)
{
    uint64_t start = block->start, end = mp_block_end(start, block->size);
    if (end <= start)
        return;
    struct leaf_position place = locate_new(tree, start);
    if (G_UNLIKELY(!is_free_in_leaf(tree, &place, start, end))) {
        mp_block_tree_remove_range(tree, start, end, evicted, context);
    } else if (G_LIKELY(place.chunk->references == 1 && !mp_leaf_is_full(place.leaf))) {
        insert_at(tree, &place, block);
        return;
    }
    insert_with_room(tree, block);
}

bool mp_block_tree_remove(struct mp_block_tree *tree, uint64_t start, struct mp_live_block *removed)
{
    struct leaf_position place;
    if (!locate_start(tree, start, &place))
        return false;
    if (removed)
        mp_leaf_read(place.leaf, place.rank - 1, removed);
    remove_at(tree, &place);
    return true;
}

static void remove_and_report(struct mp_block_tree *tree, struct leaf_position *place,
                              mp_block_visitor *removed, void *context)
{
    struct mp_live_block block;
    mp_leaf_read(place->leaf, place->rank - 1, &block);
    remove_at(tree, place);
    if (removed)
        removed(context, &block);
}

void mp_block_tree_remove_range(struct mp_block_tree *tree, uint64_t start, uint64_t end,
                                mp_block_visitor *removed, void *context)
{
    struct leaf_position place;
    while (start < end && locate_floor(tree, end - 1, &place) &&
           mp_leaf_end(place.leaf, place.rank - 1) > start) {
        end = place.leaf->starts[place.rank - 1];
        remove_and_report(tree, &place, removed, context);
    }
}

void mp_block_tree_remove_smaller(struct mp_block_tree *tree, uint64_t size,
                                  mp_block_visitor *removed, void *context)
{
    struct leaf_position place;
    for (uint64_t end = MP_NO_ADDRESS; end > 0 && locate_floor(tree, end - 1, &place);) {
        end = place.leaf->starts[place.rank - 1];
        if (place.leaf->details[place.rank - 1].size < size)
            remove_and_report(tree, &place, removed, context);
    }
}

bool mp_block_tree_find(const struct mp_block_tree *tree, uint64_t address,
                        struct mp_live_block *found)
{
    struct leaf_position place;
    if (address == MP_NO_ADDRESS || !locate_floor(tree, address, &place) ||
        mp_leaf_end(place.leaf, place.rank - 1) <= address)
        return false;
    mp_leaf_read(place.leaf, place.rank - 1, found);
    return true;
}

void mp_block_tree_set_row(struct mp_block_tree *tree, uint64_t start, uint32_t row)
{
    struct leaf_position place;
    if (!locate_start(tree, start, &place))
        return;
    make_private(tree, &place);
    place.leaf->details[place.rank - 1].row = row;
}
