#include "scratch_dir.h"

#include "binary/elf/image.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

static char *folder;
static GStringChunk *results;

void scratch_enter(void)
{
    folder = g_dir_make_tmp("memprof-test-XXXXXX", NULL);
    cr_assert(folder && chdir(folder) == 0);
    results = g_string_chunk_new(1024);
    g_autofree char *cache = g_build_filename(folder, "cache", NULL);
    g_setenv("DEBUGINFOD_URLS", "", TRUE);
    g_setenv("DEBUGINFOD_CACHE_PATH", cache, TRUE);
}

void scratch_leave(void)
{
    scratch_shell("cd / && rm -r '%s'", folder);
    g_clear_pointer(&results, g_string_chunk_free);
    g_clear_pointer(&folder, g_free);
}

void scratch_write(const char *name, const char *text)
{
    cr_assert(g_file_set_contents(name, text, -1, NULL));
}

const char *scratch_shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *argv[] = {"/bin/sh", "-ec", command, NULL};
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status;
    cr_assert(
        g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &output, &errors, &status, NULL));
    cr_assert_eq(status, 0, "%s: %s", command, errors);
    return g_string_chunk_insert(results, g_strchomp(output));
}

uint64_t scratch_address(const char *binary, const char *pattern)
{
    return g_ascii_strtoull(scratch_shell("nm %s | grep -E ' %s$'", binary, pattern), NULL, 16);
}

static int append_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? "|" : ";", values[i] ? values[i] : "");
    return 0;
}

const char *scratch_query(const char *capture, const char *sql)
{
    sqlite3 *db;
    g_autoptr(GString) text = g_string_new(NULL);
    cr_assert_eq(sqlite3_open_v2(capture, &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    cr_assert_eq(sqlite3_exec(db, sql, append_row, text, NULL), SQLITE_OK, "%s: %s", sql,
                 sqlite3_errmsg(db));
    sqlite3_close(db);
    return g_string_chunk_insert(results, text->str + (text->len > 0));
}

void scratch_require(const char *program)
{
    char *path = g_find_program_in_path(program);
    if (!path)
        cr_skip_test("%s is not installed", program);
    g_free(path);
}

struct mp_writer *scratch_writer(const char *capture)
{
    struct mp_error err;
    struct mp_writer *writer = mp_writer_open(capture, &(struct mp_writer_options){0}, &err);
    cr_assert(writer, "%s", err.message);
    mp_writer_process(writer, &(struct mp_process_row){.pid = 70, .name = "app"});
    mp_writer_thread(writer, &(struct mp_thread_row){.process_id = 1, .tid = 71, .name = "worker"});
    return writer;
}

void scratch_finish(struct mp_writer *writer)
{
    struct mp_error err;
    cr_assert(mp_writer_close(writer, true, &err), "%s", err.message);
}

uint32_t scratch_module(struct mp_writer *writer, const char *binary)
{
    struct mp_credentials self = mp_credentials_self();
    g_autofree char *path = g_canonicalize_filename(binary, NULL);
    int fd = open(binary, O_RDONLY | O_CLOEXEC);
    struct mp_image *file = mp_image_adopt(fd);
    cr_assert(file);
    uint32_t id = mp_writer_module(writer, path, mp_image_build_id(file), fd, &self);
    mp_image_close(file);
    return id;
}

struct mp_sample_row scratch_sample(uint32_t stack_id)
{
    return (struct mp_sample_row){.thread_id = 1,
                                  .stack_id = stack_id,
                                  .cpu = -1,
                                  .page_node = -1,
                                  .access.base_register = MP_NO_REGISTER};
}
