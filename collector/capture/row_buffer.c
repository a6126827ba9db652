#include "capture/row_buffer.h"

#include <string.h>

/* A statement opens its table each time that it runs, so each inserts many rows. */
enum { ROWS_PER_STATEMENT = 32 };

#define SAMPLE_CELLS "NnnNnnnnnnnnnnnnnnnnnnnnn"
#define SITE_COLUMNS "location_id, depth, variable, type"
#define NEW_SITE_COLUMNS "excluded.location_id, excluded.depth, excluded.variable, excluded.type"
#define SET_GLOBAL " SET object_id = ?2, offset = ?3, base_offset = NULL WHERE rowid = ?1"

static const struct row_layout {
    /* n for a number, t for a text. N is a number from the target that is never NULL, even if it
     * happens to equal MP_NULL. */
    const char *cells;
    const char *insert, *update;
    const char *on_conflict; /* follows the values of an insert; may be NULL */
} layouts[MP_ROW_KIND_COUNT] = {
    [MP_ROW_META_TEXT] = {"tt", .insert = "REPLACE INTO meta"},
    [MP_ROW_META_NUMBER] = {"tn", .insert = "REPLACE INTO meta"},
    [MP_ROW_WARNING] = {"t", .insert = "INSERT OR IGNORE INTO warning"},
    [MP_ROW_DELETE_WARNING] = {"t", .update = "DELETE FROM warning WHERE text = ?1"},
    [MP_ROW_LOSS] = {"tN", .update = "INSERT INTO loss VALUES (?1, ?2) "
                                     "ON CONFLICT (kind) DO UPDATE SET count = count + ?2"},
    [MP_ROW_CPU] = {"nn", .insert = "REPLACE INTO cpu"},
    [MP_ROW_CACHE] = {"nnnnn", .insert = "INSERT INTO cache"},
    [MP_ROW_NODE_MEMORY] = {"nnn", .insert = "INSERT INTO node_memory"},
    [MP_ROW_TERM] = {"tnt", .insert = "INSERT INTO term"},
    [MP_ROW_PROCESS] = {"nnnnttnn", .insert = "REPLACE INTO process"},
    [MP_ROW_THREAD] = {"nnnntnn", .insert = "REPLACE INTO thread"},
    [MP_ROW_MODULE] = {"ntt", .insert = "INSERT INTO module (id, path, build_id)"},
    [MP_ROW_MODULE_NAMES] = {"nnn", .update =
                                        "UPDATE module SET has_symbols = max(has_symbols, ?2), "
                                        "has_lines = max(has_lines, ?3) WHERE id = ?1"},
    [MP_ROW_MODULE_TIME] = {"nn", .update = "UPDATE module SET modified_ns = ?2 WHERE id = ?1"},
    [MP_ROW_LOCATION] = {"nnN", .insert = "INSERT INTO location"},
    [MP_ROW_FUNCTION] = {"nntn", .insert = "INSERT INTO function"},
    [MP_ROW_FILE] = {"nt", .insert = "INSERT INTO file"},
    [MP_ROW_DELETE_FRAMES] = {"n", .update = "DELETE FROM frame WHERE location_id = ?1"},
    [MP_ROW_FRAME] = {"nnnnn", .insert = "INSERT INTO frame"},
    /* Stack ids have no gaps, so SQLite can assign them, which saves it a search per row. */
    [MP_ROW_STACK] = {"nn", .insert = "INSERT INTO stack (caller_id, location_id)"},
    [MP_ROW_REGION] = {"nttn", .insert = "REPLACE INTO region"},
    [MP_ROW_OBJECT] = {"nttnnnn", .insert = "REPLACE INTO object"},
    /* Most of these rows are the same as last time, and must not cause a write. */
    [MP_ROW_SITE] = {"nnntt", .insert = "INSERT INTO site",
                     .on_conflict = " ON CONFLICT (object_id) DO UPDATE SET (" SITE_COLUMNS
                                    ") = (" NEW_SITE_COLUMNS ") WHERE (" SITE_COLUMNS
                                    ") IS NOT (" NEW_SITE_COLUMNS ")"},
    [MP_ROW_ALLOCATION] = {"nnNNNNNN", .insert = "REPLACE INTO allocation"},
    [MP_ROW_BLOCK] = {"nnnNNn", .insert = "INSERT INTO block "
                                          "(id, object_id, thread_id, address, bytes, start_ns)"},
    [MP_ROW_BLOCK_END] = {"nn", .update = "UPDATE block SET end_ns = ?2 WHERE id = ?1"},
    [MP_ROW_BLOCK_TYPE] = {"nt",
                           .update =
                               "INSERT INTO block_type VALUES (?1, ?2, 1) "
                               "ON CONFLICT (object_id, name) DO UPDATE SET blocks = blocks + 1"},
    [MP_ROW_PAGE_SIZE] = {"nnNN", .insert = "INSERT INTO page_size"},
    [MP_ROW_MARK] = {"Nnt", .insert = "INSERT INTO mark"},
    [MP_ROW_TYPE] = {"nntNnt", .insert = "INSERT INTO type"},
    [MP_ROW_MEMBER] = {"nntnNNnn", .insert = "INSERT INTO member"},
    [MP_ROW_OBJECT_TYPE] = {"nn", .insert = "REPLACE INTO object_type"},
    [MP_ROW_INSTRUCTION] = {"nnnnnnn", .insert = "REPLACE INTO instruction"},
    [MP_ROW_ALLOCATING_CALL] = {"nnttntnnn", .insert = "REPLACE INTO allocating_call"},
    [MP_ROW_NEARBY_ACCESS] = {"nnnn", .insert = "REPLACE INTO nearby_access"},
    [MP_ROW_SHARED_MAPPING] = {"nnNNNNN", .insert = "INSERT INTO shared_mapping"},
    [MP_ROW_SWITCH] = {"nnNNNNN", .update =
                                      "INSERT INTO switch VALUES (?, ?, ?, ?, ?, ?, ?) "
                                      "ON CONFLICT (thread_id, stack_id) DO UPDATE SET "
                                      "voluntary = voluntary + ?3, preempted = preempted + ?4, "
                                      "estimated = estimated + ?5, cpu_ns = cpu_ns + ?6, "
                                      "wait_ns = wait_ns + ?7"},
    [MP_ROW_SAMPLE] = {SAMPLE_CELLS, .insert = "INSERT INTO sample"},
    [MP_ROW_SAMPLE_GLOBAL] = {"nnn", .update = "UPDATE sample" SET_GLOBAL},
    [MP_ROW_FIRST_TOUCH] = {SAMPLE_CELLS, .insert = "INSERT INTO first_touch"},
    [MP_ROW_FIRST_TOUCH_GLOBAL] = {"nnn", .update = "UPDATE first_touch" SET_GLOBAL},
    [MP_ROW_TIMED_ACCESS] = {"NnnnNnNNNNNNNnnNNn", .insert = "INSERT INTO timed_access"},
    [MP_ROW_ACCESS_SHAPE] = {"nnnnn", .insert = "INSERT INTO access_shape"},
    [MP_ROW_ALLOCATOR] = {"ntn", .insert = "REPLACE INTO allocator"},
};

