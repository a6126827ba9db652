#include "capture/db_editor.h"

#include "capture/lockfile.h"
#include "capture/module_warnings.h"
#include "capture/profile.h"
#include "capture/reader.h"
#include "capture/schema.h"
#include "capture/vfs.h"
#include "util/disk.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 30000 };

struct mp_db_editor {
    const char *path;
    struct mp_error *err;
    struct mp_lockfile *lockfile;
    sqlite3 *db;
    bool failed;
};

/* Takes the result of an SQLite call. Returns whether all calls so far have succeeded. */
static bool check(struct mp_db_editor *editor, bool succeeded)
{
    if (succeeded || editor->failed)
        return !editor->failed;
    editor->failed = true;
    int cause = mp_vfs_write_error(sqlite3_errcode(editor->db));
    return cause ? mp_fail_to_write(editor->err, editor->path, cause)
                 : mp_fail(editor->err, "it was left as it was", "cannot add names to %s: %s",
                           editor->path, sqlite3_errmsg(editor->db));
}

static bool run(struct mp_db_editor *editor, const char *sql)
{
    return sqlite3_exec(editor->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool lock_and_connect(struct mp_db_editor *editor, const char *path, struct mp_error *err)
{
    struct mp_reader *reader = mp_reader_open(path, err); /* explains what is wrong with a file */
    if (!reader)
        return false;
    mp_reader_close(reader);
    g_autofree char *real_path = realpath(path, NULL);
    if (!real_path || access(real_path, W_OK) != 0)
        return mp_fail(err, "work on a copy of your own", "cannot change %s: %s", path,
                       g_strerror(errno));
    if (mp_reader_state(real_path) != MP_CAPTURE_FINISHED)
        return mp_fail_to_write(err, path, EBUSY);
    editor->lockfile = mp_lockfile_take(real_path, false, false, err);
    if (!editor->lockfile)
        return false;
    /* If this fails, so does the first statement. */
    sqlite3_open_v2(real_path, &editor->db, SQLITE_OPEN_READWRITE, mp_vfs());
    sqlite3_busy_timeout(editor->db, BUSY_TIMEOUT_MS);
    return true;
}

struct mp_db_editor *mp_db_editor_open(const char *path, struct mp_symbol_ids *ids,
                                       struct mp_error *err)
{
    struct mp_db_editor *editor = g_new(struct mp_db_editor, 1);
    *editor = (struct mp_db_editor){.path = path, .err = err};
    /* EXTRA syncs the folder too, or a crash could bring the journal back and undo the change. */
    if (lock_and_connect(editor, path, err) &&
        check(editor, run(editor, "PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE") &&
                          mp_schema_upgrade(editor->db) && mp_symbol_ids_load(ids, editor->db)))
        return editor;
    mp_db_editor_close(editor);
    return NULL;
}

void mp_db_editor_close(struct mp_db_editor *editor)
{
    sqlite3_close(editor->db);
    mp_lockfile_release(editor->lockfile);
    g_free(editor);
}

/* NULL on failure. Binds ?1 to number, if the query has a parameter. */
static sqlite3_stmt *query(struct mp_db_editor *editor, const char *sql, int64_t number)
{
    sqlite3_stmt *row;
    check(editor, sqlite3_prepare_v2(editor->db, sql, -1, &row, NULL) == SQLITE_OK);
    if (row && sqlite3_bind_parameter_count(row) > 0)
        sqlite3_bind_int64(row, 1, number);
    return row;
}

/* After the last row, finalizes the statement and returns false. */
static bool next_row(struct mp_db_editor *editor, sqlite3_stmt *row)
{
    if (!editor->failed && sqlite3_step(row) == SQLITE_ROW)
        return true;
    check(editor, sqlite3_finalize(row) == SQLITE_OK);
    return false;
}

GArray *mp_db_editor_unnamed_modules(struct mp_db_editor *editor)
{
    static const char sql[] =
        "SELECT id, path, build_id, has_symbols, has_lines, (SELECT text FROM warning"
        "  WHERE instr(text, path || '" MP_DEBUG_WARNING_MARK "') = 1) AS debug_warning"
        " FROM module WHERE path NOT GLOB '[[]*'"
        " AND (NOT (has_symbols AND has_lines) AND id IN (SELECT module_id FROM location)"
        "  OR NOT has_symbols AND id IN (SELECT module_id FROM object) OR debug_warning NOTNULL)";
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct mp_stored_module));
    for (sqlite3_stmt *row = query(editor, sql, 0); next_row(editor, row);) {
        struct mp_stored_module module = {sqlite3_column_int64(row, 0),
                                          g_strdup((const char *)sqlite3_column_text(row, 1)),
                                          g_strdup((const char *)sqlite3_column_text(row, 2)),
                                          sqlite3_column_int(row, 3),
                                          sqlite3_column_int(row, 4),
                                          g_strdup((const char *)sqlite3_column_text(row, 5))};
        g_array_append_val(modules, module);
    }
    return modules;
}

