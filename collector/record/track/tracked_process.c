#include "record/track/tracked_process.h"

#include "memprof_records.h"
#include "record/track/script_runtime.h"

#include <string.h>

struct mp_inheritance *mp_inheritance_new(struct mp_tracked_process *parent)
{
    struct mp_inheritance *inheritance = g_new0(struct mp_inheritance, 1);
    const struct mp_lost_records *lost = &parent->lost;
    mp_address_space_init(&inheritance->space, &parent->space);
    mp_live_heap_init(&inheritance->heap, parent->tracker->writer, &parent->heap);
    inheritance->lost_before_ns =
        MAX(MAX(lost->blocks_before_ns, lost->mappings_before_ns), lost->inherited_before_ns);
    return inheritance;
}

void mp_inheritance_watch(struct mp_inheritance *inheritance, struct mp_tracked_process *parent)
{
    inheritance->watched = parent;
    parent->pending_forks = g_slist_prepend(parent->pending_forks, inheritance);
}

void mp_inheritance_unwatch(struct mp_inheritance *inheritance)
{
    struct mp_tracked_process *parent = g_steal_pointer(&inheritance->watched);
    if (parent)
        parent->pending_forks = g_slist_remove(parent->pending_forks, inheritance);
}

void mp_inheritance_discard(struct mp_inheritance *inheritance)
{
    if (!inheritance)
        return;
    mp_inheritance_unwatch(inheritance);
    mp_address_space_clear(&inheritance->space);
    mp_live_heap_clear(&inheritance->heap);
    g_free(inheritance);
}

static void take_inheritance(struct mp_tracked_process *process, struct mp_inheritance *inheritance)
{
    if (!inheritance) {
        mp_address_space_init(&process->space, NULL);
        mp_live_heap_init(&process->heap, process->tracker->writer, NULL);
        return;
    }
    mp_inheritance_unwatch(inheritance);
    process->space = inheritance->space;
    process->heap = inheritance->heap;
    process->lost.inherited_before_ns = inheritance->lost_before_ns;
    process->lost.any_dropped = inheritance->lost_before_ns != 0;
    g_free(inheritance);
}

struct mp_tracked_process *mp_process_begin(struct mp_tracker *tracker,
                                            const struct mp_process_origin *origin,
                                            struct mp_inheritance *inheritance)
{
    static const struct mp_process_handles no_handles = {-1, -1, -1, 0};
    struct mp_tracked_process *process = g_new(struct mp_tracked_process, 1);
    *process = (struct mp_tracked_process){
        .tracker = tracker,
        .link = {.data = process},
        .command = g_strdup(origin->command),
        .owner = origin->owner,
        .handles = origin->handles ? *origin->handles : no_handles,
        .threads = g_hash_table_new(NULL, NULL),
        .thread_areas = mp_ranges_open(mp_region_clear),
        .untimed = MP_UNTIMED_COUNT,
    };
    g_strlcpy(process->name, origin->name, sizeof process->name);
    process->row = (struct mp_process_row){.parent_id = origin->parent_id,
                                           .generation = origin->generation,
                                           .pid = origin->pid,
                                           .name = process->name,
                                           .command = process->command,
                                           .start_ns = origin->time_ns};
    take_inheritance(process, inheritance);
    process->heap.min_block_bytes = tracker->min_block_bytes;
    process->lost.any_dropped |= tracker->min_block_bytes != 0;
    process->space.modules = &tracker->modules;
    process->space.handles = &process->handles;
    process->space.owner = &process->owner;
    mp_writer_process(tracker->writer, &process->row);
    g_queue_push_tail_link(&tracker->processes, &process->link);
    return process;
}

void mp_process_end(struct mp_tracked_process *process, uint64_t time_ns)
{
    g_autoptr(GList) threads = g_hash_table_get_values(process->threads);
    for (const GList *thread = threads; thread; thread = thread->next)
        mp_thread_end(thread->data, time_ns);
    mp_script_process_end(process);
    mp_jit_end(process);
    while (process->pending_forks)
        mp_inheritance_unwatch(process->pending_forks->data);
    if (process->samples < MP_SAMPLES_BEFORE_ALLOCATOR)
        mp_allocator_describe(process);
    process->row.end_ns = time_ns;
    mp_writer_process(process->tracker->writer, &process->row);
    mp_live_heap_flush(&process->heap, process->row.id);
    mp_live_heap_clear(&process->heap);
    mp_address_space_clear(&process->space);
    mp_ranges_close(process->thread_areas);
    mp_process_handles_close(&process->handles);
    g_queue_unlink(&process->tracker->processes, &process->link);
    g_hash_table_destroy(process->threads);
    g_free(process->line_history);
    g_free(process->command);
    g_free(process);
}

struct mp_tracked_thread *mp_process_find_thread(const struct mp_tracked_process *process,
                                                 int32_t tid)
{
    return g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));
}

