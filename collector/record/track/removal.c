#include "record/track/removal.h"

static struct mp_live_heap *child_heap(const GSList *fork)
{
    return &((struct mp_inheritance *)fork->data)->heap;
}

void mp_removal_clear(struct mp_removal *removal)
{
    mp_saved_spans_clear(&removal->spans);
    mp_ranges_close(removal->regions);
    mp_ranges_close(removal->loaded_modules);
    *removal = (struct mp_removal){0};
}

void mp_remove_block(struct mp_tracked_process *process, uint64_t start, uint64_t time_ns,
                     struct mp_removal *removal)
{
    struct mp_live_heap *heap = &process->heap;
    struct mp_live_block block;
    for (const GSList *fork = process->pending_forks; G_UNLIKELY(fork); fork = fork->next)
        mp_live_heap_remove_block(child_heap(fork), start, time_ns, &block, NULL);
    struct mp_saved_spans names = {0};
    if (!mp_live_heap_remove_block(heap, start, time_ns, &block, removal ? &names : NULL) ||
        !removal)
        return;
    mp_removal_clear(removal);
    removal->block = block;
    removal->spans = names;
}

void mp_remove_spans(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                     uint64_t time_ns)
{
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++) {
        mp_live_heap_erase_spans(&process->heap, kind, start, end, time_ns);
        for (const GSList *fork = process->pending_forks; fork; fork = fork->next)
            mp_live_heap_erase_spans(child_heap(fork), kind, start, end, time_ns);
    }
}

void mp_removal_copy_mappings(struct mp_removal *removal, const struct mp_tracked_process *process,
                              uint64_t start, uint64_t end)
{
    mp_removal_clear(removal);
    removal->start = start;
    removal->end = end;
    removal->regions = mp_ranges_fork_part(process->space.regions, start, end);
    mp_live_heap_save_spans(&process->heap, MP_SPAN_MAPPING, start, end, &removal->spans);
}

void mp_remove_mappings(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                        uint64_t time_ns, struct mp_removal *removal)
{
    if (removal) {
        mp_removal_copy_mappings(removal, process, start, end);
        mp_live_heap_save_spans(&process->heap, MP_SPAN_NAMED, start, end, &removal->spans);
        removal->loaded_modules = mp_address_space_copy_loaded(&process->space, start, end);
    }
    mp_remove_spans(process, start, end, time_ns);
    mp_address_space_unmap(&process->space, start, end);
}

void mp_removal_undo(struct mp_removal *removal, struct mp_tracked_process *process)
{
    const struct mp_live_block *block = &removal->block;
    if (block->start)
        mp_live_heap_restore_block(&process->heap, block);
    /* A removal from mp_removal_copy_mappings has no loaded modules, and nothing to put back. */
    if (block->start || removal->loaded_modules) {
        mp_live_heap_restore_spans(&process->heap, &removal->spans);
        for (const GSList *fork = process->pending_forks; fork; fork = fork->next)
            mp_live_heap_restore_in_child(child_heap(fork), block, &removal->spans);
    }
    if (removal->loaded_modules) {
        mp_ranges_put_all_back(process->space.regions, removal->regions);
        mp_ranges_put_all_back(process->space.loaded_modules, removal->loaded_modules);
    }
    mp_removal_clear(removal);
}

/* Where a removed piece lands when the whole removal moves to [start, end). */
static struct mp_range destination(const struct mp_removal *from, const struct mp_range *piece,
                                   uint64_t start, uint64_t end, bool may_grow)
{
    uint64_t distance = start - from->start;
    bool grows = may_grow && piece->end == from->end;
    return (struct mp_range){piece->start + distance, grows ? end : MIN(piece->end + distance, end),
                             NULL};
}

void mp_removal_move(struct mp_removal *removal, struct mp_tracked_process *process, uint64_t start,
                     uint64_t end, uint64_t time_ns)
{
    mp_remove_mappings(process, start, end, time_ns, NULL);
    for (struct mp_range piece = {0}; mp_ranges_next(removal->regions, &piece, removal->end);) {
        struct mp_range to = destination(removal, &piece, start, end, true);
        if (to.start < to.end)
            mp_address_space_move_region(&process->space, &piece, to.start, to.end);
    }
    for (int kind = 0; kind < MP_SPAN_KINDS; kind++) {
        const struct mp_ranges *spans = removal->spans.pieces[kind];
        for (struct mp_range piece = {0}; mp_ranges_next(spans, &piece, removal->end);) {
            struct mp_range to = destination(removal, &piece, start, end, kind == MP_SPAN_MAPPING);
            struct mp_live_span span = *(const struct mp_live_span *)piece.value;
            span.block.start = to.start;
            span.block.size = to.end - to.start;
            if (to.start < to.end)
                mp_live_heap_add_span(&process->heap, kind, &span, false);
        }
    }
    mp_removal_clear(removal);
}
