/* profile_load.c: reads a capture's tables into a profile, with placeholders for missing rows. */
#include "capture/profile.h"

#include "capture/column_reader.h"
#include "capture/format.h"
#include "language/language.h"

#include <string.h>

static const struct mp_process missing_process = {.name = "?"};
static const struct mp_thread missing_thread = {.process = &missing_process, .name = "?"};
static const struct mp_function missing_function = {.name = "?"};
static const struct mp_frame missing_frame = {.function = &missing_function};
static const struct mp_location missing_location = {.frame_count = 1, .frames = &missing_frame};
static const struct mp_stack missing_stack = {.location = &missing_location};

static const void *find_or(GArray *array, int64_t id, const void *placeholder)
{
    const void *row = mp_id_array_find(array, id);
    return row ? row : placeholder;
}

static int64_t number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static const char *text_or(struct mp_profile *profile, sqlite3_stmt *row, int column,
                           const char *fallback)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    if (!text)
        return fallback;
    g_autofree char *valid = g_utf8_make_valid(text, sqlite3_column_bytes(row, column));
    return g_string_chunk_insert_const(profile->strings, valid);
}

static void add_fact(struct mp_profile *profile, sqlite3_stmt *row, GArray *facts)
{
    struct mp_fact fact = {.is_number = sqlite3_column_type(row, 1) == SQLITE_INTEGER};
    fact.key = text_or(profile, row, 0, "?");
    fact.number = number(row, 1);
    fact.text = text_or(profile, row, 1, NULL);
    if (fact.text)
        g_array_append_val(facts, fact);
}

static void load_meta(struct mp_profile *profile, sqlite3_stmt *row)
{
    add_fact(profile, row, profile->facts);
}

static void load_loss(struct mp_profile *profile, sqlite3_stmt *row)
{
    add_fact(profile, row, profile->losses);
}

static void load_warning(struct mp_profile *profile, sqlite3_stmt *row)
{
    g_ptr_array_add(profile->warnings, (char *)text_or(profile, row, 0, "?"));
}

static void load_term(struct mp_profile *profile, sqlite3_stmt *row)
{
    static const char *const fields[MP_TERM_COUNT] = {"reason", "direction", "level",
                                                      "tlb",    "snoop",     "pattern"};
    const char *field = text_or(profile, row, 0, "?");
    for (size_t term = 0; term < MP_TERM_COUNT; term++) {
        if (strcmp(field, fields[term]) == 0)
            profile->terms[term][(uint8_t)number(row, 1)] = text_or(profile, row, 2, NULL);
    }
}

static void load_process(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_process *process = mp_id_array_add(profile->processes, number(row, 0));
    if (!process)
        return;
    process->pid = (int32_t)number(row, 1);
    process->generation = number(row, 2);
    process->name = text_or(profile, row, 3, "?");
    process->host = mp_profile_text(profile, "host");
}

static void load_host(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_process *process = mp_id_array_find(profile->processes, number(row, 0));
    if (!process)
        return;
    process->host = text_or(profile, row, 1, NULL);
    profile->has_several_hosts |=
        process->host != g_array_index(profile->processes, struct mp_process, 0).host;
}

static void load_thread(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_thread *thread = mp_id_array_add(profile->threads, number(row, 0));
    if (!thread)
        return;
    thread->process = find_or(profile->processes, number(row, 1), &missing_process);
    thread->tid = (int32_t)number(row, 2);
    thread->name = text_or(profile, row, 3, "?");
}

static void load_mark(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_mark mark = {number(row, 0), number(row, 1), text_or(profile, row, 2, "?")};
    g_array_append_val(profile->marks, mark);
}

static void load_cpu(struct mp_profile *profile, sqlite3_stmt *row)
{
    const int32_t unknown = -1, node = (int32_t)number(row, 1);
    while (profile->cpu_nodes->len < number(row, 0))
        g_array_append_val(profile->cpu_nodes, unknown);
    g_array_append_val(profile->cpu_nodes, node);
}

static void load_module(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_module *module = mp_id_array_add(profile->modules, number(row, 0));
    if (!module)
        return;
    module->path = text_or(profile, row, 1, "?");
    module->name = basename(module->path);
    module->is_script = strcmp(module->path, MP_SCRIPT_MODULE) == 0;
    module->is_interpreter = mp_language_interpreter_of(module->path) != NULL;
    module->has_symbols = number(row, 2);
    module->has_lines = number(row, 3);
    module->build_id = text_or(profile, row, 4, NULL);
}

static void load_module_time(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_module *module = mp_id_array_find(profile->modules, number(row, 0));
    if (module)
        module->modified_ns = number(row, 1);
}

