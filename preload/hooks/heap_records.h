/* heap_records.h: writes the records of heap blocks to the calling thread's ring, for the malloc
 * and operator new hooks. hook_malloc.c defines the functions that are not inline. */
#pragma once

#include "sampling/signal_stack.h"
#include "transport/ring_writer.h"

enum { MP_LARGE_BLOCK_BYTES = 64 << 10 };

/* Call after the real function. Accepts NULL. */
MP_INLINE void mp_heap_record_alloc_inline(const void *block, size_t size, struct mp_caller caller)
{
    if (MP_UNLIKELY(!block))
        return;
    mp_loaded_code_watch_loader();
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    struct mp_record_range *record = NULL;
    if (MP_LIKELY(writer)) {
        uint32_t stack = mp_stack_cache_identify(writer, &writer->stacks, caller);
        if (MP_LIKELY(stack != MP_NO_STACK))
            record = mp_ring_writer_reserve(writer, MP_RECORD_ALLOC, sizeof *record, stack,
                                            size < MP_LARGE_BLOCK_BYTES ? MP_URGENCY_ROUTINE
                                                                        : MP_URGENCY_IMPORTANT);
        if (MP_LIKELY(record)) {
            record->address = (uintptr_t)block;
            record->size = size;
            mp_ring_writer_publish(writer);
        }
        writer->last_allocation = (uintptr_t)block;
        mp_ring_writer_leave(writer);
    }
    if (MP_UNLIKELY(!record))
        mp_ring_writer_count_drop(0, false);
    MP_KEEP_FRAME();
}

/* Call before the real function. type is MP_RECORD_FREE or MP_RECORD_REALLOC. Accepts NULL. */
MP_INLINE void mp_heap_record_release_inline(const void *block, enum mp_record_type type)
{
    if (!block)
        return;
    if (MP_UNLIKELY(block == mp_sampled.program_stack))
        mp_signal_stack_releasing();
    mp_loaded_code_watch_loader();
    struct mp_ring_writer *writer = mp_ring_writer_enter();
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

/* Out of line, for the rarer hooks. */
void mp_heap_record_alloc(const void *block, size_t size, struct mp_caller caller);
void mp_heap_record_free(const void *block);

/* Put these around a real function that may itself call a hook, so that the block is recorded only
 * once. */
void mp_heap_record_begin_outer_call(void);
void mp_heap_record_end_outer_call(const void *block, size_t size, struct mp_caller caller);
