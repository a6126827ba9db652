/* heap_records.h: writes the records of heap blocks to the calling thread's ring, for the malloc
 * and operator new hooks. hook_malloc.c defines the functions that are not inline. */
#pragma once

#include "sampling/signal_stack.h"
#include "transport/ring_writer.h"

enum { MP_LARGE_BLOCK_BYTES = 64 << 10 };

/* The argument for the record of a block or a mapping: the native stack, and any script's. */
MP_INLINE bool mp_heap_record_stacks(struct mp_ring_writer *writer, struct mp_caller caller,
                                     size_t size, uint32_t *stacks)
{
    *stacks = mp_stack_cache_identify(writer, &writer->stacks, caller);
    if (MP_UNLIKELY(*stacks == MP_NO_STACK))
        return false;
    if (MP_UNLIKELY(mp_cpython.is_readable))
        *stacks |= mp_python_stack_of_block(writer, size) << MP_SCRIPT_STACK_SHIFT;
    return true;
}

/* False if the record was dropped. */
MP_INLINE bool mp_heap_record_block(struct mp_ring_writer *writer, const void *block, size_t size,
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

/* Call after the real function. Accepts NULL. */
MP_INLINE void mp_heap_record_alloc_inline(const void *block, size_t size, struct mp_caller caller)
{
    if (MP_UNLIKELY(!block))
        return;
    mp_loaded_code_watch_loader();
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    bool written = false;
    if (MP_LIKELY(writer)) {
        uint32_t stacks;
        written = mp_heap_record_stacks(writer, caller, size, &stacks) &&
                  mp_heap_record_block(writer, block, size, stacks);
        writer->last_allocation = (uintptr_t)block;
        mp_ring_writer_leave(writer);
    }
    if (MP_UNLIKELY(!written))
        mp_ring_writer_count_drop(0, false);
    MP_KEEP_FRAME();
}

/* Leaves the writer, which may be NULL. */
MP_INLINE void mp_heap_record_release_with(struct mp_ring_writer *writer, const void *block,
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
}

/* Call before the real function. type is MP_RECORD_FREE or MP_RECORD_REALLOC. Accepts NULL. */
MP_INLINE void mp_heap_record_release_inline(const void *block, enum mp_record_type type)
{
    if (!block)
        return;
    if (MP_UNLIKELY(block == mp_sampled.program_stack))
        mp_signal_stack_releasing();
    mp_loaded_code_watch_loader();
    mp_heap_record_release_with(mp_ring_writer_enter(), block, type);
}

/* Out of line, for the rarer hooks. */
void mp_heap_record_alloc(const void *block, size_t size, struct mp_caller caller);
void mp_heap_record_free(const void *block);

/* Put these around a real function that may itself call a hook, so that the block is recorded only
 * once. */
MP_INLINE void mp_heap_record_begin_outer_call(void)
{
    if (mp_self.writer)
        mp_self.writer->last_allocation = 0;
}
void mp_heap_record_end_outer_call(const void *block, size_t size, struct mp_caller caller);
