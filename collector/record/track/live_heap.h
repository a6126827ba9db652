/* live_heap.h: the memory that a process has allocated and not released, with totals for each site.
 * It holds heap blocks and spans. A span is a mapping, or a range named through memprof.h; unlike a
 * block, it can be split. Private to the tracker and its thread. */
#pragma once

#include "record/track/block_grid.h"
#include "record/write/writer.h"
#include "util/ranges.h"

#include <glib.h>

struct mp_site_totals {
    uint32_t object_id;
    bool changed;
    struct mp_totals totals;
};

enum mp_span_kind { MP_SPAN_MAPPING, MP_SPAN_NAMED, MP_SPAN_KINDS };

/* The value of a span's ranges. block.start is where it began before any split. */
struct mp_live_span {
    struct mp_live_block block;
    bool is_file;
};

/* Pieces of spans as they were before a removal. Starts zeroed; each member may stay NULL. */
struct mp_saved_spans {
    struct mp_ranges *pieces[MP_SPAN_KINDS];
    GHashTable *rows;
};

struct mp_live_heap {
    struct mp_writer *writer;
    struct mp_blocks *blocks;
    struct mp_block_grid *grid; /* of blocks */
    struct mp_ranges *spans[MP_SPAN_KINDS];
    GArray *sites;
    struct mp_number_map *site_of_object; /* plus one */
    GHashTable *sampled; /* the capture's block ids, for sampled blocks and spans */
    uint64_t start_ns;   /* what is older was inherited, and counts in the parent's totals */
    uint64_t now_ns;
    uint64_t min_block_bytes;
    bool has_named_ranges;
};

/* Copies parent, or starts empty if that is NULL. */
void mp_live_heap_init(struct mp_live_heap *heap, struct mp_writer *writer,
                       struct mp_live_heap *parent);
void mp_live_heap_clear(struct mp_live_heap *heap);
void mp_live_heap_flush(struct mp_live_heap *heap, uint32_t process_id);

#define MP_NO_SITE UINT32_MAX
/* The index for mp_live_block.site. */
uint32_t mp_live_heap_site(struct mp_live_heap *heap, uint32_t object_id);
uint32_t mp_live_heap_object(const struct mp_live_heap *heap, const struct mp_live_block *block);

/* Ignores a block whose start is 0. */
void mp_live_heap_add_block(struct mp_live_heap *heap, const struct mp_live_block *block);
/* Counts the entries that are in the block map already, and moves the batch's position past them.
 * Stops at any other, or at end. */
void mp_live_heap_count_batch(struct mp_live_heap *heap, struct mp_block_batch *batch,
                              uint32_t end);
/* False if no block starts there. The named ranges in the block end too, and are saved in names
 * unless that is NULL. */
bool mp_live_heap_remove_block(struct mp_live_heap *heap, uint64_t start, uint64_t time_ns,
                               struct mp_live_block *removed, struct mp_saved_spans *names);
/* Undoes the removal: the block has its row again, and counts as no new allocation. */
void mp_live_heap_restore_block(struct mp_live_heap *heap, const struct mp_live_block *block);
/* From now on, follows only blocks of at least this size. */
void mp_live_heap_drop_small_blocks(struct mp_live_heap *heap, uint64_t min_block_bytes);

/* is_new is false for a mapping that has only moved. */
void mp_live_heap_add_span(struct mp_live_heap *heap, enum mp_span_kind kind,
                           const struct mp_live_span *span, bool is_new);
void mp_live_heap_erase_spans(struct mp_live_heap *heap, enum mp_span_kind kind, uint64_t start,
                              uint64_t end, uint64_t time_ns);
/* Call before erasing, and once for each kind. */
void mp_live_heap_save_spans(const struct mp_live_heap *heap, enum mp_span_kind kind,
                             uint64_t start, uint64_t end, struct mp_saved_spans *saved);
