#include "record/write/resymbolize.h"

#include "binary/symbol/declarations.h"
#include "capture/db_editor.h"
#include "capture/module_warnings.h"
#include "capture/profile.h"
#include "capture/sites/site_rows.h"
#include "record/write/annotate.h"
#include "record/write/call_rows.h"

struct resymbolizer {
    const struct mp_symbolize_options *options;
    struct mp_db_editor *editor;
    struct mp_symbol_ids *ids;
    struct mp_rows *rows;
    GHashTable *annotated_globals; /* their object ids */
};

static void rename_code(struct resymbolizer *job, uint32_t module_id, struct mp_names *names)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    g_autoptr(GArray) locations = mp_db_editor_locations(job->editor, module_id, false);
    g_autoptr(GHashTable) regions = mp_region_cache_new();
    for (size_t i = 0; i < locations->len; i++) {
        struct mp_stored_location at = g_array_index(locations, struct mp_stored_location, i);
        /* Some names, such as those of PLT stubs, cannot be found again without the binary. */
        if (!mp_names_code(names, at.address, frames))
            continue;
        if (mp_names_has_lines(names))
            mp_declarations_name_regions(mp_names_scopes(names), regions, at.address, frames);
        mp_rows_add(job->rows, MP_ROW_DELETE_FRAMES, at.id);
        mp_symbol_ids_add_frames(job->ids, job->rows, at.id, module_id, frames, true);
    }
}

static void annotate_code(struct resymbolizer *job, uint32_t module_id, struct mp_names *names)
{
    struct mp_annotator annotator = {job->ids, job->rows, names};
    g_autoptr(GArray) locations = mp_db_editor_locations(job->editor, module_id, true);
    for (size_t i = 0; i < locations->len; i++) {
        struct mp_stored_location at = g_array_index(locations, struct mp_stored_location, i);
        mp_annotate_instruction(&annotator, at.id, at.address, 0, false);
    }
}

static void examine_calls(struct resymbolizer *job, uint32_t module_id, struct mp_names *names)
{
    if (!mp_names_scopes(names))
        return;
    struct mp_receivers *receivers = mp_receivers_open(names);
    g_autoptr(GArray) calls = mp_db_editor_allocating_calls(
        job->editor, module_id, MP_MAX_EXAMINED_CALLS, MP_LARGE_SITE_BYTES);
    for (size_t i = 0; i < calls->len; i++) {
        struct mp_stored_location at = g_array_index(calls, struct mp_stored_location, i);
        mp_call_rows_add(job->rows, at.id, names, receivers, at.address);
    }
    mp_receivers_close(receivers);
}

/* Moves samples from a module's sections to the symbols that they fall in, and stores the types. */
static void rename_data(struct resymbolizer *job, uint32_t module_id, struct mp_names *names,
                        bool first_touch)
{
    struct mp_annotator annotator = {job->ids, job->rows, names};
    g_autoptr(GArray) accesses = mp_db_editor_accesses(job->editor, module_id, first_touch);
    for (size_t i = 0; i < accesses->len; i++) {
        struct mp_stored_access access = g_array_index(accesses, struct mp_stored_access, i);
        struct mp_symbol data;
        if (mp_names_data(names, access.address, access.thread_local, &data) != MP_DATA_SYMBOL)
            continue;
        uint32_t object_id =
            mp_symbol_ids_global(job->ids, job->rows, module_id, access.thread_local, &data);
        if (g_hash_table_add(job->annotated_globals, GUINT_TO_POINTER(object_id)))
            mp_annotate_global(&annotator, object_id, &data, access.thread_local, 0);
        mp_rows_add(job->rows, first_touch ? MP_ROW_FIRST_TOUCH_GLOBAL : MP_ROW_SAMPLE_GLOBAL,
                    access.rowid, object_id,
                    mp_cell_if(access.has_offset, access.address - data.address));
    }
}

/* Returns whether the capture warns of this module. Deletes the warning if it no longer holds. */
static bool review_warning(struct resymbolizer *job, const struct mp_symbolized *module,
                           bool readable)
{
    g_autofree char *text = mp_module_warning(module->path, readable);
    if (module->gained_symbols)
        mp_rows_add(job->rows, MP_ROW_DELETE_WARNING, mp_rows_text(job->rows, text));
    return mp_db_editor_has_warning(job->editor, text);
}

/* The parts of split DWARF are looked for only when they are used. */
static bool has_all_parts(struct resymbolizer *job, uint32_t module_id, struct mp_names *names,
                          const struct mp_debug *debug)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    g_autoptr(GArray) locations = mp_db_editor_locations(job->editor, module_id, false);
    for (size_t i = 0; i < locations->len && !mp_debug_problem(debug); i++)
        mp_names_code(names, g_array_index(locations, struct mp_stored_location, i).address,
                      frames);
    return !mp_debug_problem(debug);
}

