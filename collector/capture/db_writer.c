#include "capture/db_writer.h"

#include "capture/format.h"
#include "capture/lockfile.h"
#include "capture/profile.h"
#include "capture/reader.h"
#include "capture/schema.h"
#include "capture/vfs.h"
#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 2000, WRITE_BACK_BYTES = 2 << 20 };

struct mp_db_writer {
    char *path;          /* absolute, so that SQLite never takes it for a URI or ":memory:" */
    char *replaced_path; /* the file that it is to overwrite; may be NULL */
    struct mp_lockfile *lockfile;
    sqlite3 *db;
    uint64_t written_back_bytes;
};

static bool run(struct mp_db_writer *writer, const char *sql)
{
    return sqlite3_exec(writer->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* Reports the last SQLite error, and undoes the open transaction. */
static bool fail_and_roll_back(struct mp_db_writer *writer, struct mp_error *err)
{
    int status = sqlite3_errcode(writer->db);
    int cause = mp_vfs_write_error(status);
    if (!cause && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN))
        cause = sqlite3_system_errno(writer->db);
    if (cause)
        mp_fail_to_write(err, writer->path, cause);
    else if (sqlite3_extended_errcode(writer->db) == SQLITE_READONLY_DBMOVED)
        mp_fail(err, "leave it in place until it is finished",
                "%s was moved or removed while being written", writer->path);
    else
        mp_fail(err, NULL, "cannot write %s: %s", writer->path, sqlite3_errmsg(writer->db));
    run(writer, "ROLLBACK");
    errno = cause && cause != EEXIST ? cause : EIO;
    return false;
}

static bool connect_to_file(struct mp_db_writer *writer)
{
    /* Pages are small because each table takes one even when empty. With cache spills off, the file
     * changes only during a commit. */
    return sqlite3_open_v2(writer->path, &writer->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                           mp_vfs_unsynced()) == SQLITE_OK &&
           sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS) == SQLITE_OK &&
           run(writer, "PRAGMA page_size = 2048; PRAGMA cache_spill = OFF;"
                       "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY");
}

static bool check_replaceable(const char *path, struct mp_error *err)
{
    struct stat status;
    if (path[0] && (lstat(path, &status) != 0 || S_ISREG(status.st_mode)))
        return true;
    const char *what = !path[0]                  ? "not a file name"
                       : S_ISDIR(status.st_mode) ? "a directory"
                       : S_ISLNK(status.st_mode) ? "a symbolic link"
                                                 : "not a regular file";
    mp_fail(err, "give -o the name of a regular file", "cannot write a capture to '%s': it is %s",
            path, what);
    errno = EINVAL;
    return false;
}

static bool create_file(const char *path, bool overwrite, struct mp_error *err)
{
    if (overwrite && unlink(path) != 0 && errno != ENOENT)
        return mp_fail_to_write(err, path, errno);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return mp_fail_to_write(err, path, errno);
    fchmod(fd, 0600); /* whatever the umask */
    close(fd);
    return true;
}

static bool write_header(struct mp_db_writer *writer, struct mp_rows *header)
{
    mp_rows_add(header, MP_ROW_META_NUMBER, mp_rows_text(header, "complete"), false);
    mp_rows_add(header, MP_ROW_META_TEXT, mp_rows_text(header, "version"),
                mp_rows_text(header, MP_VERSION));
    for (enum mp_loss kind = 0; kind < MP_LOSS_COUNT; kind++)
        mp_rows_add(header, MP_ROW_LOSS, mp_rows_text(header, mp_loss_name(kind)), 0);
    mp_enum_names_add(header);
    g_autofree char *begin =
        g_strdup_printf("BEGIN EXCLUSIVE; PRAGMA application_id = %d; PRAGMA user_version = %d",
                        MP_CAPTURE_APPLICATION_ID, MP_CAPTURE_FORMAT);
    return connect_to_file(writer) && run(writer, begin) && mp_schema_create(writer->db) &&
           mp_rows_insert(header, writer->db) && run(writer, "COMMIT");
}

