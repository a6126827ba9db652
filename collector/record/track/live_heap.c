#include "record/track/live_heap.h"

#include "record/track/block_batch.h"
#include "util/number_map.h"

/* In heap->sampled, a block's key is its start and a span's is its address in our memory. The top
 * bit keeps the two apart. */
static void *span_key(const struct mp_live_span *span)
{
    return (void *)((uintptr_t)span | (uintptr_t)1 << 63);
}

void mp_live_heap_init(struct mp_live_heap *heap, struct mp_writer *writer,
                       struct mp_live_heap *parent)
{
    *heap = (struct mp_live_heap){
        .writer = writer,
        .blocks = parent ? mp_blocks_fork(parent->blocks) : mp_blocks_open(),
        .sites = g_array_new(FALSE, FALSE, sizeof(struct mp_site_totals)),
        .site_of_object = mp_number_map_new(),
        .sampled = g_hash_table_new(NULL, NULL),
    };
    heap->grid = mp_blocks_grid(heap->blocks);
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++)
        heap->spans[kind] = parent ? mp_ranges_fork(parent->spans[kind]) : mp_ranges_open(NULL);
    if (!parent)
        return;
    heap->start_ns = parent->now_ns + 1;
    heap->min_block_bytes = parent->min_block_bytes;
    heap->has_named_ranges = parent->has_named_ranges;
    g_array_set_size(heap->sites, parent->sites->len);
    for (guint i = 0; i < parent->sites->len; i++)
        g_array_index(heap->sites, struct mp_site_totals, i) = (struct mp_site_totals){
            .object_id = g_array_index(parent->sites, struct mp_site_totals, i).object_id};
}

void mp_live_heap_clear(struct mp_live_heap *heap)
{
    mp_blocks_close(heap->blocks);
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++)
        mp_ranges_close(heap->spans[kind]);
    g_array_unref(heap->sites);
    mp_number_map_free(heap->site_of_object);
    g_hash_table_destroy(heap->sampled);
}

void mp_live_heap_flush(struct mp_live_heap *heap, uint32_t process_id)
{
    for (guint i = 0; i < heap->sites->len; i++) {
        struct mp_site_totals *site = &g_array_index(heap->sites, struct mp_site_totals, i);
        if (site->changed)
            mp_writer_totals(heap->writer, site->object_id, process_id, &site->totals);
        site->changed = false;
    }
}

uint32_t mp_live_heap_site(struct mp_live_heap *heap, uint32_t object_id)
{
    uintptr_t found = mp_number_map_get(heap->site_of_object, object_id);
    if (found)
        return (uint32_t)found - 1;
    uint32_t index = heap->sites->len;
    struct mp_site_totals site = {.object_id = object_id};
    g_array_append_val(heap->sites, site);
    mp_number_map_set(heap->site_of_object, object_id, index + 1);
    return index;
}

uint32_t mp_live_heap_object(const struct mp_live_heap *heap, const struct mp_live_block *block)
{
    return mp_live_heap_totals(heap, block)->object_id;
}

static uint32_t known_row(const struct mp_live_heap *heap, const void *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(heap->sampled, key));
}

static void reopen_row(struct mp_live_heap *heap, void *key, uint32_t row)
{
    if (!row)
        return;
    g_hash_table_insert(heap->sampled, key, GUINT_TO_POINTER(row));
    mp_writer_end_block(heap->writer, row, 0);
}

static void end_row(struct mp_live_heap *heap, void *key)
{
    void *row;
    if (g_hash_table_steal_extended(heap->sampled, key, NULL, &row))
        mp_writer_end_block(heap->writer, GPOINTER_TO_UINT(row), heap->now_ns);
}

static inline void forget_block(void *context, const struct mp_live_block *block)
{
    struct mp_live_heap *heap = context;
    mp_live_heap_count_released(heap, block, block->size, true);
    if (G_UNLIKELY(block->row))
        end_row(heap, (void *)block->start);
}

