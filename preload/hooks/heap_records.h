/* heap_records.h: writes the records of heap blocks to the calling thread's ring, for the malloc
 * and operator new hooks. The inline functions do only the usual case, in which they call nothing
 * and so need few registers. heap_records.c has the rest. */
#pragma once

#include "sampling/signal_stack.h"
#include "stack/loaded_code.h"
#include "transport/ring_writer.h"

#include <string.h>

enum { MP_LARGE_BLOCK_BYTES = 64 << 10 };

/* The argument for the record of a block or a mapping: the native stack, and any script's. */
bool mp_heap_record_stacks(struct mp_ring_writer *writer, struct mp_caller caller, size_t size,
                           uint32_t *stacks);
/* False if the record was dropped. */
bool mp_heap_record_block(struct mp_ring_writer *writer, const void *block, size_t size,
                          uint32_t stacks);

/* Call after the real function. Accepts NULL. Returns block, here and below. */
void *mp_heap_record_alloc(void *block, size_t size, struct mp_caller caller);
/* Leaves the writer. latest is from mp_stack_cache_latest. */
void *mp_heap_record_alloc_with(struct mp_ring_writer *writer, void *block, size_t size,
                                struct mp_caller caller, const struct mp_recent_stack *latest);

MP_INLINE void *mp_heap_record_alloc_inline(void *block, size_t size, struct mp_caller caller)
{
    struct mp_ring_writer *writer = mp_self.cycle_writer;
    uint64_t stamp;
    if (MP_UNLIKELY(!mp_ring_writer_try_enter(writer, &stamp)))
        return mp_heap_record_alloc(block, size, caller);
    const struct mp_recent_stack *stack = mp_stack_cache_latest(&writer->stacks, caller);
    uint64_t head = writer->head;
    if (MP_UNLIKELY(!stack || mp_cpython.is_readable ||
                    head + sizeof(struct mp_record_range) > writer->limit)) {
        writer->stamp = stamp;
        return mp_heap_record_alloc_with(writer, block, size, caller, stack);
    }
    struct mp_record_range *record = (struct mp_record_range *)(writer->origin + head);
    memcpy(record, &stack->first_word, sizeof stack->first_word);
    record->header.stamp = stamp;
    record->address = (uintptr_t)block;
    record->size = size;
    writer->head = head + sizeof(struct mp_record_range);
    mp_ring_writer_publish(writer);
    writer->last_allocation = (uintptr_t)block;
    mp_ring_writer_leave(writer);
    return block;
}

/* Call before the real function. type is MP_RECORD_FREE or MP_RECORD_REALLOC. Accepts NULL. */
void *mp_heap_record_release(void *block, enum mp_record_type type);
/* Leaves the writer, which may be NULL. */
void *mp_heap_record_release_with(struct mp_ring_writer *writer, void *block,
                                  enum mp_record_type type);

/* Afterwards mp_real_functions is filled in. NULL needs no test: the collector ignores it. */
MP_INLINE void *mp_heap_record_release_inline(void *block, enum mp_record_type type)
{
    struct mp_ring_writer *writer = mp_self.cycle_writer;
    uint64_t stamp;
    if (MP_UNLIKELY(block == mp_sampled.program_stack || mp_loaded_code_is_changing() ||
                    !mp_ring_writer_try_enter(writer, &stamp)))
        return mp_heap_record_release(block, type);
    uint64_t head = writer->head;
    if (MP_UNLIKELY(head + sizeof(struct mp_record_value) > writer->limit)) {
        writer->stamp = stamp;
        return mp_heap_record_release_with(writer, block, type);
    }
    *(struct mp_record_value *)(writer->origin + head) = (struct mp_record_value){
        {(uint16_t)type, sizeof(struct mp_record_value) / 8, 0, stamp}, (uintptr_t)block};
    writer->head = head + sizeof(struct mp_record_value);
    mp_ring_writer_publish(writer);
    mp_ring_writer_leave(writer);
    return block;
}

/* Put these around a real function that may itself call a hook, so that the block is recorded only
 * once. */
MP_INLINE void mp_heap_record_begin_outer_call(void)
{
    if (mp_self.writer)
        mp_self.writer->last_allocation = 0;
}
void mp_heap_record_end_outer_call(void *block, size_t size, struct mp_caller caller);