struct mp_db_writer *mp_db_writer_create(const char *path, bool overwrite, bool daemon,
                                         struct mp_rows *header, struct mp_error *err)
{
    if (!check_replaceable(path, err))
        return NULL;
    if (!overwrite && access(path, F_OK) == 0) {
        mp_fail_to_write(err, path, EEXIST);
        return NULL;
    }
    struct mp_db_writer *writer = g_new0(struct mp_db_writer, 1);
    bool replaces = overwrite && access(path, F_OK) == 0;
    g_autofree char *name = g_strconcat(path, replaces ? MP_CAPTURE_REPLACEMENT_SUFFIX : "", NULL);
    writer->path = mp_absolute_path(name);
    writer->replaced_path = replaces ? mp_absolute_path(path) : NULL;
    writer->lockfile = mp_lockfile_take(path, daemon, replaces, err);
    bool created = writer->lockfile && create_file(name, replaces, err);
    if (created && (write_header(writer, header) || fail_and_roll_back(writer, err)))
        return writer;
    /* If another collector has just locked this name, report that the name is taken. */
    int cause = errno == EBUSY && !overwrite ? EEXIST : errno;
    if (created)
        mp_db_writer_discard(writer);
    else
        mp_db_writer_close(writer);
    errno = cause;
    return NULL;
}

static bool sync_file(struct mp_db_writer *writer, struct mp_error *err)
{
    MP_AUTO_FD int fd = open(writer->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && fsync(fd) == 0)
        return true;
    mp_fail_to_write(err, writer->path, errno);
    run(writer, "UPDATE meta SET value = 0 WHERE key = 'complete'");
    return false;
}

static bool replace_earlier_file(const struct mp_db_writer *writer, struct mp_error *err)
{
    /* SQLite would apply a journal that the old file left behind to the new file. */
    static const char *const suffixes[] = {MP_CAPTURE_JOURNAL_SUFFIXES};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *journal = g_strconcat(writer->replaced_path, suffixes[i], NULL);
        unlink(journal);
    }
    return rename(writer->path, writer->replaced_path) == 0 ||
           mp_fail(err, "use it under the first name", "cannot rename %s to %s: %s", writer->path,
                   writer->replaced_path, g_strerror(errno));
}

bool mp_db_writer_finish(struct mp_db_writer *writer, bool may_replace, struct mp_error *err)
{
    if (!sync_file(writer, err) ||
        (may_replace && writer->replaced_path && !replace_earlier_file(writer, err)))
        return false;
    mp_sync_folder_of(writer->path);
    return true;
}

bool mp_db_writer_is_replacement(const struct mp_db_writer *writer)
{
    return writer->replaced_path != NULL;
}

void mp_db_writer_close(struct mp_db_writer *writer)
{
    sqlite3_close(writer->db);
    mp_lockfile_release(writer->lockfile);
    g_free(writer->path);
    g_free(writer->replaced_path);
    g_free(writer);
}

void mp_db_writer_discard(struct mp_db_writer *writer)
{
    unlink(writer->path);
    mp_db_writer_close(writer);
}

static bool replace_with_copy(const char *path, struct mp_error *err)
{
    g_autofree char *copy_path = g_strconcat(path, "-XXXXXX", NULL);
    MP_AUTO_FD int copy = g_mkstemp_full(copy_path, O_WRONLY | O_CLOEXEC, 0600);
    if (copy < 0)
        return mp_fail_to_write(err, path, errno);
    MP_AUTO_FD int original = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (original >= 0 && mp_copy_file(original, copy) && rename(copy_path, path) == 0)
        return true;
    mp_fail_to_write(err, path, errno);
    unlink(copy_path);
    return false;
}

/* A reader can hold its lock for ever, for example with its output stuck in a pager. In that case
 * the reader keeps the old file, and the recording goes on in a copy that takes over its name. */
