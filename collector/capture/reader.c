#include "capture/reader.h"

#include "capture/format.h"
#include "capture/lockfile.h"
#include "capture/schema.h"
#include "capture/vfs.h"
#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 10000 };

/* Offsets in the header of every SQLite file. */
enum { HEADER_BYTES = 100, PAGE_SIZE_AT = 16, PAGE_COUNT_AT = 28 };
static const char sqlite_magic[] = "SQLite format 3";

static const char *const journal_suffixes[] = {MP_CAPTURE_JOURNAL_SUFFIXES};

#define GIVE_A_CAPTURE "give a file written by 'memprof run'"
#define COPY_OR_RECORD "copy it again, or record again"

struct mp_reader {
    sqlite3 *db;
    char *path;      /* as the user wrote it */
    char *real_path; /* the lock and journals lie beside the file, not beside a link */
    bool (*visit)(sqlite3_value **values, void *context); /* of the sweep that is running */
    void *visit_context;
    bool can_sweep, is_borrowed, is_immutable;
};

static char *resolve(const char *path)
{
    char *real_path = realpath(path, NULL);
    return real_path ? real_path : g_strdup(path);
}

enum mp_capture_state mp_reader_state(const char *path)
{
    g_autofree char *real_path = resolve(path);
    struct mp_lock_state lock = mp_lockfile_state(real_path);
    if (!lock.is_held && g_str_has_suffix(real_path, MP_CAPTURE_REPLACEMENT_SUFFIX)) {
        /* A replacement is written under the lock of the file that it is to replace. */
        real_path[strlen(real_path) - strlen(MP_CAPTURE_REPLACEMENT_SUFFIX)] = '\0';
        lock = mp_lockfile_state(real_path);
        lock.is_held = lock.has_replacement;
    }
    if (!lock.is_held)
        return MP_CAPTURE_FINISHED;
    return lock.is_daemon ? MP_CAPTURE_RECORDING_DAEMON : MP_CAPTURE_RECORDING;
}

static bool has_journal(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(journal_suffixes); i++) {
        g_autofree char *name = g_strconcat(path, journal_suffixes[i], NULL);
        if (access(name, F_OK) == 0)
            return true;
    }
    return false;
}

static uint64_t big_endian(const unsigned char *bytes, size_t count)
{
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* Explains a bad header, which SQLite would call "malformed" or take for an empty database. */
static bool check_file(const struct mp_reader *reader, const char *file, bool is_finished,
                       struct mp_error *err)
{
    const char *path = reader->path;
    MP_AUTO_FD int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return mp_fail(
            err, errno == EACCES ? "only the user who recorded it may read it" : GIVE_A_CAPTURE,
            "cannot open %s: %s", path, strerror(errno));
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return mp_fail(err, GIVE_A_CAPTURE, "%s is not a regular file", path);
    unsigned char header[HEADER_BYTES] = {0};
    ssize_t length = read(fd, header, sizeof header);
    if (length < 0)
        return mp_fail(err, NULL, "cannot read %s: %s", path, strerror(errno));
    if (length == 0)
        return mp_fail(err, COPY_OR_RECORD, "%s is empty", path);
    if (memcmp(header, "PERFILE2", 8) == 0)
        return mp_fail(err, "convert it with 'memprof import'", "%s was written by perf", path);
    if (memcmp(header, sqlite_magic, MIN((size_t)length, sizeof sqlite_magic)) != 0)
        return mp_fail(err, GIVE_A_CAPTURE, "%s is not a memprof capture", path);

    uint64_t page_bytes = big_endian(header + PAGE_SIZE_AT, 2);
    uint64_t whole = (page_bytes == 1 ? 65536 : page_bytes) * big_endian(header + PAGE_COUNT_AT, 4);
    if (length < HEADER_BYTES || (is_finished && (uint64_t)status.st_size < whole))
        return mp_fail(err, COPY_OR_RECORD, "%s is truncated: it ends after %lld bytes", path,
                       (long long)status.st_size);
    return true;
}

static bool fail_to_copy(const struct mp_reader *reader, int cause, struct mp_error *err)
{
    g_autofree char *what = g_strconcat("a temporary file for ", reader->path, NULL);
    mp_fail_to_write(err, what, cause);
    if (cause != EFBIG)
        err->remedy = "set TMPDIR to a directory with more room";
    return false;
}

bool mp_reader_fail_as_damaged(const struct mp_reader *reader, const char *cause,
                               struct mp_error *err)
{
    return mp_fail(err, COPY_OR_RECORD, "%s is damaged: %s", reader->path, cause);
}

bool mp_reader_fail(struct mp_reader *reader, struct mp_error *err)
{
    int code = sqlite3_errcode(reader->db), write_error = mp_vfs_write_error(code);
    if (write_error)
        return fail_to_copy(reader, write_error, err);
    const char *cause = sqlite3_errmsg(reader->db);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return mp_reader_fail_as_damaged(reader, cause, err);
    return mp_fail(err, NULL, "cannot read %s: %s", reader->path, cause);
}

static bool connect_to(struct mp_reader *reader, const char *path, const char *parameters,
                       struct mp_error *err)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, false);
    g_autofree char *uri = g_strconcat("file:", escaped, "?", parameters, NULL);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(uri, &reader->db, flags, mp_vfs()) != SQLITE_OK)
        return mp_reader_fail(reader, err);
    sqlite3_busy_timeout(reader->db, BUSY_TIMEOUT_MS);
    return true;
}

