#include "record/track/replay.h"

#include "record/track/tail_calls.h"

#include <string.h>

/* A stack whose addresses are kept in order to name it again: generated code may be replaced, and
 * an interpreter runs many lines of a script. */
struct mp_kept_stack {
    uint64_t version; /* mp_jit_version when it was last named */
    uint32_t heap_site;
    uint32_t count;
    bool complete;
    uint64_t calls[];
};

static void clear_stack(void *stack)
{
    g_free(((struct mp_defined_stack *)stack)->kept);
}

void mp_replay_init(struct mp_replay *replay, struct mp_tracked_process *process)
{
    *replay = (struct mp_replay){
        .process = process, .stacks = g_array_new(FALSE, TRUE, sizeof(struct mp_defined_stack))};
    g_array_set_clear_func(replay->stacks, clear_stack);
}

void mp_replay_clear(struct mp_replay *replay)
{
    g_clear_pointer(&replay->stacks, g_array_unref);
    mp_script_ids_clear(&replay->script_ids);
    mp_removal_clear(&replay->resizing);
    mp_removal_clear(&replay->unmapping);
}

bool mp_record_is_whole(const struct mp_record *record)
{
    static const struct {
        uint16_t bytes;
        bool has_text;
    } shapes[] = {
        [MP_RECORD_ALLOC] = {sizeof(struct mp_record_range), false},
        [MP_RECORD_FREE] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_REALLOC] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_REALLOC_FAILED] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_STACK] = {sizeof(struct mp_record_stack), false},
        [MP_RECORD_MAP] = {sizeof(struct mp_record_map), true},
        [MP_RECORD_UNMAP] = {sizeof(struct mp_record_range), false},
        [MP_RECORD_UNMAP_FAILED] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_REMAP_FROM] = {sizeof(struct mp_record_range), false},
        [MP_RECORD_REMAP_TO] = {sizeof(struct mp_record_range), false},
        [MP_RECORD_MAPS] = {sizeof(struct mp_record_text), true},
        [MP_RECORD_THREAD] = {sizeof(struct mp_record_thread), false},
        [MP_RECORD_FORK] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_FORKED] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_FORK_FAILED] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_SAMPLE] = {sizeof(struct mp_record_sample), false},
        [MP_RECORD_TRACE] = {sizeof(struct mp_record_trace), false},
        [MP_RECORD_USAGE] = {sizeof(struct mp_record_usage), false},
        [MP_RECORD_BREAK] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_MARK] = {sizeof(struct mp_record_text), true},
        [MP_RECORD_NAME_RANGE] = {sizeof(struct mp_record_name_range), true},
        [MP_RECORD_SHORT_BASE] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_INTERPRETER] = {sizeof(struct mp_record_interpreter), true},
        [MP_RECORD_SCRIPT_CODE] = {sizeof(struct mp_record_script_code), false},
        [MP_RECORD_SCRIPT_CALL] = {sizeof(struct mp_record_script_call), false},
        [MP_RECORD_SCRIPT_SAMPLE] = {sizeof(struct mp_record_value), false},
        [MP_RECORD_FOREIGN_PROGRAM] = {sizeof(struct mp_record_text), true},
    };
    if (record->type >= G_N_ELEMENTS(shapes))
        return true;
    size_t bytes = record->words * sizeof(uint64_t), fixed = shapes[record->type].bytes;
    return bytes >= fixed && (!shapes[record->type].has_text ||
                              memchr((const char *)record + fixed, '\0', bytes - fixed));
}

static uint32_t site_for(struct mp_tracked_process *process, enum mp_memory_kind kind,
                         const char *name, uint32_t stack_id)
{
    return mp_live_heap_site(&process->heap,
                             mp_writer_object(process->tracker->writer, kind, name, stack_id, 0));
}

static void refresh_names(struct mp_tracked_process *process, struct mp_defined_stack *stack,
                          uint64_t time_ns)
{
    struct mp_kept_stack *kept = stack->kept;
    process->jit.now_ns = time_ns;
    if (!kept || kept->version == mp_jit_version(process))
        return;
    stack->stack_id =
        mp_process_allocation_stack(process, kept->calls, kept->count, kept->complete);
    kept->version = mp_jit_version(process);
    kept->heap_site = MP_NO_SITE;
}

