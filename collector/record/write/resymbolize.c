#include "record/write/resymbolize.h"

#include "capture/lockfile.h"
#include "capture/reader.h"
#include "capture/schema.h"
#include "capture/sites/site_rows.h"
#include "capture/vfs.h"
#include "record/write/annotate.h"
#include "record/write/symbolizer.h"
#include "util/disk.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { READER_PATIENCE_MS = 30000 };

struct job {
    sqlite3 *db;
    const struct mp_symbolize_options *options;
    struct mp_symbol_ids *ids;
    atomic_uint last_object_id;
    struct mp_rows rows;
    GArray *frames;
    GHashTable *annotated_globals; /* their object ids */
    bool failed;                   /* some query did */
};

/* NULL on failure. Binds ?1 to number, if the query has it. */
static sqlite3_stmt *query(struct job *job, const char *sql, int64_t number)
{
    sqlite3_stmt *statement;
    job->failed |= sqlite3_prepare_v2(job->db, sql, -1, &statement, NULL) != SQLITE_OK;
    if (statement && sqlite3_bind_parameter_count(statement) > 0)
        sqlite3_bind_int64(statement, 1, number);
    return statement;
}

/* After the last row, finalizes the statement and returns false. */
static bool next_row(struct job *job, sqlite3_stmt *statement)
{
    if (statement && !job->failed && sqlite3_step(statement) == SQLITE_ROW)
        return true;
    job->failed |= sqlite3_finalize(statement) != SQLITE_OK;
    return false;
}

static int64_t last_number(struct job *job, sqlite3_stmt *statement)
{
    int64_t number = 0;
    while (next_row(job, statement))
        number = sqlite3_column_int64(statement, 0);
    return number;
}

static void rename_code(struct job *job, uint32_t module_id, struct mp_names *names)
{
    sqlite3_stmt *row =
        query(job, "SELECT id, address FROM location WHERE module_id = ?1", module_id);
    while (next_row(job, row)) {
        uint32_t id = sqlite3_column_int64(row, 0);
        /* Without the binary some names are not to be had again, such as those of PLT stubs. */
        if (!mp_names_code(names, sqlite3_column_int64(row, 1), job->frames))
            continue;
        mp_rows_add(&job->rows, MP_ROW_FRAMES_GONE, id);
        mp_symbol_ids_add_frames(job->ids, &job->rows, id, module_id, job->frames, true);
    }
}

static void survey_code(struct job *job, uint32_t module_id, struct mp_names *names)
{
    struct mp_annotator annotator = {job->ids, &job->rows, names};
    sqlite3_stmt *row = query(job,
                              "SELECT id, address FROM location WHERE module_id = ?1 AND id IN"
                              " (SELECT location_id FROM stack WHERE id IN"
                              "  (SELECT stack_id FROM sample))",
                              module_id);
    while (next_row(job, row))
        mp_annotate_instruction(&annotator, sqlite3_column_int64(row, 0),
                                sqlite3_column_int64(row, 1));
}

/* Moves the samples in a module's sections to the symbols that they fall in, and types those. */
static void rename_data(struct job *job, uint32_t module_id, struct mp_names *names,
                        const char *table, enum mp_row_kind update)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT s.rowid, o.address + coalesce(s.offset, s.base_offset), o.kind = 'tls',"
        " s.offset NOTNULL FROM %s s JOIN object o ON o.id = s.object_id"
        " WHERE o.module_id = ?1 AND coalesce(s.offset, s.base_offset) NOTNULL",
        table);
    sqlite3_stmt *row = query(job, sql, module_id);
    while (next_row(job, row)) {
        uint64_t address = sqlite3_column_int64(row, 1);
        bool thread_local = sqlite3_column_int(row, 2);
        struct mp_symbol data;
        if (mp_names_data(names, address, thread_local, &data) != MP_DATA_SYMBOL)
            continue;
        uint32_t object_id =
            mp_symbol_ids_global(job->ids, &job->rows, module_id, thread_local, &data);
        if (g_hash_table_add(job->annotated_globals, GUINT_TO_POINTER(object_id)))
            mp_annotate_global(&(struct mp_annotator){job->ids, &job->rows, names}, object_id,
                               &data, thread_local, 0);
        mp_rows_add(&job->rows, update, sqlite3_column_int64(row, 0), object_id,
                    mp_cell_if(sqlite3_column_int(row, 3), address - data.address));
    }
}

/* Whether the capture warns of this module; the warning goes if it is no longer true. */
static bool review_warning(struct job *job, const struct mp_symbolized *module, bool readable)
{
    g_autofree char *text = mp_symbolizer_warning(module->path, readable);
    if (module->gained_symbols)
        mp_rows_add(&job->rows, MP_ROW_WARNING_GONE, mp_rows_text(&job->rows, text));
    sqlite3_stmt *count = query(job, "SELECT count(*) FROM warning WHERE text = ?1", 0);
    if (count)
        sqlite3_bind_text(count, 1, text, -1, SQLITE_TRANSIENT);
    return last_number(job, count) > 0;
}

static void rename_module(struct job *job, uint32_t id, bool had_lines,
                          struct mp_symbolized *module)
{
    struct mp_credentials self = mp_credentials_self();
    struct mp_debug *debug = mp_debug_open(mp_credentials_open(&self, module->path), module->path,
                                           module->build_id, &self, &job->options->search);
    struct mp_names *names = mp_names_open(module->path, debug);
    bool has_lines = debug && mp_debug_dwarf(debug);
    module->gained_symbols = !module->had_symbols && mp_names_has_symbols(names);
    module->gained_lines = !had_lines && has_lines;
    if (module->gained_symbols || module->gained_lines) {
        rename_code(job, id, names);
        mp_rows_add(&job->rows, MP_ROW_MODULE_NAMES, id, module->gained_symbols, has_lines);
        survey_code(job, id, names);
        rename_data(job, id, names, "sample", MP_ROW_SAMPLE_GLOBAL);
        rename_data(job, id, names, "first_touch", MP_ROW_FIRST_TOUCH_GLOBAL);
    }
    mp_names_close(names);
}

