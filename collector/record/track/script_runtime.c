#include "language/language.h"
#include "record/track/script_types.h"
#include "util/hash.h"
#include "util/number_map.h"

enum {
    SAMPLES_BEFORE_WARNING = 50,
    MOST_QUEUED_STACKS = 4096,
    /* The interpreter's frames before a native module's, such as PyMem_Malloc. */
    MOST_LEADING_FRAMES = 1,
};

struct mp_script_call {
    struct mp_script_call *caller;
    struct mp_place place;
    uint32_t depth;
    enum mp_script_stack root; /* only the roots have depth 0 */
    uint32_t number;           /* unique in the process */
    uint32_t own_site; /* for blocks from the interpreter's allocator, plus one; 0 until needed */
};

struct queued_stack {
    uint64_t registers_digest;
    const struct mp_script_call *call;
};

static guint hash_call(const void *key)
{
    const struct mp_script_call *call = key;
    return (guint)mp_hash_bits((uintptr_t)call->caller + call->place.address + call->root, 32);
}

static gboolean calls_are_equal(const void *left, const void *right)
{
    const struct mp_script_call *a = left, *b = right;
    return a->caller == b->caller && a->place.address == b->place.address && a->root == b->root;
}

static struct mp_script_call *intern_call(struct mp_script_runtime *runtime,
                                          struct mp_script_call wanted)
{
    struct mp_script_call *call = g_hash_table_lookup(runtime->calls, &wanted);
    if (call)
        return call;
    wanted.number = g_hash_table_size(runtime->calls);
    g_hash_table_add(runtime->calls, call = g_memdup2(&wanted, sizeof wanted));
    return call;
}

/* NULL for an id that was never defined. */
static struct mp_script_call *call_by_id(const struct mp_script_ids *ids, uint32_t id)
{
    return ids->calls && id < ids->calls->len ? g_array_index(ids->calls, void *, id) : NULL;
}

static void clear_code(void *data)
{
    struct mp_script_code *code = data;
    g_free(code->function);
    g_free(code->file);
    g_clear_pointer(&code->lines, g_array_unref);
}

void mp_script_ids_clear(struct mp_script_ids *ids)
{
    g_clear_pointer(&ids->codes, g_array_unref);
    g_clear_pointer(&ids->calls, g_array_unref);
}

static bool is_readable(const struct mp_script_runtime *runtime)
{
    return runtime->found && runtime->found->support == MP_INTERPRETER_READABLE;
}

static void warn(const struct mp_tracked_process *process, const struct mp_interpreter *interpreter,
                 const struct mp_record_interpreter *found)
{
    g_autofree char *text = interpreter->explain(found);
    mp_writer_warn(process->tracker->writer, "%s", text);
}

/* Each ring begins with one of these. */
static bool note_interpreter(struct mp_tracked_process *process, struct mp_script_ids *ids,
                             const struct mp_record_interpreter *record)
{
    const struct mp_interpreter *interpreter = mp_language_interpreter(record->header.argument);
    if (!interpreter)
        return false;
    if (record->support == MP_INTERPRETER_RESTARTED)
        warn(process, interpreter, record);
    struct mp_script_runtime *runtime = &process->script;
    if (!runtime->found) {
        runtime->interpreter = interpreter;
        runtime->found = g_memdup2(record, record->header.words * sizeof(uint64_t));
        runtime->calls = g_hash_table_new_full(hash_call, calls_are_equal, g_free, NULL);
        runtime->native_types = g_hash_table_new(NULL, NULL);
        runtime->heap_sites = mp_number_map_new();
    }
    if (ids->calls || !is_readable(runtime))
        return true;
    ids->codes = g_array_new(false, true, sizeof(struct mp_script_code));
    g_array_set_clear_func(ids->codes, clear_code);
    ids->calls = g_array_new(false, true, sizeof(void *));
    for (enum mp_script_stack root = 0; root < MP_SCRIPT_FIRST_CALL; root++) {
        struct mp_script_call *call = intern_call(runtime, (struct mp_script_call){.root = root});
        g_array_append_val(ids->calls, call);
    }
    return true;
}

