#include "record/track/script_types.h"

#include "util/clock.h"

enum { MOST_UNCONFIRMED = 1 << 16 };

/* The read comes after the sample, when the block may have passed to another object. So it counts
 * only once the records show that the block outlived it. */
struct read_type {
    uint64_t start, allocated_ns, read_ns;
    uint32_t object_id;
    char name[];
};

static void confirm_types(struct mp_tracked_process *process, uint64_t now_ns)
{
    GQueue *queue = &process->script.read_types;
    while (queue->head && ((const struct read_type *)queue->head->data)->read_ns < now_ns) {
        g_autofree struct read_type *type = g_queue_pop_head(queue);
        struct mp_live_block block;
        if (mp_blocks_find(process->heap.blocks, type->start, &block) &&
            block.start == type->start && block.allocated_ns == type->allocated_ns)
            mp_writer_block_type(process->tracker->writer, type->object_id, type->name);
    }
}

void mp_script_types_note_sample(struct mp_tracked_process *process,
                                 const struct mp_sample_row *sample)
{
    struct mp_script_runtime *runtime = &process->script;
    confirm_types(process, sample->time_ns);
    struct mp_live_block block;
    if (!sample->in_block || !mp_blocks_find(process->heap.blocks, sample->access.address, &block))
        return;
    uint32_t object_id = mp_live_heap_object(&process->heap, &block);
    const char *native = g_hash_table_lookup(runtime->native_types, GUINT_TO_POINTER(object_id));
    if (native)
        mp_writer_block_type(process->tracker->writer, object_id, native);
    if (native || runtime->read_types.length == MOST_UNCONFIRMED)
        return;
    g_autofree char *name = runtime->interpreter->read_type(
        runtime->found, &(struct mp_memory_reader){mp_process_read_later, process}, block.start,
        block.size);
    if (!name)
        return;
    struct read_type *type = g_malloc(sizeof *type + strlen(name) + 1);
    *type = (struct read_type){block.start, block.allocated_ns, mp_now_ns(), object_id};
    memcpy(type->name, name, strlen(name) + 1);
    g_queue_push_tail(&runtime->read_types, type);
}