#define WANTING_MODULES                                                                            \
    " FROM module WHERE path NOT GLOB '[[]*' AND"                                                  \
    " (NOT (has_symbols AND has_lines) AND id IN (SELECT module_id FROM location)"                 \
    "  OR NOT has_symbols AND id IN (SELECT module_id FROM object))"

static void rename_modules(struct job *job, GArray *modules)
{
    uint64_t total = last_number(job, query(job, "SELECT count(*)" WANTING_MODULES, 0));
    sqlite3_stmt *row =
        query(job, "SELECT id, path, build_id, has_symbols, has_lines" WANTING_MODULES, 0);
    while (next_row(job, row)) {
        job->options->progress(job->options->context, modules->len, total);
        struct mp_symbolized module = {
            .path = g_strdup((const char *)sqlite3_column_text(row, 1)),
            .build_id = g_strdup((const char *)sqlite3_column_text(row, 2)),
            .had_symbols = sqlite3_column_int(row, 3),
        };
        if (module.build_id)
            rename_module(job, sqlite3_column_int64(row, 0), sqlite3_column_int(row, 4), &module);
        for (int readable = 0; readable <= 1; readable++)
            module.was_missed |= review_warning(job, &module, readable);
        g_array_append_val(modules, module);
    }
}

static bool run(struct job *job, const char *sql)
{
    return sqlite3_exec(job->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static const char drop_unused_sql[] =
    "DELETE FROM function WHERE id NOT IN (SELECT function_id FROM frame);"
    "DELETE FROM object WHERE module_id NOTNULL AND id NOT IN"
    " (SELECT object_id FROM sample WHERE object_id NOTNULL"
    "  UNION SELECT object_id FROM first_touch WHERE object_id NOTNULL)";

static bool rename_all(struct job *job, GArray *modules)
{
    /* EXTRA syncs the folder too, or the journal could come back and undo the change. */
    if (!run(job, "PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE") || !mp_schema_upgrade(job->db) ||
        !mp_symbol_ids_load(job->ids, job->db))
        return false;
    job->annotated_globals = g_hash_table_new(NULL, NULL);
    rename_modules(job, modules);
    g_hash_table_unref(job->annotated_globals);
    return !job->failed && (job->rows.count == 0 ||
                            (mp_rows_insert(&job->rows, job->db) && run(job, drop_unused_sql)));
}

/* Returns the right to change the capture, which is then open; NULL on failure. */
static struct mp_lockfile *open_capture(struct job *job, const char *path, struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err); /* tells what is wrong with a file */
    if (!reader)
        return NULL;
    mp_reader_close(reader);
    g_autofree char *real_path = realpath(path, NULL);
    if (!real_path || access(real_path, W_OK) != 0) {
        mp_fail(err, "work on a copy of your own", "cannot change %s: %s", path, g_strerror(errno));
        return NULL;
    }
    if (mp_reader_state(real_path) != MP_CAPTURE_FINISHED) {
        mp_fail_to_write(err, path, EBUSY);
        return NULL;
    }
    struct mp_lockfile *lockfile = mp_lockfile_take(real_path, false, false, err);
    if (lockfile) {
        /* A failure shows at the first statement. */
        sqlite3_open_v2(real_path, &job->db, SQLITE_OPEN_READWRITE, mp_vfs());
        sqlite3_busy_timeout(job->db, READER_PATIENCE_MS);
    }
    return lockfile;
}

static bool give_up(const struct job *job, const char *path, struct mp_error *err)
{
    int cause = mp_vfs_write_error(sqlite3_errcode(job->db));
    return cause ? mp_fail_to_write(err, path, cause)
                 : mp_fail(err, "it was left as it was", "cannot add names to %s: %s", path,
                           sqlite3_errmsg(job->db));
}

static bool rename_sites_and_commit(struct job *job, const char *path, struct mp_error *err)
{
    struct mp_rows rows;
    mp_rows_init(&rows);
    bool renamed =
        mp_site_rows_add(&rows, job->db, path, err) &&
        ((mp_rows_insert(&rows, job->db) && run(job, "COMMIT")) || give_up(job, path, err));
    mp_rows_free(&rows);
    return renamed;
}

static void clear_module(void *pointer)
{
    struct mp_symbolized *module = pointer;
    g_free(module->path);
    g_free(module->build_id);
}

GArray *mp_capture_symbolize(const char *path, const struct mp_symbolize_options *options,
                             struct mp_error *err)
{
    struct job job = {.options = options};
    job.ids = mp_symbol_ids_new(&job.last_object_id);
    job.frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    mp_rows_init(&job.rows);
    g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct mp_symbolized));
    g_array_set_clear_func(modules, clear_module);

    struct mp_lockfile *lockfile = open_capture(&job, path, err);
    bool ok = lockfile && (rename_all(&job, modules) || give_up(&job, path, err)) &&
              rename_sites_and_commit(&job, path, err);

    sqlite3_close(job.db); /* rolls back what was not committed */
    mp_lockfile_release(lockfile);
    mp_rows_free(&job.rows);
    g_array_unref(job.frames);
    mp_symbol_ids_free(job.ids);
    return ok ? g_steal_pointer(&modules) : NULL;
}