/* Switches to an unnamed temporary copy, so that a slow reader holds no lock on the original. */
static bool switch_to_snapshot(struct mp_reader *reader, struct mp_error *err)
{
    sqlite3 *copy = NULL;
    int code = sqlite3_open_v2("", &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, mp_vfs());
    sqlite3_backup *backup =
        code == SQLITE_OK ? sqlite3_backup_init(copy, "main", reader->db, "main") : NULL;
    code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);
    sqlite3_backup_finish(backup);
    sqlite3_close(reader->db);
    reader->db = copy;
    int write_error = mp_vfs_write_error(code & 0xff);
    if (write_error)
        return fail_to_copy(reader, write_error, err);
    return code == SQLITE_DONE || mp_fail(err, NULL, "cannot read the unfinished capture %s: %s",
                                          reader->path, sqlite3_errstr(code));
}

/* A missing file counts as copied. */
static bool copy_with_suffix(const char *from, const char *to, const char *suffix)
{
    g_autofree char *source = g_strconcat(from, suffix, NULL);
    MP_AUTO_FD int in = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (in < 0)
        return errno == ENOENT;
    g_autofree char *name = g_strconcat(to, suffix, NULL);
    MP_AUTO_FD int out = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return out >= 0 && mp_copy_file(in, out);
}

static void remove_directory(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        unlink(path);
    }
    rmdir(directory);
}

/* Replaying a dead collector's journal writes to the database, so that is done on a copy. */
static bool open_abandoned(struct mp_reader *reader, struct mp_error *err)
{
    g_autofree char *directory = g_dir_make_tmp("memprof-XXXXXX", NULL);
    if (!directory)
        return mp_fail(err, "set TMPDIR to a directory with room for it",
                       "cannot copy the unfinished capture %s", reader->path);
    g_autofree char *copy = g_build_filename(directory, "capture", NULL);
    bool good = copy_with_suffix(reader->real_path, copy, "");
    for (size_t i = 0; good && i < G_N_ELEMENTS(journal_suffixes); i++)
        good = copy_with_suffix(reader->real_path, copy, journal_suffixes[i]);
    if (!good)
        fail_to_copy(reader, errno, err);
    good = good && connect_to(reader, copy, "mode=rw", err) && switch_to_snapshot(reader, err);
    remove_directory(directory);
    return good;
}

static bool open_live(struct mp_reader *reader, const char *file, struct mp_error *err)
{
    return check_file(reader, file, false, err) && connect_to(reader, file, "mode=ro", err) &&
           switch_to_snapshot(reader, err);
}

static bool open_replacement(struct mp_reader *reader, struct mp_error *err)
{
    g_autofree char *file = g_strconcat(reader->real_path, MP_CAPTURE_REPLACEMENT_SUFFIX, NULL);
    if (open_live(reader, file, err))
        return true;
    /* The replacement may have been renamed over the original just now. */
    sqlite3_close(g_steal_pointer(&reader->db));
    return access(file, F_OK) != 0 && open_live(reader, reader->real_path, err);
}

static bool open_finished(struct mp_reader *reader, struct mp_error *err)
{
    reader->is_immutable = true;
    return connect_to(reader, reader->real_path, "mode=ro&immutable=1", err);
}

static bool open_database(struct mp_reader *reader, struct mp_error *err)
{
    if (mp_lockfile_state(reader->real_path).has_replacement)
        return open_replacement(reader, err);
    if (mp_reader_state(reader->real_path) != MP_CAPTURE_FINISHED)
        return open_live(reader, reader->real_path, err);
    bool abandoned = has_journal(reader->real_path);
    if (!check_file(reader, reader->real_path, !abandoned, err))
        return false;
    return abandoned ? open_abandoned(reader, err) : open_finished(reader, err);
}

static bool take_number(sqlite3_stmt *row, void *number)
{
    *(int *)number = sqlite3_column_int(row, 0);
    return false;
}