static bool begin(struct mp_db_writer *writer, struct mp_error *err)
{
    if (run(writer, "BEGIN EXCLUSIVE"))
        return true;
    if (sqlite3_errcode(writer->db) != SQLITE_BUSY)
        return fail_and_roll_back(writer, err);
    sqlite3_close(g_steal_pointer(&writer->db));
    if (!replace_with_copy(writer->path, err))
        return false;
    return (connect_to_file(writer) && run(writer, "BEGIN EXCLUSIVE")) ||
           fail_and_roll_back(writer, err);
}

/* Has the kernel start on the file now, so that the final fsync finds little left. Call this only
 * between transactions, since closing a descriptor drops SQLite's locks. */
static void start_write_back(struct mp_db_writer *writer)
{
    uint64_t bytes = mp_db_writer_bytes(writer);
    if (bytes < writer->written_back_bytes + WRITE_BACK_BYTES)
        return;
    writer->written_back_bytes = bytes;
    MP_AUTO_FD int fd = open(writer->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool mp_db_writer_commit(struct mp_db_writer *writer, const struct mp_rows *rows,
                         struct mp_error *err)
{
    if (!begin(writer, err))
        return false;
    if (!mp_rows_insert(rows, writer->db) || !run(writer, "COMMIT"))
        return fail_and_roll_back(writer, err);
    start_write_back(writer);
    return true;
}

bool mp_db_writer_set_complete(struct mp_db_writer *writer, bool complete, struct mp_error *err)
{
    MP_AUTO_ROWS struct mp_rows rows = mp_rows_empty();
    mp_rows_add(&rows, MP_ROW_META_NUMBER, mp_rows_text(&rows, "complete"), complete);
    return mp_db_writer_commit(writer, &rows, err);
}

struct mp_profile *mp_db_writer_profile(struct mp_db_writer *writer, struct mp_error *err)
{
    return mp_profile_read(mp_reader_borrow(writer->db, writer->path), false, err);
}

/* A capture that continues another starts with all rows of these tables. */
static const char *const inherited_tables[] = {
    "warning",        "cpu",       "cache",      "node_memory",    "module",      "location",
    "function",       "file",      "frame",      "stack",          "region",      "object",
    "site",           "type",      "member",     "object_type",    "instruction", "nearby_access",
    "shared_mapping", "page_size", "block_type", "allocating_call"};

/* Of these it takes only what is still alive. */
static const char inherit_live_sql[] =
    "INSERT OR IGNORE INTO meta SELECT * FROM earlier.meta WHERE key <> 'end_ns';"
    "INSERT INTO block SELECT * FROM earlier.block WHERE end_ns IS NULL;"
    "INSERT INTO process SELECT * FROM earlier.process WHERE end_ns IS NULL;"
    "INSERT INTO allocator SELECT * FROM earlier.allocator"
    " WHERE process_id IN (SELECT id FROM process);"
    "INSERT INTO thread SELECT * FROM earlier.thread"
    " WHERE process_id IN (SELECT id FROM main.process);"
    "INSERT INTO allocation SELECT * FROM earlier.allocation"
    " WHERE process_id IN (SELECT id FROM main.process);"
    "COMMIT; DETACH earlier";

bool mp_db_writer_inherit(struct mp_db_writer *writer, const struct mp_db_writer *earlier,
                          struct mp_error *err)
{
    char *sql = sqlite3_mprintf("ATTACH %Q AS earlier; BEGIN", earlier->path);
    bool ok = run(writer, sql);
    sqlite3_free(sql);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(inherited_tables); i++) {
        g_autofree char *copy = g_strdup_printf("INSERT INTO %s SELECT * FROM earlier.%s",
                                                inherited_tables[i], inherited_tables[i]);
        ok = run(writer, copy);
    }
    return (ok && run(writer, inherit_live_sql)) || fail_and_roll_back(writer, err);
}

uint64_t mp_db_writer_bytes(const struct mp_db_writer *writer)
{
    struct stat status;
    return stat(writer->path, &status) == 0 ? status.st_size : 0;
}
