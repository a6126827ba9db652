/* block_map.h: the live heap blocks of one process. Use a map and its forks from one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_live_block {
    uint64_t start, size;
    uint64_t allocated_ns; /* when the hook saw the allocation */
    uint32_t site;         /* from mp_live_heap_site */
    uint32_t thread;       /* the allocating thread's id */
    uint32_t row;          /* not 0 once it has a row in the capture */
};

typedef void mp_block_visitor(void *context, const struct mp_live_block *block);

struct mp_blocks;

struct mp_blocks *mp_blocks_open(void);
/* An independent copy that shares storage until either side changes it. */
struct mp_blocks *mp_blocks_fork(struct mp_blocks *blocks);
void mp_blocks_close(struct mp_blocks *blocks); /* accepts NULL */

/* Blocks that the new one overlaps were released without a record, or else hold a pool. It hides
 * them, and evicts those that are stored in the same way and cannot stay beside it. A block of size
 * 0 occupies one byte. Any start and size are safe, even from a hostile client. */
void mp_blocks_add(struct mp_blocks *blocks, const struct mp_live_block *block,
                   mp_block_visitor *evicted, void *context);
/* False if no block starts there. */
bool mp_blocks_remove(struct mp_blocks *blocks, uint64_t start, struct mp_live_block *removed);
enum { MP_MOST_PREFETCHED = 64 };
/* Call with the starts of the next additions and removals, so that their cache misses overlap. */
void mp_blocks_prefetch(struct mp_blocks *blocks, const uint64_t *starts, size_t count);
/* Removes every block of fewer than size bytes, and gives back their storage. */
void mp_blocks_remove_smaller(struct mp_blocks *blocks, uint64_t size, mp_block_visitor *removed,
                              void *context);
/* The youngest block that holds address. */
bool mp_blocks_find(struct mp_blocks *blocks, uint64_t address, struct mp_live_block *found);
void mp_blocks_mark_sampled(struct mp_blocks *blocks, uint64_t start);

/* For the inline functions of block_grid.h. */
struct mp_block_grid *mp_blocks_grid(struct mp_blocks *blocks);

struct mp_block_batch;
/* Applies what it can of the batch at once, on all cores. Until the end, the map answers as of the
 * batch's position, and must not be forked. */
void mp_blocks_begin_batch(struct mp_blocks *blocks, struct mp_block_batch *batch);
void mp_blocks_end_batch(struct mp_blocks *blocks);

/* The storage of all maps together, with what is shared counted once. */
size_t mp_blocks_total_bytes(void);