static GArray *find_locations(struct mp_db_editor *editor, uint32_t module_id,
                              const char *condition)
{
    g_autofree char *sql =
        g_strconcat("SELECT id, address FROM location WHERE module_id = ?1", condition, NULL);
    GArray *locations = g_array_new(FALSE, FALSE, sizeof(struct mp_stored_location));
    for (sqlite3_stmt *row = query(editor, sql, module_id); next_row(editor, row);) {
        struct mp_stored_location location = {sqlite3_column_int64(row, 0),
                                              sqlite3_column_int64(row, 1)};
        g_array_append_val(locations, location);
    }
    return locations;
}

GArray *mp_db_editor_locations(struct mp_db_editor *editor, uint32_t module_id, bool only_sampled)
{
    static const char sampled[] =
        " AND id IN (SELECT location_id FROM stack WHERE id IN (SELECT stack_id FROM sample))";
    return find_locations(editor, module_id, only_sampled ? sampled : "");
}

GArray *mp_db_editor_allocating_calls(struct mp_db_editor *editor, uint32_t module_id, int depth,
                                      int least_bytes)
{
    g_autofree char *condition =
        g_strdup_printf(" AND id IN (WITH RECURSIVE walk (stack_id, depth) AS ("
                        "  SELECT stack_id, 1 FROM object WHERE id IN"
                        "   (SELECT object_id FROM sample UNION SELECT object_id FROM first_touch"
                        "    UNION SELECT object_id FROM allocation WHERE bytes >= %d)"
                        "  UNION SELECT caller_id, depth + 1 FROM walk JOIN stack ON id = stack_id "
                        "WHERE depth < %d)"
                        " SELECT location_id FROM walk JOIN stack ON id = stack_id)",
                        least_bytes, depth);
    return find_locations(editor, module_id, condition);
}

GArray *mp_db_editor_accesses(struct mp_db_editor *editor, uint32_t module_id, bool first_touch)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT s.rowid, o.address + coalesce(s.offset, s.base_offset), o.kind = 'tls',"
        " s.offset NOTNULL FROM %s s JOIN object o ON o.id = s.object_id"
        " WHERE o.module_id = ?1 AND coalesce(s.offset, s.base_offset) NOTNULL",
        first_touch ? "first_touch" : "sample");
    GArray *accesses = g_array_new(FALSE, FALSE, sizeof(struct mp_stored_access));
    for (sqlite3_stmt *row = query(editor, sql, module_id); next_row(editor, row);) {
        struct mp_stored_access found = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                         sqlite3_column_int(row, 2), sqlite3_column_int(row, 3)};
        g_array_append_val(accesses, found);
    }
    return accesses;
}

bool mp_db_editor_has_warning(struct mp_db_editor *editor, const char *text)
{
    sqlite3_stmt *row = query(editor, "SELECT 1 FROM warning WHERE text = ?1", 0);
    if (row)
        sqlite3_bind_text(row, 1, text, -1, SQLITE_STATIC);
    bool found = false;
    while (next_row(editor, row))
        found = true;
    return found;
}

struct mp_profile *mp_db_editor_profile(struct mp_db_editor *editor)
{
    return mp_profile_read(mp_reader_borrow(editor->db, editor->path), false, editor->err);
}

bool mp_db_editor_apply(struct mp_db_editor *editor, const struct mp_rows *rows)
{
    static const char drop_unused[] =
        "DELETE FROM function WHERE id NOT IN (SELECT function_id FROM frame);"
        "DELETE FROM object WHERE module_id NOTNULL AND id NOT IN"
        " (SELECT object_id FROM sample WHERE object_id NOTNULL"
        "  UNION SELECT object_id FROM first_touch WHERE object_id NOTNULL)";
    return !editor->failed && (rows->count == 0 || check(editor, mp_rows_insert(rows, editor->db) &&
                                                                     run(editor, drop_unused)));
}

bool mp_db_editor_commit(struct mp_db_editor *editor, const struct mp_rows *rows)
{
    return !editor->failed &&
           check(editor, mp_rows_insert(rows, editor->db) && run(editor, "COMMIT"));
}
