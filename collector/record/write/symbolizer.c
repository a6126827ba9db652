/* symbolizer.c: names the places, stacks and samples of a batch. */
#include "record/write/symbolizer_state.h"

#include "binary/symbol/declarations.h"
#include "capture/module_warnings.h"
#include "record/write/annotate.h"
#include "record/write/call_rows.h"
#include "util/disk.h"

void mp_opened_module_clear(void *module)
{
    struct mp_opened_module *file = module;
    mp_close_fd(&file->fd);
    g_free(file->path);
    g_free(file->build_id);
}

static void close_module(struct module_names *module)
{
    g_clear_pointer(&module->receivers, mp_receivers_close);
    g_clear_pointer(&module->regions, g_hash_table_unref);
    g_clear_pointer(&module->names, mp_names_close);
    mp_close_fd(&module->file.fd);
}

static void clear_module(void *pointer)
{
    struct module_names *module = pointer;
    close_module(module);
    mp_opened_module_clear(&module->file);
    g_clear_pointer(&module->debug_warning, g_free);
}

/* Ids start at 1. */
static GArray *new_id_map(void)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1);
}

struct mp_symbolizer *mp_symbolizer_new(const char *const *debug_dirs, atomic_uint *last_object_id,
                                        atomic_ullong *progress)
{
    struct mp_symbolizer *symbolizer = g_new0(struct mp_symbolizer, 1);
    symbolizer->debug_dirs = g_strdupv((char **)debug_dirs);
    symbolizer->search.dirs = (const char *const *)symbolizer->debug_dirs;
    symbolizer->ids = mp_symbol_ids_new(last_object_id);
    symbolizer->spins = mp_spin_loops_new();
    symbolizer->timed = mp_timed_rows_new();
    symbolizer->modules = g_array_new(FALSE, TRUE, sizeof(struct module_names));
    g_array_set_clear_func(symbolizer->modules, clear_module);
    struct module_names no_file = {.file = {.fd = -1, .path = g_strdup("[unknown]")}};
    g_array_append_val(symbolizer->modules, no_file);
    symbolizer->locations =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct named_location)), 1);
    symbolizer->ids_of_places = new_id_map();
    symbolizer->ids_of_stacks = new_id_map();
    symbolizer->callers_of_stacks = new_id_map();
    symbolizer->stacks_in_scripts = new_id_map();
    symbolizer->ids_of_folded = g_hash_table_new(NULL, NULL);
    symbolizer->annotated_globals = g_hash_table_new(NULL, NULL);
    symbolizer->examined_stacks = g_hash_table_new(NULL, NULL);
    symbolizer->frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    symbolizer->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    symbolizer->progress = progress;
    return symbolizer;
}

void mp_symbolizer_free(struct mp_symbolizer *symbolizer)
{
    g_array_unref(symbolizer->modules);
    g_array_unref(symbolizer->locations);
    g_array_unref(symbolizer->ids_of_places);
    g_array_unref(symbolizer->ids_of_stacks);
    g_array_unref(symbolizer->callers_of_stacks);
    g_array_unref(symbolizer->stacks_in_scripts);
    g_hash_table_unref(symbolizer->ids_of_folded);
    g_hash_table_unref(symbolizer->annotated_globals);
    g_hash_table_unref(symbolizer->examined_stacks);
    g_array_unref(symbolizer->frames);
    g_hash_table_unref(symbolizer->warnings);
    g_hash_table_unref(symbolizer->spins);
    mp_timed_rows_free(symbolizer->timed);
    mp_symbol_ids_free(symbolizer->ids);
    g_strfreev(symbolizer->debug_dirs);
    g_free(symbolizer);
}

void mp_symbolizer_hurry(struct mp_symbolizer *symbolizer)
{
    symbolizer->hurried = true;
}

static void adopt_module(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                         struct mp_opened_module *file)
{
    int64_t modified_ns = file->path[0] == '/' ? mp_file_modified_ns(file->fd) : 0;
    if (modified_ns > 0)
        mp_rows_add(rows, MP_ROW_MODULE_TIME, file->id, modified_ns);
    if (file->id < symbolizer->modules->len)
        clear_module(module_by_id(symbolizer, file->id));
    else
        g_array_set_size(symbolizer->modules, file->id + 1);
    module_by_id(symbolizer, file->id)->file = *file;
    *file = (struct mp_opened_module){.fd = -1};
}