struct mp_rows mp_rows_empty(void)
{
    struct mp_rows rows = {.texts = g_ptr_array_new_with_free_func(g_free)};
    for (size_t kind = 0; kind < MP_ROW_KIND_COUNT; kind++)
        rows.cells[kind] = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return rows;
}

void mp_rows_free(struct mp_rows *rows)
{
    for (size_t kind = 0; kind < MP_ROW_KIND_COUNT; kind++)
        g_array_unref(rows->cells[kind]);
    g_ptr_array_unref(rows->texts);
}

uint64_t mp_rows_text(struct mp_rows *rows, const char *text)
{
    if (!text)
        return MP_NULL;
    g_ptr_array_add(rows->texts, g_utf8_make_valid(text, -1));
    return rows->texts->len - 1;
}

void mp_rows_append(struct mp_rows *rows, enum mp_row_kind kind, const uint64_t *cells,
                    size_t count)
{
    g_assert(count == strlen(layouts[kind].cells));
    g_array_append_vals(rows->cells[kind], cells, count);
    rows->count++;
}

static char *statement_text(const struct row_layout *layout, size_t row_count)
{
    if (layout->update)
        return g_strdup(layout->update);
    GString *sql = g_string_new(layout->insert);
    for (size_t row = 0; row < row_count; row++) {
        g_string_append(sql, row == 0 ? " VALUES (?" : ",(?");
        for (const char *cell = layout->cells + 1; *cell; cell++)
            g_string_append(sql, ",?");
        g_string_append_c(sql, ')');
    }
    if (layout->on_conflict)
        g_string_append(sql, layout->on_conflict);
    return g_string_free(sql, FALSE);
}

static void bind_cell(sqlite3_stmt *statement, int index, char type, uint64_t cell,
                      const struct mp_rows *rows)
{
    if (cell == MP_NULL && type != 'N')
        sqlite3_bind_null(statement, index);
    else if (type == 't')
        sqlite3_bind_text(statement, index, rows->texts->pdata[cell], -1, SQLITE_STATIC);
    else
        sqlite3_bind_int64(statement, index, (int64_t)cell);
}

/* Inserts whole groups of rows, one to a statement, from cell *next on. Advances *next. */
static bool insert_groups(const struct mp_rows *rows, enum mp_row_kind kind, size_t group_rows,
                          size_t *next, sqlite3 *db)
{
    const struct row_layout *layout = &layouts[kind];
    const GArray *cells = rows->cells[kind];
    size_t group_cells = group_rows * strlen(layout->cells);
    if (*next + group_cells > cells->len)
        return true;
    g_autofree char *sql = statement_text(layout, group_rows);
    sqlite3_stmt *statement;
    bool ok = sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK;
    while (ok && *next + group_cells <= cells->len) {
        int index = 1;
        for (size_t row = 0; row < group_rows; row++) {
            for (const char *type = layout->cells; *type; type++)
                bind_cell(statement, index++, *type, g_array_index(cells, uint64_t, (*next)++),
                          rows);
        }
        sqlite3_step(statement);
        ok = sqlite3_reset(statement) == SQLITE_OK;
    }
    sqlite3_finalize(statement);
    return ok;
}

bool mp_rows_insert(const struct mp_rows *rows, sqlite3 *db)
{
    for (enum mp_row_kind kind = 0; kind < MP_ROW_KIND_COUNT; kind++) {
        size_t next = 0;
        if (layouts[kind].insert && !insert_groups(rows, kind, ROWS_PER_STATEMENT, &next, db))
            return false;
        if (!insert_groups(rows, kind, 1, &next, db))
            return false;
    }
    return true;
}