void mp_live_heap_add_block(struct mp_live_heap *heap, const struct mp_live_block *block)
{
    /* A record with a shared stamp may come after later ones of other threads. */
    heap->now_ns = MAX(heap->now_ns, block->allocated_ns);
    if (G_UNLIKELY(block->size < heap->min_block_bytes || !block->start))
        return;
    mp_blocks_add(heap->blocks, block, forget_block, heap);
    mp_live_heap_count_call(heap, block);
    mp_live_heap_count_live(heap, block, block->size, true);
}

void mp_live_heap_count_batch(struct mp_live_heap *heap, struct mp_block_batch *batch, uint32_t end)
{
    enum { PREFETCH_DISTANCE = 32 };
    uint32_t position = batch->position;
    for (; position < end; position++) {
        __builtin_prefetch(mp_block_batch_entry(batch, MIN(position + PREFETCH_DISTANCE, end - 1)));
        const struct mp_batch_entry *entry = mp_block_batch_entry(batch, position);
        const struct mp_live_block block = mp_batch_entry_block(entry);
        if (entry->kind < MP_ENTRY_ALLOCATED)
            break;
        heap->now_ns = MAX(heap->now_ns, entry->time_ns);
        if (entry->kind == MP_ENTRY_RELEASED) {
            forget_block(heap, &block);
        } else {
            mp_live_heap_count_call(heap, &block);
            mp_live_heap_count_live(heap, &block, block.size, true);
        }
    }
    batch->position = position;
}

bool mp_live_heap_remove_block(struct mp_live_heap *heap, uint64_t start, uint64_t time_ns,
                               struct mp_live_block *removed, struct mp_saved_spans *names)
{
    heap->now_ns = MAX(heap->now_ns, time_ns);
    if (!mp_blocks_remove(heap->blocks, start, removed))
        return false;
    if (G_UNLIKELY(removed->row))
        removed->row = known_row(heap, (void *)start);
    forget_block(heap, removed);
    if (G_UNLIKELY(heap->has_named_ranges)) {
        if (names)
            mp_live_heap_save_spans(heap, MP_SPAN_NAMED, start, start + removed->size, names);
        mp_live_heap_erase_spans(heap, MP_SPAN_NAMED, start, start + removed->size, time_ns);
    }
    return true;
}

void mp_live_heap_restore_block(struct mp_live_heap *heap, const struct mp_live_block *block)
{
    mp_blocks_add(heap->blocks, block, forget_block, heap);
    mp_live_heap_count_live(heap, block, block->size, true);
    reopen_row(heap, (void *)block->start, block->row);
}

void mp_live_heap_drop_small_blocks(struct mp_live_heap *heap, uint64_t min_block_bytes)
{
    heap->min_block_bytes = MAX(heap->min_block_bytes, min_block_bytes);
    mp_blocks_remove_smaller(heap->blocks, min_block_bytes, forget_block, heap);
}

void mp_live_heap_erase_spans(struct mp_live_heap *heap, enum mp_span_kind kind, uint64_t start,
                              uint64_t end, uint64_t time_ns)
{
    heap->now_ns = time_ns;
    for (struct mp_range piece = {.end = start}; mp_ranges_next(heap->spans[kind], &piece, end);) {
        const struct mp_live_span *span = piece.value;
        /* A span counts as released when its first byte is. */
        bool is_gone = piece.start == span->block.start;
        mp_live_heap_count_released(heap, &span->block, piece.end - piece.start, is_gone);
        if (is_gone)
            end_row(heap, span_key(span));
    }
    mp_ranges_erase(heap->spans[kind], start, end);
}

void mp_live_heap_add_span(struct mp_live_heap *heap, enum mp_span_kind kind,
                           const struct mp_live_span *span, bool is_new)
{
    uint64_t start = span->block.start, end = start + span->block.size;
    if (end <= start)
        return;
    mp_live_heap_erase_spans(heap, kind, start, end, MAX(heap->now_ns, span->block.allocated_ns));
    struct mp_live_span *box = g_rc_box_new(struct mp_live_span);
    *box = *span;
    g_hash_table_remove(heap->sampled, span_key(box)); /* an earlier span at this address */
    mp_ranges_set(heap->spans[kind], start, end, box);
    g_rc_box_release(box);
    if (is_new)
        mp_live_heap_count_call(heap, &span->block);
    mp_live_heap_count_live(heap, &span->block, span->block.size, true);
    heap->has_named_ranges |= kind == MP_SPAN_NAMED;
}