static void load_function(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_function *function = mp_id_array_add(profile->functions, number(row, 0));
    if (!function)
        return;
    function->module = mp_id_array_find(profile->modules, number(row, 1));
    function->name = text_or(profile, row, 2, "?");
    function->named = number(row, 3);
}

static void load_location(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_location *location = mp_id_array_add(profile->locations, number(row, 0));
    if (location)
        location->address = number(row, 1);
}

static void load_frame(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_location *location = mp_id_array_find(profile->locations, number(row, 0));
    if (!location)
        return;
    struct mp_frame frame = {
        .function = find_or(profile->functions, number(row, 1), &missing_function),
        .file = text_or(profile, row, 2, NULL),
        .line = number(row, 3),
    };
    g_array_append_val(profile->frames, frame);
    location->frame_count++;
}

static void note_file(const struct mp_frame *frame)
{
    struct mp_function *function = (struct mp_function *)frame->function;
    if (!function->id || !frame->file)
        return;
    function->has_several_files |= function->file && function->file != frame->file;
    function->file = function->has_several_files ? NULL : frame->file;
}

/* Frames were loaded in the order of their locations, and their array will not move any more. */
static void link_frames(struct mp_profile *profile)
{
    size_t next = 0;
    for (size_t i = 0; i < profile->locations->len; i++) {
        struct mp_location *location = &g_array_index(profile->locations, struct mp_location, i);
        location->frames = location->frame_count
                               ? &g_array_index(profile->frames, struct mp_frame, next)
                               : &missing_frame;
        next += location->frame_count;
        location->frame_count = MAX(location->frame_count, 1);
        note_file(mp_location_outermost(location));
    }
}

struct stack_loading {
    struct mp_profile *profile;
    GArray *caller_ids;
    int64_t last_id;
};

enum { STACK_ID, STACK_CALLER, STACK_LOCATION, STACK_COLUMNS };

static bool add_stacks(const struct mp_column_batch *batch, void *context)
{
    struct stack_loading *loading = context;
    struct mp_profile *profile = loading->profile;
    struct mp_stack stacks[MP_BATCH_ROWS];
    uint32_t caller_ids[MP_BATCH_ROWS], count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        int64_t id = batch->values[STACK_ID][i], caller = batch->values[STACK_CALLER][i];
        if (id <= loading->last_id || id > UINT32_MAX)
            continue;
        const struct mp_location *location = MP_ID_ARRAY_FIND(
            profile->locations, struct mp_location, batch->values[STACK_LOCATION][i]);
        loading->last_id = id;
        caller_ids[count] = caller > 0 && caller < id ? caller : 0; /* which rules out cycles */
        stacks[count++] = (struct mp_stack){.id = id,
                                            .complete = !(batch->known[i] >> STACK_CALLER & 1),
                                            .location = location ? location : &missing_location};
    }
    g_array_append_vals(profile->stacks, stacks, count);
    g_array_append_vals(loading->caller_ids, caller_ids, count);
    return true;
}

static bool has_script(const struct mp_profile *profile)
{
    for (guint i = 0; i < profile->modules->len; i++) {
        if (g_array_index(profile->modules, struct mp_module, i).is_script)
            return true;
    }
    return false;
}

/* Callers are linked in a second pass, because the array may move while it grows. */
static bool load_stacks(struct mp_profile *profile, struct mp_error *err)
{
    static const char *const names[STACK_COLUMNS] = {"id", "caller_id", "location_id"};
    g_autoptr(GArray) caller_ids = g_array_new(false, false, sizeof(uint32_t));
    struct mp_column_request request = {"stack", names, (1 << STACK_COLUMNS) - 1, add_stacks,
                                        &(struct stack_loading){profile, caller_ids, 0}};
    if (!mp_columns_read(profile->reader, &request, err))
        return false;
    bool may_be_in_script = has_script(profile); /* which spares three cache misses for each */
    for (size_t i = 0; i < caller_ids->len; i++) {
        struct mp_stack *stack = &g_array_index(profile->stacks, struct mp_stack, i);
        stack->caller = MP_ID_ARRAY_FIND(profile->stacks, struct mp_stack,
                                         g_array_index(caller_ids, uint32_t, i));
        stack->complete |= stack->caller && stack->caller->complete;
        stack->in_script =
            may_be_in_script && ((stack->caller && stack->caller->in_script) ||
                                 mp_function_is_script(stack->location->frames->function));
    }
    return true;
}