static bool define_code(const struct mp_script_runtime *runtime, struct mp_script_ids *ids,
                        const struct mp_record_script_code *record)
{
    uint32_t id = record->header.argument;
    uint64_t bytes = (uint64_t)record->function.length * record->function.character_bytes +
                     (uint64_t)record->file.length * record->file.character_bytes +
                     record->line_table_bytes;
    if (id >= MP_MAX_SCRIPT_CODES ||
        sizeof *record + bytes > record->header.words * sizeof(uint64_t))
        return false;
    g_array_set_size(ids->codes, MAX(ids->codes->len, id + 1));
    struct mp_script_code *code = &g_array_index(ids->codes, struct mp_script_code, id);
    clear_code(code);
    *code = runtime->interpreter->read_code(runtime->found, record);
    return true;
}

static uint32_t line_at(const struct mp_script_code *code, int32_t offset)
{
    const struct mp_script_line *runs = (const void *)code->lines->data;
    size_t low = 0, high = code->lines->len - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (runs[middle].end_offset > (uint32_t)MAX(offset, 0))
            high = middle;
        else
            low = middle + 1;
    }
    /* A function's prologue and a loop's jump may have no line. They belong to their neighbour. */
    size_t neighbour = low > 0 ? low - 1 : MIN(1, code->lines->len - 1);
    return runs[low].line || runs[low].end_offset == UINT32_MAX ? runs[low].line
                                                                : runs[neighbour].line;
}

static bool define_call(struct mp_tracked_process *process, struct mp_script_ids *ids,
                        const struct mp_record_script_call *record)
{
    uint32_t id = record->header.argument;
    struct mp_script_call *call = call_by_id(ids, record->caller);
    const struct mp_script_code *code =
        record->code < ids->codes->len
            ? &g_array_index(ids->codes, struct mp_script_code, record->code)
            : NULL;
    if (id < MP_SCRIPT_FIRST_CALL || id >= MP_MAX_SCRIPT_CALLS || !call || !code || !code->lines ||
        call->depth == MP_MAX_SCRIPT_FRAMES)
        return false;
    if (code->lines->len > 0) {
        uint32_t line = line_at(code, record->offset);
        g_autofree char *file = call->depth == 0 && call->root == MP_SCRIPT_OUTSIDE
                                    ? process->script.interpreter->first_file(code, line)
                                    : NULL;
        struct mp_place place =
            mp_writer_script_line(process->tracker->writer, MP_SCRIPT_MODULE, code->function,
                                  file ? file : code->file, line);
        call = intern_call(&process->script, (struct mp_script_call){.caller = call,
                                                                     .place = place,
                                                                     .depth = call->depth + 1,
                                                                     .root = call->root});
    }
    g_array_set_size(ids->calls, MAX(ids->calls->len, id + 1));
    g_array_index(ids->calls, void *, id) = call;
    return true;
}

static bool queue_stack(struct mp_tracked_thread *thread, const struct mp_script_ids *ids,
                        const struct mp_record_value *record)
{
    struct queued_stack stack = {record->value, call_by_id(ids, record->header.argument)};
    if (!thread || !stack.call)
        return stack.call != NULL;
    if (thread->script_stacks.length == MOST_QUEUED_STACKS)
        g_free(g_queue_pop_head(&thread->script_stacks));
    g_queue_push_tail(&thread->script_stacks, g_memdup2(&stack, sizeof stack));
    return true;
}