/* Undoes the erasure, as mp_live_heap_restore_block does for a block. */
void mp_live_heap_restore_spans(struct mp_live_heap *heap, const struct mp_saved_spans *saved);
void mp_saved_spans_clear(struct mp_saved_spans *saved);
/* Restores in a forked child what its parent has restored, except for what is newer than the fork.
 * A block whose start is 0 stands for no block. */
void mp_live_heap_restore_in_child(struct mp_live_heap *child, const struct mp_live_block *block,
                                   const struct mp_saved_spans *saved);

/* The capture's row for a live block or span, which is written on first use. */
uint32_t mp_live_heap_block_row(struct mp_live_heap *heap, const struct mp_live_block *block);
uint32_t mp_live_heap_span_row(struct mp_live_heap *heap, const struct mp_live_span *span);
void mp_live_heap_end_block_row(struct mp_live_heap *heap, uint64_t start);

/* ---- Inline, since every block passes through them. ---- */

static inline struct mp_site_totals *mp_live_heap_totals(const struct mp_live_heap *heap,
                                                         const struct mp_live_block *block)
{
    return &g_array_index(heap->sites, struct mp_site_totals, block->site);
}

static inline void mp_live_heap_count_call(struct mp_live_heap *heap,
                                           const struct mp_live_block *block)
{
    if (block->allocated_ns < heap->start_ns)
        return;
    struct mp_totals *totals = &mp_live_heap_totals(heap, block)->totals;
    totals->calls++;
    totals->bytes += block->size;
}

static inline void mp_live_heap_count_live(struct mp_live_heap *heap,
                                           const struct mp_live_block *block, uint64_t bytes,
                                           bool is_new_block)
{
    if (block->allocated_ns < heap->start_ns)
        return;
    struct mp_site_totals *site = mp_live_heap_totals(heap, block);
    struct mp_totals *totals = &site->totals;
    site->changed = true;
    totals->live_blocks += is_new_block;
    totals->live_bytes += bytes;
    if (totals->live_bytes >= totals->peak_bytes) {
        totals->peak_bytes = totals->live_bytes;
        totals->peak_blocks = totals->live_blocks;
    }
}

static inline void mp_live_heap_count_released(struct mp_live_heap *heap,
                                               const struct mp_live_block *block, uint64_t bytes,
                                               bool is_gone)
{
    if (block->allocated_ns < heap->start_ns)
        return;
    struct mp_site_totals *site = mp_live_heap_totals(heap, block);
    site->changed = true;
    site->totals.live_blocks -= is_gone;
    site->totals.live_bytes -= bytes;
}

/* mp_live_heap_add_block, with its usual case. */
static inline void mp_live_heap_add_quickly(struct mp_live_heap *heap, struct mp_live_block block)
{
    if (G_UNLIKELY(!mp_block_grid_suits(block.start, block.size, block.thread) ||
                   block.size < heap->min_block_bytes ||
                   !mp_block_grid_try_add(heap->grid, &block))) {
        const struct mp_live_block copy = block; /* so that block can stay in registers */
        mp_live_heap_add_block(heap, &copy);
        return;
    }
    heap->now_ns = MAX(heap->now_ns, block.allocated_ns);
    mp_live_heap_count_call(heap, &block);
    mp_live_heap_count_live(heap, &block, block.size, true);
}

/* The usual case of mp_live_heap_remove_block. False if that is needed. */
static inline bool mp_live_heap_try_remove(struct mp_live_heap *heap, uint64_t start,
                                           uint64_t time_ns)
{
    struct mp_live_block block;
    if (G_UNLIKELY(heap->has_named_ranges || !mp_block_grid_try_remove(heap->grid, start, &block)))
        return false;
    heap->now_ns = MAX(heap->now_ns, time_ns);
    mp_live_heap_count_released(heap, &block, block.size, true);
    if (G_UNLIKELY(block.row))
        mp_live_heap_end_block_row(heap, start);
    return true;
}