static uint32_t find_heap_site(struct mp_tracked_process *process, struct mp_defined_stack *stack,
                               uint64_t time_ns)
{
    refresh_names(process, stack, time_ns);
    uint32_t *site = stack->kept ? &stack->kept->heap_site : &stack->heap_site;
    if (*site == MP_NO_SITE)
        *site = site_for(process, MP_MEMORY_HEAP, NULL, stack->stack_id);
    return *site;
}

/* MP_NO_SITE unless the record has a script's stack that names its memory. stack may be NULL. */
static uint32_t find_script_site(const struct mp_replay *replay, const struct mp_record *record,
                                 const struct mp_defined_stack *stack, enum mp_memory_kind kind,
                                 const char *name)
{
    uint32_t id = (record->argument & ~MP_SCRIPT_STACK_ALONE) >> MP_SCRIPT_STACK_SHIFT;
    struct mp_native_stack native = {0};
    if (stack && (!id || !stack->kept))
        return MP_NO_SITE;
    if (stack)
        native = (struct mp_native_stack){stack->kept->calls, stack->kept->count, stack->stack_id};
    return mp_script_site(replay->process, &replay->script_ids, id, stack ? &native : NULL, kind,
                          name);
}

uint32_t mp_replay_find_site(struct mp_replay *replay, const struct mp_record *record,
                             uint64_t time_ns)
{
    if (record->argument & MP_SCRIPT_STACK_ALONE)
        return find_script_site(replay, record, NULL, MP_MEMORY_HEAP, NULL);
    struct mp_defined_stack *stack = mp_replay_stack(replay, record);
    if (G_UNLIKELY(!stack))
        return MP_NO_SITE;
    uint32_t site = find_script_site(replay, record, stack, MP_MEMORY_HEAP, NULL);
    return site != MP_NO_SITE ? site : find_heap_site(replay->process, stack, time_ns);
}

static bool has_generated_code(const struct mp_tracked_process *process, const uint64_t *calls,
                               uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (!mp_ranges_find(process->space.loaded_modules, calls[i]) &&
            !mp_process_is_library(process, calls[i]))
            return true;
    }
    return false;
}

static bool define_stack(struct mp_replay *replay, const struct mp_record_stack *record)
{
    size_t room = record->header.words - sizeof *record / sizeof(uint64_t);
    uint32_t id = record->header.argument;
    if (record->count == 0 || record->count > MIN(room, MP_MAX_FRAMES) || id >= MP_MAX_STACK_IDS)
        return false;
    uint64_t calls[MP_MAX_FRAMES];
    for (uint32_t i = 0; i < record->count; i++)
        calls[i] = record->return_addresses[i] - 1;
    if (id >= replay->stacks->len)
        g_array_set_size(replay->stacks, id + 1);
    struct mp_tracked_process *process = replay->process;
    struct mp_defined_stack *stack = &g_array_index(replay->stacks, struct mp_defined_stack, id);
    clear_stack(stack);
    *stack = (struct mp_defined_stack){
        .stack_id = mp_process_allocation_stack(process, calls, record->count, record->complete),
        .heap_site = MP_NO_SITE};
    if (!replay->script_ids.calls && !has_generated_code(process, calls, record->count))
        return true;
    stack->kept = g_malloc(sizeof *stack->kept + record->count * sizeof *calls);
    *stack->kept = (struct mp_kept_stack){mp_jit_version(process), MP_NO_SITE, record->count,
                                          record->complete};
    memcpy(stack->kept->calls, calls, record->count * sizeof *calls);
    return true;
}

/* With perf events, the kernel's own record has just described this mapping. */
static void describe_region(struct mp_tracked_process *process, const struct mp_record_map *record)
{
    bool is_file = record->flags & MP_MAP_FILE;
    if (is_file ? !record->path[0]
                : !process->tracker->plan->uses_signal &&
                      mp_ranges_find(process->space.regions, record->address))
        return;
    const char *anonymous = record->flags & MP_MAP_BREAK ? "[heap]" : "//anon";
    mp_address_space_map(&process->space,
                         &(struct mp_map){.start = record->address,
                                          .end = record->address + record->size,
                                          .file_offset = record->file_offset,
                                          .inode = record->inode,
                                          .path = is_file ? record->path : anonymous,
                                          .executable = record->flags & MP_MAP_EXECUTABLE,
                                          .shared = record->flags & MP_MAP_SHARED});
}