static void load_region(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_region *region = mp_id_array_add(profile->regions, number(row, 0));
    if (!region)
        return;
    region->kind = mp_memory_kind_parse((const char *)sqlite3_column_text(row, 1));
    region->name = text_or(profile, row, 2, "?");
    region->bytes = number(row, 3);
}

static void load_object(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_object *object = mp_id_array_add(profile->objects, number(row, 0));
    if (!object)
        return;
    object->kind = mp_memory_kind_parse((const char *)sqlite3_column_text(row, 1));
    object->name = text_or(profile, row, 2, NULL);
    object->stack = mp_id_array_find(profile->stacks, number(row, 3));
    object->module = mp_id_array_find(profile->modules, number(row, 4));
    object->bytes = number(row, 5);
    object->address = number(row, 6);
}

static void load_typed_blocks(struct mp_profile *profile, sqlite3_stmt *row)
{
    struct mp_typed_blocks blocks = {mp_id_array_find(profile->objects, number(row, 0)),
                                     text_or(profile, row, 1, "?"), number(row, 2)};
    if (blocks.object)
        g_array_append_val(profile->typed_blocks, blocks);
}

static void load_call(struct mp_profile *profile, sqlite3_stmt *row)
{
    const struct mp_location *location = mp_id_array_find(profile->locations, number(row, 0));
    uint64_t depth = number(row, 1);
    if (!location || location->frames == &missing_frame || depth >= location->frame_count)
        return;
    struct mp_allocating_call *call = g_new(struct mp_allocating_call, 1);
    *call = (struct mp_allocating_call){
        .receiver = text_or(profile, row, 2, NULL),
        .owner = text_or(profile, row, 3, NULL),
        .type = text_or(profile, row, 4, NULL),
        .type_bytes = number(row, 5),
        .made_type = number(row, 6),
        .returns = number(row, 7),
        .builds_owner = number(row, 8),
    };
    g_ptr_array_add(profile->calls, call);
    ((struct mp_frame *)location->frames)[depth].call = call;
}

static void add_allocation(const struct mp_object *object,
                           const struct mp_process *process G_GNUC_UNUSED,
                           const struct mp_allocations *part, void *context G_GNUC_UNUSED)
{
    mp_allocations_add(&((struct mp_object *)object)->allocations, part);
}

/* Each table comes after those that it refers to. */
static const struct table_loader {
    void (*load)(struct mp_profile *profile, sqlite3_stmt *row);
    const char *sql;
} tables[] = {
    {load_meta, "SELECT key, value FROM meta"},
    {load_loss, "SELECT kind, count FROM loss"},
    {load_warning, "SELECT text FROM warning ORDER BY rowid"},
    {load_term, "SELECT field, code, name FROM term"},
    {load_process, "SELECT id, pid, generation, name FROM process ORDER BY id"},
    {load_thread, "SELECT id, process_id, tid, name FROM thread ORDER BY id"},
    {load_mark, "SELECT process_id, time_ns, mark.name FROM mark JOIN thread ON id = thread_id"
                " ORDER BY 1, 2, mark.rowid"},
    {load_cpu, "SELECT id, coalesce(node, -1) FROM cpu WHERE id BETWEEN 0 AND 65535 ORDER BY id"},
    {load_module, "SELECT id, path, has_symbols, has_lines, build_id FROM module ORDER BY id"},
    {load_function, "SELECT id, module_id, name, named FROM function ORDER BY id"},
    {load_location, "SELECT id, address FROM location ORDER BY id"},
    {load_frame, "SELECT location_id, function_id, path, line FROM frame"
                 " LEFT JOIN file ON file.id = file_id ORDER BY location_id, depth"},
    {load_region, "SELECT id, kind, name, bytes FROM region ORDER BY id"},
};
/* These come after the stacks. Only merged captures have hosts. */
static const struct table_loader objects = {
    load_object,
    "SELECT id, kind, name, stack_id, module_id, bytes, address FROM object ORDER BY id"};
static const struct table_loader hosts = {load_host, "SELECT process_id, host FROM process_host"};
/* These come last. Older captures lack the column. */
static const struct {
    const char *table, *column;
    struct table_loader loader;
} additions[] = {
    {"module", "modified_ns", {load_module_time, "SELECT id, modified_ns FROM module"}},
    {"block_type", "name", {load_typed_blocks, "SELECT object_id, name, blocks FROM block_type"}},
    {"allocating_call",
     "returns",
     {load_call, "SELECT location_id, depth, receiver, owner, type, type_bytes, made_type, returns,"
                 " builds_owner FROM allocating_call"}},
};