static struct mp_names *names_of(struct mp_symbolizer *symbolizer, struct module_names *module)
{
    if (module->names)
        return module->names;
    struct mp_opened_module *file = &module->file;
    struct mp_debug *debug =
        mp_debug_open(file->fd, file->path, file->build_id, &file->owner, &symbolizer->search);
    file->fd = -1;
    module->names = mp_names_open(file->path, debug);
    module->debug = debug;
    module->regions = mp_region_cache_new();
    module->readable = debug != NULL;
    if (symbolizer->hurried)
        mp_names_skip_slow_dwarf(module->names);
    return module->names;
}

static struct mp_code code_at(struct mp_symbolizer *symbolizer,
                              const struct named_location *location)
{
    return (struct mp_code){names_of(symbolizer, module_by_id(symbolizer, location->module_id)),
                            location->address, location->function_number};
}

static bool is_in_script(const struct mp_symbolizer *symbolizer,
                         const struct named_location *location)
{
    return g_strcmp0(module_by_id(symbolizer, location->module_id)->file.path, MP_SCRIPT_MODULE) ==
           0;
}

/* See mp_symbol_ids_add_frames_of. */
static const char *find_home(const struct mp_symbolizer *symbolizer,
                             const struct named_location *location)
{
    struct mp_names *names = module_by_id(symbolizer, location->module_id)->names;
    if (is_in_script(symbolizer, location))
        return g_array_index(symbolizer->frames, struct mp_source_frame, 0).file;
    return names && mp_names_has_lines(names) && !location->is_shared
               ? mp_declared_home(mp_names_scopes(names), location->address)
               : NULL;
}

/* Adds a location with the frames in symbolizer->frames. Returns its id. */
static uint32_t add_location(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                             struct named_location location)
{
    uint32_t id = symbolizer->locations->len;
    mp_rows_add(rows, MP_ROW_LOCATION, id, mp_cell_nonzero(location.module_id), location.address);
    mp_symbol_ids_add_frames_of(symbolizer->ids, rows, id, location.module_id, symbolizer->frames,
                                location.named, find_home(symbolizer, &location));
    g_array_append_val(symbolizer->locations, location);
    return id;
}

static void name_place(struct mp_symbolizer *symbolizer, struct mp_write_batch *batch,
                       const struct mp_place *place)
{
    struct named_location location = {.address = place->address, .module_id = place->module_id};
    const struct mp_source_frame *label =
        g_hash_table_lookup(batch->labels, GUINT_TO_POINTER(symbolizer->ids_of_places->len));
    if (label) {
        g_array_append_vals(g_array_set_size(symbolizer->frames, 0), label, 1);
        location.named = location.annotated = true;
    } else {
        struct mp_code code = code_at(symbolizer, &location);
        location.named = mp_code_frames(code, symbolizer->frames);
        if (mp_names_has_lines(code.names))
            mp_declarations_name_regions(mp_names_scopes(code.names),
                                         module_by_id(symbolizer, place->module_id)->regions,
                                         code.address, symbolizer->frames);
        location.is_shared = mp_names_is_shared(code.names, code.address);
    }
    uint32_t id = add_location(symbolizer, &batch->rows, location);
    g_array_append_val(symbolizer->ids_of_places, id);
}

/* A label may come for a place of an earlier batch. */
static void rename_places(struct mp_symbolizer *symbolizer, struct mp_write_batch *batch)
{
    GHashTableIter next;
    g_hash_table_iter_init(&next, batch->labels);
    for (void *place_id, *label; g_hash_table_iter_next(&next, &place_id, &label);) {
        uint32_t id = mapped_id(symbolizer->ids_of_places, GPOINTER_TO_UINT(place_id));
        if (!id)
            continue;
        g_array_append_vals(g_array_set_size(symbolizer->frames, 0), label, 1);
        mp_rows_add(&batch->rows, MP_ROW_DELETE_FRAMES, id);
        mp_symbol_ids_add_frames(symbolizer->ids, &batch->rows, id,
                                 location_by_id(symbolizer, id)->module_id, symbolizer->frames,
                                 true);
    }
}

