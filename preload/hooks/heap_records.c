#include "hooks/heap_records.h"

#include "real_functions.h"

MP_INLINE bool identify_stacks(struct mp_ring_writer *writer, struct mp_caller caller, size_t size,
                               const struct mp_recent_stack *latest, uint32_t *stacks)
{
    *stacks = latest ? latest->id : mp_stack_cache_search(writer, caller);
    if (MP_UNLIKELY(*stacks == MP_NO_STACK))
        return false;
    if (mp_cpython.is_readable)
        *stacks |= mp_python_stack_of_block(writer, size) << MP_SCRIPT_STACK_SHIFT;
    return true;
}

bool mp_heap_record_stacks(struct mp_ring_writer *writer, struct mp_caller caller, size_t size,
                           uint32_t *stacks)
{
    return identify_stacks(writer, caller, size, mp_stack_cache_latest(&writer->stacks, caller),
                           stacks);
}

MP_INLINE bool write_block(struct mp_ring_writer *writer, const void *block, size_t size,
                           uint32_t stacks)
{
    struct mp_record_range *record = mp_ring_writer_reserve(
        writer, MP_RECORD_ALLOC, sizeof *record, stacks,
        size < MP_LARGE_BLOCK_BYTES ? MP_URGENCY_ROUTINE : MP_URGENCY_IMPORTANT);
    if (MP_UNLIKELY(!record))
        return false;
    record->address = (uintptr_t)block;
    record->size = size;
    mp_ring_writer_publish(writer);
    return true;
}

bool mp_heap_record_block(struct mp_ring_writer *writer, const void *block, size_t size,
                          uint32_t stacks)
{
    return write_block(writer, block, size, stacks);
}

void *mp_heap_record_alloc_with(struct mp_ring_writer *writer, void *block, size_t size,
                                struct mp_caller caller, const struct mp_recent_stack *latest)
{
    uint32_t stacks;
    if (!latest)
        mp_loaded_code_watch_loader();
    bool written = identify_stacks(writer, caller, size, latest, &stacks) &&
                   write_block(writer, block, size, stacks);
    writer->last_allocation = (uintptr_t)block;
    mp_ring_writer_leave(writer);
    if (MP_UNLIKELY(!written))
        mp_ring_writer_count_drop(0, false);
    return block;
}

void *mp_heap_record_alloc(void *block, size_t size, struct mp_caller caller)
{
    if (!block)
        return block;
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    if (MP_LIKELY(writer))
        return mp_heap_record_alloc_with(writer, block, size, caller,
                                         mp_stack_cache_latest(&writer->stacks, caller));
    mp_ring_writer_count_drop(0, false);
    return block;
}

void mp_heap_record_end_outer_call(void *block, size_t size, struct mp_caller caller)
{
    if (!mp_self.writer || mp_self.writer->last_allocation != (uintptr_t)block)
        mp_heap_record_alloc_inline(block, size, caller);
}

void *mp_heap_record_release_with(struct mp_ring_writer *writer, void *block,
                                  enum mp_record_type type)
{
    struct mp_record_value *record = NULL;
    if (MP_LIKELY(writer)) {
        record = mp_ring_writer_reserve(writer, type, sizeof *record, 0, MP_URGENCY_ROUTINE);
        if (MP_LIKELY(record)) {
            record->value = (uintptr_t)block;
            mp_ring_writer_publish(writer);
        }
        mp_ring_writer_leave(writer);
    }
    if (MP_UNLIKELY(!record))
        mp_ring_writer_count_drop((uintptr_t)block, false);
    return block;
}

void *mp_heap_record_release(void *block, enum mp_record_type type)
{
    mp_real();
    if (!block)
        return block;
    if (MP_UNLIKELY(block == mp_sampled.program_stack))
        mp_signal_stack_releasing();
    mp_loaded_code_watch_loader();
    return mp_heap_record_release_with(mp_ring_writer_enter(), block, type);
}