static bool load_table(struct mp_profile *profile, const struct table_loader *table,
                       struct mp_error *err)
{
    sqlite3_stmt *row = mp_reader_prepare(profile->reader, table->sql, err);
    while (row && sqlite3_step(row) == SQLITE_ROW)
        table->load(profile, row);
    return mp_reader_finish(profile->reader, row, err);
}

static bool load(struct mp_profile *profile, bool merged, struct mp_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!load_table(profile, &tables[i], err))
            return false;
    }
    link_frames(profile);
    if (!load_stacks(profile, err) || !load_table(profile, &objects, err) ||
        !mp_profile_each_allocation(profile, add_allocation, NULL, err) ||
        (merged && !load_table(profile, &hosts, err)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(additions); i++) {
        if (mp_reader_has_column(profile->reader, additions[i].table, additions[i].column) &&
            !load_table(profile, &additions[i].loader, err))
            return false;
    }
    profile->block_query = mp_reader_prepare(
        profile->reader, "SELECT " MP_BLOCK_COLUMNS " FROM block WHERE id = ?", err);
    return profile->block_query != NULL;
}

struct mp_profile *mp_profile_read(struct mp_reader *reader, bool merged, struct mp_error *err)
{
    struct mp_profile *profile = g_new(struct mp_profile, 1);
    *profile = (struct mp_profile){
        .facts = g_array_new(false, false, sizeof(struct mp_fact)),
        .losses = g_array_new(false, false, sizeof(struct mp_fact)),
        .warnings = g_ptr_array_new(),
        .processes = mp_id_array_new(sizeof(struct mp_process)),
        .threads = mp_id_array_new(sizeof(struct mp_thread)),
        .modules = mp_id_array_new(sizeof(struct mp_module)),
        .functions = mp_id_array_new(sizeof(struct mp_function)),
        .locations = mp_id_array_new(sizeof(struct mp_location)),
        .stacks = mp_id_array_new(sizeof(struct mp_stack)),
        .regions = mp_id_array_new(sizeof(struct mp_region)),
        .objects = mp_id_array_new(sizeof(struct mp_object)),
        .marks = g_array_new(false, false, sizeof(struct mp_mark)),
        .typed_blocks = g_array_new(false, false, sizeof(struct mp_typed_blocks)),
        .cpu_nodes = g_array_new(false, false, sizeof(int32_t)),
        .reader = reader,
        .frames = g_array_new(false, false, sizeof(struct mp_frame)),
        .calls = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 16),
    };
    if (profile->reader && load(profile, merged, err))
        return profile;
    mp_profile_close(profile);
    return NULL;
}

struct mp_profile *mp_profile_open(const char *path, struct mp_error *err)
{
    return mp_profile_read(mp_reader_open(path, err), false, err);
}

void mp_profile_close(struct mp_profile *profile)
{
    if (!profile)
        return;
    GArray *arrays[] = {profile->facts,     profile->losses,      profile->processes,
                        profile->threads,   profile->modules,     profile->functions,
                        profile->locations, profile->stacks,      profile->regions,
                        profile->objects,   profile->frames,      profile->marks,
                        profile->cpu_nodes, profile->typed_blocks};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(profile->warnings);
    g_ptr_array_unref(profile->calls);
    g_string_chunk_free(profile->strings);
    sqlite3_finalize(profile->block_query);
    mp_reader_close(profile->reader);
    g_free(profile);
}

const struct mp_thread *mp_profile_thread(const struct mp_profile *profile, int64_t id)
{
    return find_or(profile->threads, id, &missing_thread);
}

const struct mp_stack *mp_profile_stack(const struct mp_profile *profile, int64_t id)
{
    return find_or(profile->stacks, id, &missing_stack);
}

bool mp_profile_each_allocation(const struct mp_profile *profile, mp_allocation_visitor *visit,
                                void *context, struct mp_error *err)
{
    static const char sql[] = "SELECT object_id, process_id, calls, bytes, peak_bytes, peak_blocks,"
                              " live_bytes, live_blocks FROM allocation";
    sqlite3_stmt *row = mp_reader_prepare(profile->reader, sql, err);
    while (row && sqlite3_step(row) == SQLITE_ROW) {
        const struct mp_object *object = mp_id_array_find(profile->objects, number(row, 0));
        struct mp_allocations part = {
            .calls = number(row, 2),
            .bytes = number(row, 3),
            .peak_bytes = number(row, 4),
            .peak_blocks = number(row, 5),
            .live_bytes = number(row, 6),
            .live_blocks = number(row, 7),
            .parts = 1,
        };
        if (object)
            visit(object, find_or(profile->processes, number(row, 1), &missing_process), &part,
                  context);
    }
    return mp_reader_finish(profile->reader, row, err);
}