/* For folded code, returns the location of the function that this caller calls; otherwise id. */
static uint32_t choose_folded_function(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                                       uint32_t id, uint32_t caller_id)
{
    struct named_location location = *location_by_id(symbolizer, id);
    const struct named_location *caller = location_by_id(symbolizer, caller_id);
    /* A label, such as that of generated code, has no module to look the call up in. */
    if (!location.is_shared || !caller_id || !module_by_id(symbolizer, caller->module_id)->names)
        return id;
    location.function_number = mp_names_called_function(
        code_at(symbolizer, &location).names, location.address, code_at(symbolizer, caller));
    if (!location.function_number)
        return id;
    void *key = GSIZE_TO_POINTER((uint64_t)location.function_number << 32 | id);
    uint32_t folded_id = GPOINTER_TO_UINT(g_hash_table_lookup(symbolizer->ids_of_folded, key));
    if (!folded_id) {
        location.annotated = false;
        location.spin = NULL;
        mp_code_frames(code_at(symbolizer, &location), symbolizer->frames);
        folded_id = add_location(symbolizer, rows, location);
        g_hash_table_insert(symbolizer->ids_of_folded, key, GUINT_TO_POINTER(folded_id));
    }
    return folded_id;
}

/* Each row holds a caller's stack id and a place id. Replaces the place id with a location id. */
static void name_stacks(struct mp_symbolizer *symbolizer, struct mp_rows *rows)
{
    GArray *cells = rows->cells[MP_ROW_STACK];
    for (size_t i = 0; i < cells->len; i += 2) {
        uint64_t *row = &g_array_index(cells, uint64_t, i);
        uint32_t id =
            choose_folded_function(symbolizer, rows, mapped_id(symbolizer->ids_of_places, row[1]),
                                   mapped_id(symbolizer->ids_of_stacks, row[0]));
        g_array_append_val(symbolizer->ids_of_stacks, id);
        g_array_append_vals(symbolizer->callers_of_stacks,
                            &(uint32_t){row[0] == MP_NULL ? 0 : row[0]}, 1);
        uint32_t in_script = mapped_id(symbolizer->stacks_in_scripts, row[0]) ||
                             is_in_script(symbolizer, location_by_id(symbolizer, id));
        g_array_append_val(symbolizer->stacks_in_scripts, in_script);
        row[1] = id;
    }
}

static uint32_t location_of(const struct mp_symbolizer *symbolizer,
                            const struct mp_queued_sample *sample)
{
    return mapped_id(symbolizer->ids_of_stacks, sample->row.stack_id);
}

static struct mp_annotator annotator_for(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                                         uint32_t module_id)
{
    return (struct mp_annotator){symbolizer->ids, rows,
                                 names_of(symbolizer, module_by_id(symbolizer, module_id))};
}

static void annotate_location(struct mp_symbolizer *symbolizer, struct mp_rows *rows, uint32_t id)
{
    struct named_location *location = location_by_id(symbolizer, id);
    struct mp_annotator annotator = annotator_for(symbolizer, rows, location->module_id);
    uint32_t function = location->function_number;
    bool passes_through = location->spin && !location->spin->waits;
    struct mp_mapped_instruction site;
    location->annotated = true;
    if (!mp_annotate_instruction(&annotator, id, location->address, function, passes_through) ||
        location->spin ||
        !mp_data_flow_site(mp_names_image(annotator.names), location->address, &site))
        return;
    location->spin = mp_spin_loops_join(symbolizer->spins, location->module_id, id, &site);
    if (!location->spin->waits)
        mp_annotate_instruction(&annotator, id, location->address, function, true);
}

