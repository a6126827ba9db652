#include "record/merge/queue.h"

static uint64_t time_at(const GPtrArray *heap, size_t index)
{
    return index < heap->len ? ((const struct mp_queue *)heap->pdata[index])->next_ns : UINT64_MAX;
}

void mp_queues_reorder_first(GPtrArray *heap)
{
    for (size_t index = 0;;) {
        size_t child = 2 * index + 1;
        child += time_at(heap, child + 1) < time_at(heap, child);
        if (time_at(heap, child) >= time_at(heap, index))
            return;
        void *held = heap->pdata[index];
        heap->pdata[index] = heap->pdata[child];
        heap->pdata[child] = held;
        index = child;
    }
}

void mp_queues_remove_first(GPtrArray *heap)
{
    g_ptr_array_remove_index_fast(heap, 0);
    mp_queues_reorder_first(heap);
}

uint64_t mp_queues_second_ns(const GPtrArray *heap)
{
    return MIN(time_at(heap, 1), time_at(heap, 2));
}