static bool map(struct mp_replay *replay, const struct mp_record_map *record, uint64_t time_ns)
{
    struct mp_tracked_process *process = replay->process;
    struct mp_defined_stack *stack = mp_replay_stack(replay, &record->header);
    if (!stack)
        return false;
    refresh_names(process, stack, time_ns);
    mp_jit_note_mapping(process, record->address, record->address + record->size,
                        record->flags & MP_MAP_EXECUTABLE);
    mp_remove_spans(process, record->address, record->address + record->size, time_ns);
    describe_region(process, record);
    if (record->flags & MP_MAP_BY_ALLOCATOR)
        return true;
    bool is_file = record->flags & MP_MAP_FILE;
    const struct mp_mapped_region *region =
        is_file ? mp_address_space_region(&process->space, record->address) : NULL;
    const char *name = region ? region->name : NULL;
    uint32_t site =
        record->flags & MP_MAP_SCRIPT_FRAMES && process->script.interpreter
            ? site_for(process, MP_MEMORY_MMAP, process->script.interpreter->call_stack_name, 0)
            : find_script_site(replay, &record->header, stack, MP_MEMORY_MMAP, name);
    struct mp_live_span span = {
        .block = {.start = record->address,
                  .size = record->size,
                  .allocated_ns = time_ns,
                  .site = site != MP_NO_SITE
                              ? site
                              : site_for(process, MP_MEMORY_MMAP, name, stack->stack_id),
                  .thread = replay->thread_id},
        .is_file = is_file};
    mp_live_heap_add_span(&process->heap, MP_SPAN_MAPPING, &span, true);
    return true;
}

static void unmap(struct mp_replay *replay, const struct mp_record_range *record, uint64_t time_ns)
{
    uint64_t start = record->address, end = start + record->size;
    const struct mp_range *mapping =
        mp_ranges_find(replay->process->heap.spans[MP_SPAN_MAPPING], start);
    if (record->size == 0 && mapping && mapping->start == start)
        end = mapping->end;
    mp_remove_mappings(replay->process, start, end, time_ns, &replay->unmapping);
}

static void begin_move(struct mp_replay *replay, const struct mp_record_range *record,
                       uint64_t time_ns)
{
    uint64_t start = record->address, end = start + record->size;
    if (record->header.argument == MP_REMAP_KEEPS_SOURCE)
        mp_removal_copy_mappings(&replay->unmapping, replay->process, start, end);
    else
        mp_remove_mappings(replay->process, start, end, time_ns, &replay->unmapping);
}

static void end_move(struct mp_replay *replay, const struct mp_record_range *record,
                     uint64_t time_ns)
{
    uint64_t start = record->address, end = start + record->size;
    bool in_place = start == replay->unmapping.start;
    mp_jit_note_mapping(replay->process, in_place ? replay->unmapping.end : start, end, false);
    mp_removal_move(&replay->unmapping, replay->process, start, end, time_ns);
}

static void name_range(struct mp_replay *replay, const struct mp_record_name_range *record,
                       uint64_t time_ns)
{
    struct mp_tracked_process *process = replay->process;
    if (!record->name[0]) {
        mp_live_heap_erase_spans(&process->heap, MP_SPAN_NAMED, record->address,
                                 record->address + record->size, time_ns);
        return;
    }
    struct mp_live_span span = {
        .block = {.start = record->address,
                  .size = record->size,
                  .allocated_ns = time_ns,
                  .site = site_for(process, MP_MEMORY_NAMED, record->name, 0),
                  .thread = replay->thread_id}};
    mp_live_heap_add_span(&process->heap, MP_SPAN_NAMED, &span, true);
}

static void rename_from_record(struct mp_tracked_thread *thread, const char *unterminated)
{
    char name[MP_NAME_BYTES] = {0};
    memcpy(name, unterminated, sizeof name - 1);
    mp_thread_rename(thread, name);
}

static void begin_thread(struct mp_replay *replay, const struct mp_record_thread *record,
                         uint64_t time_ns)
{
    struct mp_tracked_process *process = replay->process;
    int32_t tid = (int32_t)record->header.argument;
    /* A ring passes to a new thread only when its last thread has ended. */
    struct mp_tracked_thread *former = mp_process_find_thread(process, replay->tid);
    if (former && former->row.id == replay->thread_id && tid != replay->tid)
        mp_thread_end(former, time_ns);
    struct mp_tracked_thread *thread = mp_process_thread(process, tid, record->parent_tid, time_ns);
    replay->tid = tid;
    replay->thread_id = thread->row.id;
    rename_from_record(thread, record->name);
    if (thread->stack || thread->tls)
        return;
    thread->thread_pointer = record->thread_pointer;
    thread->stack_start = record->stack_start;
    thread->tls_start = record->tls_start;
    thread->stack =
        mp_thread_add_area(thread, MP_MEMORY_STACK, record->stack_start, record->stack_end);
    thread->tls = mp_thread_add_area(thread, MP_MEMORY_TLS, record->tls_start, record->tls_end);
}

