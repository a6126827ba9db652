#include "report_fixture.h"

#include "record/write/writer.h"
#include "report/output/capture_header.h"

#include <unistd.h>

struct report_fixture capture;
static GPtrArray *texts;
static json_t *documents;
static int64_t clock_ns;

static const char *keep(char *text)
{
    g_ptr_array_add(texts, text);
    return text;
}

void capture_set_up(void)
{
    g_unsetenv("COLUMNS");
    texts = g_ptr_array_new_with_free_func(g_free);
    documents = json_array();
    capture.directory = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    capture.path = g_build_filename(capture.directory, "a café?#%41.memprof", NULL);
    struct mp_error err;
    struct mp_writer *writer = mp_writer_open(capture.path, &(struct mp_writer_options){0}, &err);
    cr_assert(writer && mp_writer_close(writer, true, &err), "%s", err.message);
    cr_assert_eq(sqlite3_open(capture.path, &capture.db), SQLITE_OK);
    capture_sql("PRAGMA synchronous = OFF;"
                "REPLACE INTO meta VALUES ('source', 'timer'), ('sample_kind', 'time');"
                "INSERT INTO process (id, pid, generation, name) VALUES (1, 100, 0, 'app');"
                "INSERT INTO thread (id, process_id, tid, name) VALUES (1, 1, 100, 'main');"
                "INSERT INTO region VALUES (1, 'heap', '[heap]', 4096)");
}

void capture_tear_down(void)
{
    sqlite3_close(capture.db);
    g_autoptr(GDir) listing = g_dir_open(capture.directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing));)
        unlink(keep(g_build_filename(capture.directory, name, NULL)));
    rmdir(capture.directory);
    g_free(capture.path);
    g_free(capture.other_path);
    g_free(capture.directory);
    g_ptr_array_unref(texts);
    json_decref(documents);
}

static int take_id(void *id, int count G_GNUC_UNUSED, char **values, char **names G_GNUC_UNUSED)
{
    *(int *)id = (int)g_ascii_strtoll(values[0], NULL, 10);
    return 0;
}

int capture_sql(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    int id = 0;
    cr_assert_eq(sqlite3_exec(capture.db, sql, take_id, &id, NULL), SQLITE_OK, "%s: %s", sql,
                 sqlite3_errmsg(capture.db));
    sqlite3_free(sql);
    return id ? id : (int)sqlite3_last_insert_rowid(capture.db);
}

/* Ends text at the marker, and returns what followed it. */
static const char *cut_at(char *text, const char *marker, const char *fallback)
{
    char *at = g_strrstr(text, marker);
    if (!at)
        return fallback;
    *at = '\0';
    return at + strlen(marker);
}

/* Equal texts give equal ids. */
static int id_of(const char *text)
{
    return (int)g_quark_from_string(text);
}

static int add_location(char *frame)
{
    int location = id_of(frame);
    const char *module = cut_at(frame, " #", "app");
    char *file = (char *)cut_at(frame, " @", NULL);
    const char *line = file ? cut_at(file, ":", NULL) : NULL;
    capture_sql("REPLACE INTO module (id, path, has_symbols) VALUES (%d, '%s' || %Q, 0);"
                "REPLACE INTO function VALUES (%d, %d, %Q, %d);"
                "REPLACE INTO location VALUES (%d, %d, 0x1234);"
                "REPLACE INTO frame VALUES (%d, 0, %d, %d, %Q)",
                id_of(module), module[0] == '[' ? "" : "/opt/", module, id_of(frame), id_of(module),
                frame, !strstr(frame, "+0x"), location, id_of(module), location, id_of(frame),
                id_of(file), line);
    if (file)
        capture_sql("REPLACE INTO file VALUES (%d, %Q)", id_of(file), file);
    return location;
}

int capture_stack(const char *frames)
{
    g_auto(GStrv) parts = g_strsplit(frames, " | ", 0);
    int stack = 0;
    for (size_t i = g_strv_length(parts); i-- > 0;)
        stack = capture_sql("INSERT INTO stack VALUES (NULL, nullif(%d, 0), %d)", stack,
                            add_location(parts[i]));
    return stack;
}

int capture_site(const char *frames, int bytes)
{
    int object = capture_sql("INSERT INTO object (kind, stack_id) VALUES ('heap', %d)",
                             capture_stack(frames));
    capture_sql("INSERT INTO allocation VALUES (%d, 1, 1, %d, %d, 1, %d, 1)", object, bytes, bytes,
                bytes);
    return object;
}

void capture_samples(int object_id, int count)
{
    int stack = capture_stack("user | main");
    for (int i = 0; i < count; i++)
        capture_sql("INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address,"
                    " region_id, object_id) VALUES (%lld, 1, 0x401000, %d, 0, 0x7000, 1, %d)",
                    (long long)++clock_ns, stack, object_id);
}

const char *report_as(const char *format, const char *view)
{
    struct mp_error err;
    struct mp_query *query = mp_query_open_all(
        (const char *const[]){capture.path, capture.other_path, NULL}, &capture.query, &err);
    cr_assert(query, "%s", err.message);
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    const struct mp_format *const *named = mp_formats;
    while (strcmp((*named)->name, format) != 0)
        named++;
    struct mp_sink *sink =
        mp_format_open(*named, mp_capture_document(query), (struct mp_streams){out, out});
    cr_assert(mp_view_render(mp_view_find(view), query, &capture.rows, sink, &err), "%s",
              err.message);
    sink->free(sink);
    mp_query_close(query);
    fclose(out);
    return keep(text);
}

static json_t *report_part(const char *view, const char *key)
{
    json_error_t error;
    json_t *document = json_loads(report_as("json", view), JSON_REJECT_DUPLICATES, &error);
    cr_assert(document, "%s", error.text);
    json_array_append_new(documents, document);
    return json_object_get(document, key);
}

json_t *report_rows(const char *view)
{
    return report_part(view, "rows");
}

json_t *report_meta(const char *view)
{
    return report_part(view, "meta");
}

const char *value_of(json_t *rows, int row, const char *key)
{
    json_t *value = json_object_get(row < 0 ? rows : json_array_get(rows, row), key);
    cr_assert(value, "row %d has no %s", row, key);
    if (json_is_string(value))
        return json_string_value(value);
    return keep(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(6)));
}