void mp_live_heap_save_spans(const struct mp_live_heap *heap, enum mp_span_kind kind,
                             uint64_t start, uint64_t end, struct mp_saved_spans *saved)
{
    saved->pieces[kind] = mp_ranges_fork_part(heap->spans[kind], start, end);
    for (struct mp_range piece = {0}; mp_ranges_next(saved->pieces[kind], &piece, end);) {
        uint32_t row = known_row(heap, span_key(piece.value));
        if (!row)
            continue;
        if (!saved->rows)
            saved->rows = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(saved->rows, piece.value, GUINT_TO_POINTER(row));
    }
}

/* Restores the pieces of the spans that were allocated before before_ns. rows may be NULL. */
static void restore_pieces(struct mp_live_heap *heap, struct mp_ranges *const *pieces,
                           GHashTable *rows, uint64_t before_ns)
{
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++) {
        for (struct mp_range piece = {0}; mp_ranges_next(pieces[kind], &piece, UINT64_MAX);) {
            const struct mp_live_span *span = piece.value;
            if (span->block.allocated_ns >= before_ns || span->block.site >= heap->sites->len)
                continue;
            mp_live_heap_erase_spans(heap, kind, piece.start, piece.end, heap->now_ns);
            mp_ranges_put_back(heap->spans[kind], &piece);
            mp_live_heap_count_live(heap, &span->block, piece.end - piece.start,
                                    piece.start == span->block.start);
            if (rows)
                reopen_row(heap, span_key(span), GPOINTER_TO_UINT(g_hash_table_lookup(rows, span)));
        }
    }
}

void mp_live_heap_restore_spans(struct mp_live_heap *heap, const struct mp_saved_spans *saved)
{
    restore_pieces(heap, saved->pieces, saved->rows, UINT64_MAX);
}

void mp_saved_spans_clear(struct mp_saved_spans *saved)
{
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++)
        g_clear_pointer(&saved->pieces[kind], mp_ranges_close);
    g_clear_pointer(&saved->rows, g_hash_table_destroy);
}

void mp_live_heap_restore_in_child(struct mp_live_heap *child, const struct mp_live_block *block,
                                   const struct mp_saved_spans *saved)
{
    if (block->start && block->allocated_ns < child->start_ns && block->site < child->sites->len)
        mp_blocks_add(child->blocks, block, forget_block, child);
    restore_pieces(child, saved->pieces, NULL, child->start_ns);
}

static uint32_t row_for(struct mp_live_heap *heap, void *key, const struct mp_live_block *block)
{
    uint32_t row = known_row(heap, key);
    if (row)
        return row;
    row = mp_writer_block(heap->writer,
                          &(struct mp_block_row){.object_id = mp_live_heap_object(heap, block),
                                                 .thread_id = block->thread,
                                                 .address = block->start,
                                                 .bytes = block->size,
                                                 .start_ns = block->allocated_ns});
    g_hash_table_insert(heap->sampled, key, GUINT_TO_POINTER(row));
    return row;
}

uint32_t mp_live_heap_block_row(struct mp_live_heap *heap, const struct mp_live_block *block)
{
    /* block->row may be the parent's, since a fork copies it. It only shows that heap->sampled may
     * have an entry. */
    uint32_t row = row_for(heap, (void *)block->start, block);
    if (!block->row)
        mp_blocks_mark_sampled(heap->blocks, block->start);
    return row;
}

uint32_t mp_live_heap_span_row(struct mp_live_heap *heap, const struct mp_live_span *span)
{
    return row_for(heap, span_key(span), &span->block);
}

void mp_live_heap_end_block_row(struct mp_live_heap *heap, uint64_t start)
{
    end_row(heap, (void *)start);
}