static bool check_format(struct mp_reader *reader, struct mp_error *err)
{
    int application = 0, format = 0;
    if (!mp_reader_each(reader, "PRAGMA trusted_schema = OFF", take_number, &format, err) ||
        !mp_reader_each(reader, "PRAGMA application_id", take_number, &application, err) ||
        !mp_reader_each(reader, "PRAGMA user_version", take_number, &format, err))
        return false;
    if (application != MP_CAPTURE_APPLICATION_ID)
        return mp_fail(err, GIVE_A_CAPTURE, "%s is an SQLite database, but not a memprof capture",
                       reader->path);
    if (format > MP_CAPTURE_FORMAT)
        return mp_fail(err, "upgrade memprof, or record again with this version",
                       "%s is from a newer memprof: it has format %d, and this one reads up to %d",
                       reader->path, format, MP_CAPTURE_FORMAT);
    return true;
}

struct mp_reader *mp_reader_open(const char *path, struct mp_error *err)
{
    struct mp_reader *reader = g_new0(struct mp_reader, 1);
    reader->path = g_strdup(path);
    reader->real_path = resolve(path);
    if (open_database(reader, err) && check_format(reader, err))
        return reader;
    mp_reader_close(reader);
    return NULL;
}

static bool has_moved(const struct mp_reader *reader)
{
    int moved = true;
    sqlite3_file_control(reader->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

struct mp_reader *mp_reader_open_again(const struct mp_reader *reader)
{
    if (!reader->is_immutable)
        return NULL;
    struct mp_reader *again = g_new0(struct mp_reader, 1);
    struct mp_error ignored;
    again->path = g_strdup(reader->path);
    again->real_path = g_strdup(reader->real_path);
    if (open_finished(again, &ignored) && !has_moved(reader) && check_format(again, &ignored))
        return again;
    mp_reader_close(again);
    return NULL;
}

struct mp_reader *mp_reader_open_blank(const char *name, struct mp_error *err)
{
    struct mp_reader *reader = g_new0(struct mp_reader, 1);
    reader->path = g_strdup(name);
    /* The transaction is never committed: nobody else will see the file. */
    if (connect_to(reader, "", "", err) &&
        mp_reader_run(reader, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; BEGIN",
                      err) &&
        (mp_schema_create(reader->db) || mp_reader_fail(reader, err)))
        return reader;
    mp_reader_close(reader);
    return NULL;
}

struct mp_reader *mp_reader_borrow(sqlite3 *db, const char *path)
{
    struct mp_reader *reader = g_new(struct mp_reader, 1);
    *reader = (struct mp_reader){.db = db, .path = g_strdup(path), .is_borrowed = true};
    return reader;
}

bool mp_reader_run(struct mp_reader *reader, const char *sql, struct mp_error *err)
{
    return sqlite3_exec(reader->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
           mp_reader_fail(reader, err);
}

void mp_reader_close(struct mp_reader *reader)
{
    if (!reader)
        return;
    if (!reader->is_borrowed)
        sqlite3_close(reader->db);
    g_free(reader->path);
    g_free(reader->real_path);
    g_free(reader);
}

sqlite3_stmt *mp_reader_prepare(struct mp_reader *reader, const char *sql, struct mp_error *err)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(reader->db, sql, -1, &statement, NULL) != SQLITE_OK)
        mp_reader_fail(reader, err);
    return statement;
}

bool mp_reader_finish(struct mp_reader *reader, sqlite3_stmt *statement, struct mp_error *err)
{
    return statement && (sqlite3_finalize(statement) == SQLITE_OK || mp_reader_fail(reader, err));
}

bool mp_reader_each(struct mp_reader *reader, const char *sql,
                    bool (*visit)(sqlite3_stmt *row, void *context), void *context,
                    struct mp_error *err)
{
    sqlite3_stmt *row = mp_reader_prepare(reader, sql, err);
    for (bool wanted = row; wanted && sqlite3_step(row) == SQLITE_ROW;)
        wanted = visit(row, context);
    return mp_reader_finish(reader, row, err);
}

/* An SQL function for the WHERE clause. Calling the visitor from there is cheaper than returning
 * each row. It is true, which ends the query, once the visitor returns false. */
static void visit_and_stop(sqlite3_context *call, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    const struct mp_reader *reader = sqlite3_user_data(call);
    sqlite3_result_int(call, !reader->visit(values, reader->visit_context));
}

sqlite3_stmt *mp_reader_prepare_sweep(struct mp_reader *reader, const char *sql,
                                      struct mp_error *err)
{
    reader->can_sweep =
        reader->can_sweep ||
        sqlite3_create_function(reader->db, MP_SWEEP_SQL, -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                reader, visit_and_stop, NULL, NULL) == SQLITE_OK;
    if (reader->can_sweep)
        return mp_reader_prepare(reader, sql, err);
    mp_reader_fail(reader, err);
    return NULL;
}

bool mp_reader_sweep(struct mp_reader *reader, sqlite3_stmt *statement,
                     bool (*visit)(sqlite3_value **values, void *context), void *context,
                     struct mp_error *err)
{
    reader->visit = visit;
    reader->visit_context = context;
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK || mp_reader_fail(reader, err);
}

bool mp_reader_has_column(struct mp_reader *reader, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(reader->db, "main", table, column, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}