void mp_replay_sample(struct mp_replay *replay, const struct mp_record_sample *record,
                      uint64_t time_ns)
{
    struct mp_tracked_thread *thread = mp_process_thread(replay->process, replay->tid, 0, time_ns);
    rename_from_record(thread, record->thread_name);
    const struct mp_perf_record sample = {
        .kind = MP_PERF_SAMPLE,
        .time_ns = time_ns,
        .cpu = (int32_t)record->header.argument,
        .sample = {.ip = record->registers.value[MP_PC],
                   .registers = record->registers,
                   .has_registers = true,
                   .stack = record->stack,
                   .stack_bytes = record->header.words * sizeof(uint64_t) - sizeof *record},
    };
    mp_thread_sample(thread, MP_ROLE_SAMPLER, &sample);
}

static void exit_thread(struct mp_replay *replay, uint64_t time_ns)
{
    /* With perf events, samples go on until the kernel's own record of the exit. */
    struct mp_tracked_thread *thread = mp_process_find_thread(replay->process, replay->tid);
    if (thread && replay->process->tracker->plan->uses_signal)
        mp_thread_end(thread, time_ns);
}

bool mp_replay_record(struct mp_replay *replay, const struct mp_record *record, uint64_t time_ns)
{
    struct mp_tracked_process *process = replay->process;
    const void *whole = record;
    if (record->type >= MP_RECORD_INTERPRETER && record->type <= MP_RECORD_SCRIPT_SAMPLE)
        return mp_script_record(process, replay->tid, &replay->script_ids, record);
    process->jit.now_ns = time_ns;
    switch (record->type) {
    case MP_RECORD_REALLOC_FAILED:
        if (replay->resizing.block.start == ((const struct mp_record_value *)whole)->value)
            mp_removal_undo(&replay->resizing, process);
        break;
    case MP_RECORD_STACK:
        return define_stack(replay, whole);
    case MP_RECORD_MAP:
        return map(replay, whole, time_ns);
    case MP_RECORD_UNMAP:
        unmap(replay, whole, time_ns);
        break;
    case MP_RECORD_UNMAP_FAILED:
        if (replay->unmapping.start == ((const struct mp_record_value *)whole)->value)
            mp_removal_undo(&replay->unmapping, process);
        break;
    case MP_RECORD_REMAP_FROM:
        begin_move(replay, whole, time_ns);
        break;
    case MP_RECORD_REMAP_TO:
        end_move(replay, whole, time_ns);
        break;
    case MP_RECORD_MAPS:
        replay->listed_to = record->argument ? 0 : replay->listed_to;
        mp_address_space_read_listing(&process->space, ((const struct mp_record_text *)whole)->text,
                                      &replay->listed_to);
        break;
    case MP_RECORD_SHORT_BASE:
        replay->short_base = ((const struct mp_record_value *)whole)->value >>
                             MP_SHORT_ADDRESS_BITS << MP_SHORT_ADDRESS_BITS;
        break;
    case MP_RECORD_BREAK:
        process->space.first_break = ((const struct mp_record_value *)whole)->value;
        break;
    case MP_RECORD_THREAD:
        begin_thread(replay, whole, time_ns);
        break;
    case MP_RECORD_THREAD_EXIT:
        exit_thread(replay, time_ns);
        break;
    case MP_RECORD_TRACE:
        return mp_thread_trace(mp_process_thread(process, replay->tid, 0, time_ns), whole, time_ns);
    case MP_RECORD_UNTIMED:
        process->untimed = MIN(record->argument, MP_UNTIMED_COUNT);
        break;
    case MP_RECORD_MARK:
        mp_writer_mark(process->tracker->writer, time_ns, replay->thread_id,
                       ((const struct mp_record_text *)whole)->text);
        break;
    case MP_RECORD_NAME_RANGE:
        name_range(replay, whole, time_ns);
        break;
    default:
        break;
    }
    return true;
}