static void annotate_sample(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                            const struct mp_queued_sample *sample)
{
    uint32_t id = location_of(symbolizer, sample);
    struct named_location *location = location_by_id(symbolizer, id);
    if (!location->was_sampled)
        mp_timed_rows_note_sampled(symbolizer->timed,
                                   (struct mp_place){location->module_id, location->address}, id);
    location->was_sampled = true;
    if (!location->annotated && location->module_id)
        annotate_location(symbolizer, rows, id);
    if (location->spin)
        mp_spin_vote(location->spin, location->address, &sample->row.access);
}

static void review_spins(struct mp_symbolizer *symbolizer, struct mp_rows *rows)
{
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    mp_spin_loops_review(symbolizer->spins, changed);
    for (size_t i = 0; i < changed->len; i++)
        annotate_location(symbolizer, rows, g_array_index(changed, uint32_t, i));
}

static void annotate_global(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                            const struct mp_queued_sample *sample, uint32_t object_id,
                            const struct mp_symbol *symbol)
{
    if (sample->row.first_touch || !sample->row.stack_id ||
        !g_hash_table_add(symbolizer->annotated_globals, GUINT_TO_POINTER(object_id)))
        return;
    const struct named_location *user = location_by_id(symbolizer, location_of(symbolizer, sample));
    uint32_t module_id = sample->row.global.module_id;
    struct mp_annotator annotator = annotator_for(symbolizer, rows, module_id);
    mp_annotate_global(&annotator, object_id, symbol, sample->row.thread_local,
                       user->module_id == module_id ? user->address : 0);
}

struct sample_object {
    uint64_t object_id, offset, base_offset; /* cells */
    uint32_t unnamed_in;
};

static struct sample_object find_object(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                                        const struct mp_queued_sample *sample)
{
    const struct mp_sample_row *row = &sample->row;
    bool offset_known = row->access.resolution != MP_RESOLUTION_OBJECT;
    struct sample_object object = {
        mp_cell_nonzero(row->object_id),
        mp_cell_if((row->block_id || row->in_block) && offset_known, row->offset), MP_NULL, 0};
    const struct mp_place *global = &row->global;
    if (!global->module_id)
        return object;
    struct mp_symbol data;
    enum mp_data_match match =
        mp_names_data(names_of(symbolizer, module_by_id(symbolizer, global->module_id)),
                      global->address, row->thread_local, &data);
    object.unnamed_in = match == MP_DATA_SYMBOL ? 0 : global->module_id;
    if (match == MP_DATA_NOTHING)
        return object;
    uint64_t offset = global->address - data.address;
    object.object_id =
        mp_symbol_ids_global(symbolizer->ids, rows, global->module_id, row->thread_local, &data);
    if (match == MP_DATA_SYMBOL)
        annotate_global(symbolizer, rows, sample, object.object_id, &data);
    object.offset = mp_cell_if(offset_known, offset);
    object.base_offset = mp_cell_if(!offset_known && match == MP_DATA_SECTION, offset);
    return object;
}

static void add_sample_row(struct mp_rows *rows, const struct mp_sample_row *row,
                           const struct sample_object *object)
{
    const struct mp_access *access = &row->access;
    bool has_base = access->base_register != MP_NO_REGISTER;
    mp_rows_add(
        rows, row->first_touch ? MP_ROW_FIRST_TOUCH : MP_ROW_SAMPLE, row->time_ns, row->thread_id,
        mp_cell_if(row->cpu >= 0, row->cpu), row->ip, row->stack_id, access->resolution,
        mp_cell_nonzero(access->reason), mp_cell_if(mp_access_has_address(access), access->address),
        mp_cell_nonzero(row->region_id), object->object_id, mp_cell_nonzero(row->block_id),
        object->offset, mp_cell_nonzero(access->size_bytes), mp_cell_nonzero(access->direction),
        access->locked, mp_cell_if(has_base, access->base_register),
        mp_cell_if(has_base, access->displacement),
        mp_cell_if(access->has_latency, access->latency_cycles), mp_cell_nonzero(access->level),
        mp_cell_nonzero(access->tlb), mp_cell_nonzero(access->snoop),
        mp_cell_if(access->level, access->remote), mp_cell_nonzero(access->physical_address),
        mp_cell_if(row->page_node >= 0, row->page_node), object->base_offset);
}