bool mp_script_record(struct mp_tracked_process *process, int32_t tid, struct mp_script_ids *ids,
                      const struct mp_record *record)
{
    const void *whole = record;
    if (record->type == MP_RECORD_INTERPRETER)
        return note_interpreter(process, ids, whole);
    if (!ids->calls)
        return false;
    if (record->type == MP_RECORD_SCRIPT_CODE)
        return define_code(&process->script, ids, whole);
    if (record->type == MP_RECORD_SCRIPT_CALL)
        return define_call(process, ids, whole);
    return queue_stack(mp_process_find_thread(process, tid), ids, whole);
}

static const char *module_at(const struct mp_tracked_process *process, uint64_t address)
{
    const struct mp_loaded_module *loaded = mp_ranges_value(process->space.loaded_modules, address);
    return loaded ? loaded->module->path : "";
}

/* The native frames that run on a script's behalf: those inside the interpreter's. */
struct native_part {
    uint64_t addresses[MP_MAX_FRAMES - MP_MAX_SCRIPT_FRAMES];
    size_t count;
    bool is_in_interpreter; /* its first frame is the interpreter's */
    bool through_library;
};

/* False if no interpreter called them, as in the threads of a program that embeds one. */
static bool find_native_part(const struct mp_tracked_process *process, const uint64_t *addresses,
                             size_t count, struct native_part *part)
{
    bool meets_interpreter = false, has_ended = false;
    part->count = part->is_in_interpreter = part->through_library = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = addresses[i];
        if (mp_process_is_library(process, address)) {
            part->through_library = true;
            continue;
        }
        bool is_interpreter = process->script.interpreter->is_module(module_at(process, address));
        meets_interpreter |= is_interpreter;
        has_ended |= (is_interpreter && part->count >= MOST_LEADING_FRAMES) ||
                     part->count == G_N_ELEMENTS(part->addresses);
        part->is_in_interpreter |= is_interpreter && part->count == 0;
        if (!has_ended)
            part->addresses[part->count++] = address;
    }
    return meets_interpreter;
}

static uint32_t store_stack(struct mp_tracked_process *process, const uint64_t *addresses,
                            size_t count, const struct mp_script_call *call)
{
    struct mp_writer *writer = process->tracker->writer;
    struct mp_place places[MP_MAX_FRAMES];
    for (size_t i = 0; i < count; i++)
        places[i] = mp_process_place(process, addresses[i]);
    if (call->depth == 0)
        places[count++] = mp_writer_label(writer, MP_SCRIPT_MODULE,
                                          process->script.interpreter->frame_names[call->root], 0);
    for (; call->depth > 0; call = call->caller)
        places[count++] = call->place;
    return mp_writer_stack(writer, places, count, call->root != MP_SCRIPT_NONE);
}

static uint32_t find_site(struct mp_tracked_process *process, const struct mp_script_call *call,
                          const uint64_t *addresses, size_t count, enum mp_memory_kind kind,
                          const char *name)
{
    const struct mp_script_runtime *runtime = &process->script;
    uint32_t stack_id = call->depth > 0 ? store_stack(process, addresses, count, call) : 0;
    if (!stack_id && !name)
        name = runtime->interpreter->object_names[call->root];
    uint32_t object_id = mp_writer_object(process->tracker->writer, kind, name, stack_id, 0);
    const char *type = stack_id && count
                           ? runtime->interpreter->block_type(module_at(process, addresses[0]))
                           : NULL;
    if (type)
        g_hash_table_insert(runtime->native_types, GUINT_TO_POINTER(object_id), (char *)type);
    return mp_live_heap_site(&process->heap, object_id);
}

static uint32_t find_mixed_site(struct mp_tracked_process *process,
                                const struct mp_script_call *call,
                                const struct mp_native_stack *native, enum mp_memory_kind kind,
                                const char *name)
{
    struct native_part part;
    if (!find_native_part(process, native->addresses, native->count, &part) ||
        (call->depth == 0 && call->root != MP_SCRIPT_IMPORTING && !part.is_in_interpreter))
        return MP_NO_SITE;
    return find_site(process, call, part.addresses + part.is_in_interpreter,
                     part.count - part.is_in_interpreter, kind, name);
}

