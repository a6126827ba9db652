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
    uint32_t row;          /* its id in the capture; 0 until it is sampled */
};

typedef void mp_block_visitor(void *context, const struct mp_live_block *block);

struct mp_blocks;

struct mp_blocks *mp_blocks_open(void);
/* An independent copy that shares storage until either side changes it. */
struct mp_blocks *mp_blocks_fork(struct mp_blocks *blocks);
void mp_blocks_close(struct mp_blocks *blocks); /* accepts NULL */

/* Blocks that the new one overlaps must have been released without a record: they are removed and
 * passed to evicted. A block of size 0 occupies one byte. Any start and size are safe, even from a
 * hostile client; a range that wraps round is ignored. */
void mp_blocks_add(struct mp_blocks *blocks, const struct mp_live_block *block,
                   mp_block_visitor *evicted, void *context);
/* The same, and faster, for a block from a run time's own pools of small blocks. It may evict only
 * a block that starts within 16 bytes, and its row is only 0 or 1. */
void mp_blocks_add_pooled(struct mp_blocks *blocks, const struct mp_live_block *block,
                          mp_block_visitor *evicted, void *context);
/* False if no block starts there. */
bool mp_blocks_remove(struct mp_blocks *blocks, uint64_t start, struct mp_live_block *removed);
/* Removes every block that overlaps [start, end), except pooled ones. */
void mp_blocks_remove_range(struct mp_blocks *blocks, uint64_t start, uint64_t end,
                            mp_block_visitor *removed, void *context);
/* Removes every block of fewer than size bytes, and gives back their storage. */
void mp_blocks_remove_smaller(struct mp_blocks *blocks, uint64_t size, mp_block_visitor *removed,
                              void *context);
/* The block that holds address. */
bool mp_blocks_find(const struct mp_blocks *blocks, uint64_t address, struct mp_live_block *found);
void mp_blocks_set_row(struct mp_blocks *blocks, uint64_t start, uint32_t row);

/* The storage of all maps together, with what is shared counted once. */
size_t mp_blocks_total_bytes(void);