struct mp_tracked_thread *mp_process_thread(struct mp_tracked_process *process, int32_t tid,
                                            int32_t parent_tid, uint64_t time_ns)
{
    struct mp_tracked_thread *thread = mp_process_find_thread(process, tid);
    if (thread)
        return thread;
    const struct mp_tracked_thread *parent = mp_process_find_thread(process, parent_tid);
    thread = g_new0(struct mp_tracked_thread, 1);
    thread->process = process;
    g_strlcpy(thread->name, parent ? parent->name : process->name, sizeof thread->name);
    thread->row = (struct mp_thread_row){.process_id = process->row.id,
                                         .parent_id = parent ? parent->row.id : 0,
                                         .tid = tid,
                                         .name = thread->name,
                                         .start_ns = time_ns};
    mp_writer_thread(process->tracker->writer, &thread->row);
    g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

void mp_thread_rename(struct mp_tracked_thread *thread, const char *name)
{
    struct mp_tracked_process *process = thread->process;
    if (!*name || strncmp(thread->name, name, sizeof thread->name - 1) == 0)
        return;
    g_strlcpy(thread->name, name, sizeof thread->name);
    mp_writer_thread(process->tracker->writer, &thread->row);
    if (thread->row.tid == process->row.pid) {
        g_strlcpy(process->name, name, sizeof process->name);
        mp_writer_process(process->tracker->writer, &process->row);
    }
}

struct mp_mapped_region *mp_thread_add_area(const struct mp_tracked_thread *thread,
                                            enum mp_memory_kind kind, uint64_t start, uint64_t end)
{
    if (start >= end)
        return NULL;
    struct mp_mapped_region *area = mp_region_new(
        kind, g_strdup_printf("[%s:%d]", mp_memory_kind_name(kind), thread->row.tid), end - start);
    mp_ranges_set(thread->process->thread_areas, start, end, area);
    return area;
}

/* A new thread may already have taken over the memory. */
static void release_area(struct mp_tracked_thread *thread, struct mp_mapped_region *area,
                         uint64_t address)
{
    const struct mp_range *range = mp_ranges_find(thread->process->thread_areas, address);
    if (range && range->value == area)
        mp_ranges_erase(thread->process->thread_areas, range->start, range->end);
    if (area)
        mp_region_release(area);
}

void mp_thread_end(struct mp_tracked_thread *thread, uint64_t time_ns)
{
    struct mp_tracked_process *process = thread->process;
    mp_switch_counts_end_thread(thread, time_ns);
    mp_script_thread_end(thread);
    thread->row.end_ns = time_ns;
    mp_writer_thread(process->tracker->writer, &thread->row);
    release_area(thread, thread->stack, thread->stack_start);
    release_area(thread, thread->tls, thread->tls_start);
    g_hash_table_remove(process->threads, GINT_TO_POINTER(thread->row.tid));
    g_free(thread);
}

void mp_process_map(struct mp_tracked_process *process, const struct mp_map *map)
{
    /* The library changes the protection of its stubs around each trace. */
    if (mp_process_is_library(process, map->start) && mp_region_kind_of(map) != MP_MEMORY_FILE)
        return;
    mp_address_space_map(&process->space, map);
    /* If a file is mapped over an anonymous span, a raw system call must have unmapped it. */
    const struct mp_live_span *span =
        mp_ranges_value(process->heap.spans[MP_SPAN_MAPPING], map->start);
    if (span && !span->is_file && mp_region_kind_of(map) == MP_MEMORY_FILE)
        mp_live_heap_erase_spans(&process->heap, MP_SPAN_MAPPING, map->start, map->end,
                                 process->heap.now_ns);
}

static bool is_known_data(const struct mp_tracked_process *process, uint64_t address)
{
    const struct mp_mapped_region *region = mp_ranges_value(process->space.regions, address);
    return region && !region->executable;
}

struct mp_place mp_process_place(struct mp_tracked_process *process, uint64_t address)
{
    const struct mp_tracker *tracker = process->tracker;
    if ((int64_t)address < 0 && tracker->kernel_names) {
        const char *name = mp_kernel_names_find(tracker->kernel_names, address);
        return mp_writer_label(tracker->writer, "[kernel]", name ? name : "[kernel]", 0);
    }
    const struct mp_loaded_module *loaded = mp_address_space_code(&process->space, address);
    if (loaded)
        return (struct mp_place){mp_module_id(loaded->module), address - loaded->bias};
    const struct mp_generated *code = mp_jit_function(process, address);
    if (code)
        return mp_writer_label(tracker->writer, MP_GENERATED_MODULE, code->name,
                               address - code->start);
    const struct mp_mapped_region *region = mp_ranges_value(process->space.regions, address);
    return region && region->executable && region->kind != MP_MEMORY_KERNEL
               ? mp_unnamed_code_place(process, address)
               : (struct mp_place){.address = address};
}

uint32_t mp_process_stack(struct mp_tracked_process *process, const uint64_t *addresses,
                          size_t count, bool complete, bool *through_library)
{
    struct mp_place places[MP_MAX_FRAMES];
    size_t kept = 0;
    for (size_t i = 0; i < count && i < MP_MAX_FRAMES; i++) {
        bool is_ours = mp_process_is_library(process, addresses[i]);
        if (is_ours && through_library)
            *through_library = true;
        if (is_ours && count > 1)
            continue;
        places[kept] = mp_process_place(process, addresses[i]);
        /* A bad frame pointer leads to words that are not return addresses. */
        if (kept > 0 && !places[kept].module_id && is_known_data(process, addresses[i])) {
            complete = false;
            break;
        }
        kept++;
    }
    if (kept == 0)
        places[kept++] = (struct mp_place){0};
    return mp_writer_stack(process->tracker->writer, places, kept, complete);
}