uint32_t mp_script_site(struct mp_tracked_process *process, const struct mp_script_ids *ids,
                        uint32_t script_id, const struct mp_native_stack *native,
                        enum mp_memory_kind kind, const char *name)
{
    struct mp_script_call *call = call_by_id(ids, script_id);
    if (!call)
        return MP_NO_SITE;
    if (!native) {
        if (G_UNLIKELY(!call->own_site))
            call->own_site = 1 + find_site(process, call, NULL, 0, kind, name);
        return call->own_site - 1;
    }
    if (kind != MP_MEMORY_HEAP)
        return find_mixed_site(process, call, native, kind, name);
    uint64_t key = mp_pair_key(call->number, native->id);
    uintptr_t found = mp_number_map_get(process->script.heap_sites, key);
    if (G_UNLIKELY(!found)) {
        found = (uintptr_t)find_mixed_site(process, call, native, kind, name) + 1;
        mp_number_map_set(process->script.heap_sites, key, found);
    }
    return (uint32_t)(found - 1);
}

bool mp_script_is_own_work(const struct mp_tracked_process *process, const uint64_t *addresses,
                           size_t count)
{
    const struct mp_record_interpreter *found = process->script.found;
    for (size_t i = 0; found && i < count; i++) {
        if (addresses[i] >= found->reader_start && addresses[i] < found->reader_end)
            return true;
    }
    return false;
}

/* The stacks before it were for samples that were dropped. */
static const struct mp_script_call *take_queued_call(GQueue *queue, uint64_t registers_digest)
{
    const GList *link = queue->head;
    while (link && ((const struct queued_stack *)link->data)->registers_digest != registers_digest)
        link = link->next;
    if (!link)
        return NULL;
    while (queue->head != link)
        g_free(g_queue_pop_head(queue));
    g_autofree struct queued_stack *stack = g_queue_pop_head(queue);
    return stack->call;
}

uint32_t mp_script_sample_stack(struct mp_tracked_thread *thread,
                                const struct mp_registers *registers, const uint64_t *addresses,
                                size_t count, bool *through_library)
{
    struct mp_tracked_process *process = thread->process;
    const struct mp_script_call *call =
        take_queued_call(&thread->script_stacks, mp_registers_digest(registers));
    struct native_part part;
    if (!call || !find_native_part(process, addresses, count, &part) ||
        (call->depth == 0 && !process->script.interpreter->frame_names[call->root]))
        return 0;
    if (through_library)
        *through_library |= part.through_library;
    return store_stack(process, part.addresses, part.count, call);
}

void mp_script_note_sample(struct mp_tracked_process *process, const struct mp_sample_row *sample)
{
    struct mp_script_runtime *runtime = &process->script;
    if (is_readable(runtime)) {
        mp_script_types_note_sample(process, sample);
        return;
    }
    /* Without the library no allocation is seen, and that has its own warning. */
    if (!process->library_end || runtime->unread_samples == SAMPLES_BEFORE_WARNING)
        return;
    const struct mp_interpreter *interpreter =
        mp_language_interpreter_of(module_at(process, sample->ip));
    if (interpreter && ++runtime->unread_samples == SAMPLES_BEFORE_WARNING)
        warn(process, interpreter, runtime->found);
}

void mp_script_thread_end(struct mp_tracked_thread *thread)
{
    g_queue_clear_full(&thread->script_stacks, g_free);
}

void mp_script_process_end(struct mp_tracked_process *process)
{
    struct mp_script_runtime *runtime = &process->script;
    g_queue_clear_full(&runtime->read_types, g_free);
    g_clear_pointer(&runtime->calls, g_hash_table_unref);
    g_clear_pointer(&runtime->heap_sites, mp_number_map_free);
    g_clear_pointer(&runtime->native_types, g_hash_table_unref);
    g_free(runtime->found);
}