static void replace_debug_warning(struct resymbolizer *job, const char *old,
                                  const struct mp_symbolized *module)
{
    g_autofree char *text =
        module->problem ? mp_debug_warning(module->path, module->problem) : NULL;
    if (g_strcmp0(text, old) == 0)
        return;
    if (old)
        mp_rows_add(job->rows, MP_ROW_DELETE_WARNING, mp_rows_text(job->rows, old));
    if (text)
        mp_rows_add(job->rows, MP_ROW_WARNING, mp_rows_text(job->rows, text));
}

static void rename_module(struct resymbolizer *job, const struct mp_stored_module *stored,
                          struct mp_symbolized *module)
{
    struct mp_credentials self = mp_credentials_self();
    struct mp_debug *debug = mp_debug_open(mp_credentials_open(&self, module->path), module->path,
                                           module->build_id, &self, &job->options->search);
    struct mp_names *names = mp_names_open(module->path, debug);
    uint32_t id = stored->id;
    bool has_lines = debug && mp_debug_dwarf(debug);
    module->gained_symbols = !module->had_symbols && mp_names_has_symbols(names);
    module->gained_lines =
        has_lines &&
        (!stored->has_lines || (stored->debug_warning && has_all_parts(job, id, names, debug)));
    if (module->gained_symbols || module->gained_lines) {
        rename_code(job, id, names);
        mp_rows_add(job->rows, MP_ROW_MODULE_NAMES, id, module->gained_symbols, has_lines);
        annotate_code(job, id, names);
        examine_calls(job, id, names);
        rename_data(job, id, names, false);
        rename_data(job, id, names, true);
    }
    module->problem = debug ? g_strdup(mp_debug_problem(debug)) : NULL;
    if (module->gained_lines)
        replace_debug_warning(job, stored->debug_warning, module);
    mp_names_close(names);
}

static void rename_modules(struct resymbolizer *job, GArray *results)
{
    g_autoptr(GArray) modules = mp_db_editor_unnamed_modules(job->editor);
    for (size_t i = 0; i < modules->len; i++) {
        job->options->progress(job->options->context, i, modules->len);
        struct mp_stored_module stored = g_array_index(modules, struct mp_stored_module, i);
        struct mp_symbolized module = {
            .path = stored.path, .build_id = stored.build_id, .had_symbols = stored.has_symbols};
        if (module.build_id)
            rename_module(job, &stored, &module);
        module.was_missed = stored.debug_warning != NULL;
        g_free(stored.debug_warning);
        for (int readable = 0; readable <= 1; readable++)
            module.was_missed |= review_warning(job, &module, readable);
        g_array_append_val(results, module);
    }
}

static bool apply_perf_map(struct resymbolizer *job, struct mp_error *err)
{
    const struct mp_symbolize_options *options = job->options;
    if (!options->perf_map)
        return true;
    struct mp_profile *profile = mp_db_editor_profile(job->editor);
    bool applied = profile && mp_late_names_add(profile, options->perf_map, job->ids, job->rows,
                                                options->from_map, err);
    mp_profile_close(profile);
    return applied;
}

static void clear_result(void *pointer)
{
    struct mp_symbolized *module = pointer;
    g_free(module->path);
    g_free(module->build_id);
    g_free(module->problem);
}

GArray *mp_capture_symbolize(const char *path, const struct mp_symbolize_options *options,
                             struct mp_error *err)
{
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(struct mp_symbolized));
    g_array_set_clear_func(results, clear_result);
    MP_AUTO_ROWS struct mp_rows rows = mp_rows_empty();
    MP_AUTO_ROWS struct mp_rows sites = mp_rows_empty();
    g_autoptr(GHashTable) annotated_globals = g_hash_table_new(NULL, NULL);
    atomic_uint last_object_id = 0;
    struct mp_symbol_ids *ids = mp_symbol_ids_new(&last_object_id);
    struct mp_db_editor *editor = mp_db_editor_open(path, ids, err);
    struct resymbolizer job = {options, editor, ids, &rows, annotated_globals};
    bool may_go_on = editor && apply_perf_map(&job, err);
    if (may_go_on)
        rename_modules(&job, results);
    bool renamed = may_go_on && mp_db_editor_apply(editor, &rows) &&
                   mp_site_rows_add(&sites, mp_db_editor_profile(editor)) &&
                   mp_db_editor_commit(editor, &sites);
    g_clear_pointer(&editor, mp_db_editor_close);
    mp_symbol_ids_free(ids);
    return renamed ? g_steal_pointer(&results) : NULL;
}