/* Not for all stacks, since a large program allocates at very many places. */
static void examine_calls(struct mp_symbolizer *symbolizer, struct mp_rows *rows, uint32_t stack_id)
{
    if (!stack_id || !g_hash_table_add(symbolizer->examined_stacks, GUINT_TO_POINTER(stack_id)))
        return;
    for (int i = 0; stack_id && i < MP_MAX_EXAMINED_CALLS; i++) {
        uint32_t id = mapped_id(symbolizer->ids_of_stacks, stack_id);
        struct named_location *location = location_by_id(symbolizer, id);
        struct module_names *module = module_by_id(symbolizer, location->module_id);
        if (!location->call_examined && module->names && mp_names_has_lines(module->names)) {
            module->receivers =
                module->receivers ? module->receivers : mp_receivers_open(module->names);
            mp_call_rows_add(rows, id, module->names, module->receivers, location->address);
        }
        location->call_examined = true;
        stack_id = mapped_id(symbolizer->callers_of_stacks, stack_id);
    }
}

static void name_sample(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                        const struct mp_queued_sample *sample)
{
    struct sample_object object = find_object(symbolizer, rows, sample);
    add_sample_row(rows, &sample->row, &object);
    examine_calls(symbolizer, rows, sample->site_stack_id);
    if (sample->row.first_touch)
        return;
    annotate_sample(symbolizer, rows, sample);
    mp_symbolizer_count_sample(symbolizer, sample, object.unnamed_in);
}

static void name_timed_rows(struct mp_symbolizer *symbolizer, struct mp_write_batch *batch)
{
    for (size_t i = 0; i < batch->timed->len; i++, ++*symbolizer->progress) {
        const struct mp_timed_row *row = &g_array_index(batch->timed, struct mp_timed_row, i);
        struct sample_object object =
            find_object(symbolizer, &batch->rows, &(struct mp_queued_sample){.row = row->access});
        mp_timed_rows_add(symbolizer->timed, row, object.object_id, object.offset);
    }
    mp_timed_rows_flush(symbolizer->timed, &batch->rows);
}

static void review_module(struct mp_rows *rows, struct module_names *module)
{
    if (module->names && module->debug && !module->debug_warning && mp_debug_problem(module->debug))
        module->debug_warning =
            mp_debug_warning(module->file.path, mp_debug_problem(module->debug));
    if (module->names && (mp_names_has_symbols(module->names) != module->has_symbols ||
                          mp_names_has_lines(module->names) != module->has_lines)) {
        module->has_symbols = mp_names_has_symbols(module->names);
        module->has_lines = mp_names_has_lines(module->names);
        mp_rows_add(rows, MP_ROW_MODULE_NAMES, module->file.id, module->has_symbols,
                    module->has_lines);
    }
}

void mp_symbolizer_name(struct mp_symbolizer *symbolizer, struct mp_write_batch *batch,
                        bool is_last)
{
    struct mp_rows *rows = &batch->rows;
    for (size_t i = 0; i < batch->opened->len; i++)
        adopt_module(symbolizer, rows, &g_array_index(batch->opened, struct mp_opened_module, i));
    rename_places(symbolizer, batch);
    for (size_t i = 0; i < batch->locations->len; i++, ++*symbolizer->progress)
        name_place(symbolizer, batch, &g_array_index(batch->locations, struct mp_place, i));
    name_stacks(symbolizer, rows);
    for (size_t i = 0; i < batch->samples->len; i++, ++*symbolizer->progress)
        name_sample(symbolizer, rows, &g_array_index(batch->samples, struct mp_queued_sample, i));
    for (size_t i = 0; i < batch->large_sites->len; i++)
        examine_calls(symbolizer, rows, g_array_index(batch->large_sites, uint32_t, i));
    name_timed_rows(symbolizer, batch);
    review_spins(symbolizer, rows);
    for (uint32_t id = 1; id < symbolizer->modules->len; id++) {
        review_module(rows, module_by_id(symbolizer, id));
        if (g_hash_table_contains(batch->closed, GUINT_TO_POINTER(id)))
            close_module(module_by_id(symbolizer, id));
    }
    mp_symbolizer_review_warnings(symbolizer, rows, is_last);
}
