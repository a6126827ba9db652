#include "record/track/block_batch.h"

#include "util/parallel.h"

#include <glib.h>

enum { HELD_START_BITS = 15 };

void mp_block_batch_divide(struct mp_block_batch *batch, struct mp_batch_slice *slice)
{
    enum { NO_SHARD = MP_GRID_SHARDS };
    g_autofree uint8_t *shards = g_malloc(slice->end - slice->first);
    uint32_t counts[NO_SHARD + 1] = {0}, next[NO_SHARD + 1];
    for (uint32_t position = slice->first; position < slice->end; position++) {
        const struct mp_batch_entry *entry = mp_block_batch_entry(batch, position);
        size_t shard = entry->kind == MP_ENTRY_OTHER ? NO_SHARD : mp_block_grid_shard(entry->start);
        shards[position - slice->first] = (uint8_t)shard;
        counts[shard]++;
    }
    for (uint32_t shard = 0, first = slice->first; shard <= NO_SHARD; first += counts[shard++])
        next[shard] = slice->shard_firsts[shard] = first;
    for (uint32_t position = slice->first; position < slice->end; position++)
        batch->by_shard[next[shards[position - slice->first]]++] = position;
}

static bool apply_entry(struct mp_block_grid *grid, struct mp_batch_entry *entry)
{
    struct mp_live_block block = {entry->start, entry->size,   entry->time_ns,
                                  entry->site,  entry->thread, 0};
    if (entry->kind == MP_ENTRY_ALLOCATION &&
        (mp_block_grid_try_add(grid, &block) || mp_block_grid_add(grid, &block))) {
        entry->kind = MP_ENTRY_ALLOCATED;
    } else if (entry->kind == MP_ENTRY_RELEASE &&
               (mp_block_grid_try_remove(grid, entry->start, &block) ||
                mp_block_grid_remove(grid, entry->start, &block))) {
        entry->kind = MP_ENTRY_RELEASED;
        entry->size = (uint16_t)block.size;
        entry->site = block.site;
        entry->thread = block.thread;
        entry->is_sampled = block.row;
    } else {
        return false;
    }
    entry->allocated_ns = block.allocated_ns;
    return true;
}

/* Neighbouring starts get neighbouring lists. */
static size_t list_of(uint64_t start)
{
    return (start / MP_GRID_ALIGNMENT + mp_hash_bits(start / MP_GRID_TABLE_BYTES, 32)) %
           (1 << MP_RELEASE_LIST_BITS);
}

struct batch_application {
    struct mp_block_batch *batch;
    struct mp_block_grid *grid;
};

static void prefetch(const struct batch_application *application, const uint32_t *positions,
                     size_t count)
{
    uint64_t starts[MP_MOST_PREFETCHED];
    for (size_t i = 0; i < count; i++)
        starts[i] = mp_block_batch_entry(application->batch, positions[i])->start;
    mp_block_grid_prefetch(application->grid, starts, count);
}

static void apply_shard(void *context, size_t shard)
{
    const struct batch_application *application = context;
    struct mp_block_batch *batch = application->batch;
    uint64_t held_starts[(1 << HELD_START_BITS) / 64] = {0}; /* by a hash */
    uint32_t *last_links[1 << MP_RELEASE_LIST_BITS];
    for (size_t list = 0; list < G_N_ELEMENTS(last_links); list++)
        *(last_links[list] = &batch->releases[shard][list]) = 0;
    for (uint32_t slice = 0; slice < batch->slice_count; slice++) {
        const uint32_t *firsts = &batch->slices[slice].shard_firsts[shard];
        for (uint32_t i = firsts[0]; i < firsts[1]; i++) {
            if ((i - firsts[0]) % MP_MOST_PREFETCHED == 0)
                prefetch(application, &batch->by_shard[i], MIN(firsts[1] - i, MP_MOST_PREFETCHED));
            struct mp_batch_entry *entry = mp_block_batch_entry(batch, batch->by_shard[i]);
            size_t bit = mp_hash_bits(entry->start, HELD_START_BITS);
            if (held_starts[bit / 64] >> bit % 64 & 1 || !apply_entry(application->grid, entry)) {
                held_starts[bit / 64] |= UINT64_C(1) << bit % 64;
            } else if (entry->kind == MP_ENTRY_RELEASED) {
                uint32_t **last = &last_links[list_of(entry->start)];
                **last = batch->by_shard[i] + 1;
                *(*last = &entry->next_release) = 0;
            }
        }
    }
}

void mp_block_batch_apply(struct mp_block_batch *batch, struct mp_block_grid *grid)
{
    batch->position = 0;
    mp_parallel_for(MP_GRID_SHARDS, apply_shard, &(struct batch_application){batch, grid});
}

/* The release to come of the live block that starts there; NULL if there is none. */
static struct mp_batch_entry *find_release(struct mp_block_batch *batch, uint64_t start)
{
    uint32_t *first = &batch->releases[mp_block_grid_shard(start)][list_of(start)];
    while (*first && *first <= batch->position)
        *first = mp_block_batch_entry(batch, *first - 1)->next_release;
    for (uint32_t link = *first; link;) {
        struct mp_batch_entry *entry = mp_block_batch_entry(batch, link - 1);
        if (entry->start == start)
            return entry->allocated_ns <= mp_block_batch_now_ns(batch) ? entry : NULL;
        link = entry->next_release;
    }
    return NULL;
}

bool mp_block_batch_find_released(struct mp_block_batch *batch, uint64_t address,
                                  struct mp_live_block *found)
{
    const struct mp_batch_entry *best = NULL;
    for (uint64_t back = address % MP_GRID_ALIGNMENT; back >> MP_GRID_SIZE_BITS == 0;
         back += MP_GRID_ALIGNMENT) {
        const struct mp_batch_entry *entry = find_release(batch, address - back);
        if (entry && back < MAX(entry->size, 1U) &&
            (!best || entry->allocated_ns > best->allocated_ns))
            best = entry;
    }
    if (best)
        *found = mp_batch_entry_block(best);
    return best != NULL;
}

bool mp_block_batch_mark_sampled(struct mp_block_batch *batch, uint64_t start)
{
    struct mp_batch_entry *entry = find_release(batch, start);
    if (entry)
        entry->is_sampled = true;
    return entry != NULL;
}
