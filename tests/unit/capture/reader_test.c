#include "../report/report_fixture.h"

#include "capture/format.h"
#include "capture/reader.h"
#include "record/write/writer.h"

#include <sys/wait.h>
#include <unistd.h>

CAPTURE_SUITE(reader);

static void assert_refused(const char *path, const char *cause)
{
    struct mp_error err;
    cr_assert_null(mp_profile_open(path, &err));
    assert_contains(err.message, cause);
    assert_contains(err.message, path);
    cr_assert_not_null(err.remedy);
}

Test(reader, each_kind_of_bad_file_is_named)
{
    capture_sql("DROP TABLE frame");
    assert_refused(capture.path, "is damaged");
    capture_sql("PRAGMA user_version = %d", MP_CAPTURE_FORMAT + 1);
    assert_refused(capture.path, "newer memprof");
    capture_sql("PRAGMA application_id = 0");
    assert_refused(capture.path, "an SQLite database, but not");
    cr_assert_eq(truncate(capture.path, 5000), 0);
    assert_refused(capture.path, "is truncated");
    cr_assert_eq(truncate(capture.path, 10), 0);
    assert_refused(capture.path, "is truncated");
    cr_assert_eq(truncate(capture.path, 0), 0);
    assert_refused(capture.path, "is empty");
    cr_assert(g_file_set_contents(capture.path, "hello\n", -1, NULL));
    assert_refused(capture.path, "is not a memprof capture");
    assert_refused(capture.directory, "not a regular file");
    unlink(capture.path);
    assert_refused(capture.path, "No such file");
}

/* Of the names and contents of all files beside the capture. */
static char *fingerprint(void)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GDir) listing = g_dir_open(capture.directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(capture.directory, name, NULL), *bytes = NULL;
        size_t length = 0;
        cr_assert(g_file_get_contents(path, &bytes, &length, NULL));
        g_checksum_update(sum, (const guchar *)name, -1);
        g_checksum_update(sum, (const guchar *)bytes, (gssize)length);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static void assert_reads_unchanged(const char *samples)
{
    g_autofree char *before = fingerprint();
    assert_value(report_meta("objects"), -1, "samples", samples);
    g_autofree char *after = fingerprint();
    cr_assert_str_eq(before, after);
}

Test(reader, reading_changes_nothing_even_after_a_death_in_mid_commit)
{
    capture_samples(capture_site("make", 64), 3);
    assert_reads_unchanged("3");
    pid_t child = fork();
    if (child == 0) {
        capture_sql("BEGIN; DELETE FROM sample");
        _exit(sqlite3_db_cacheflush(capture.db));
    }
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    assert_reads_unchanged("3");
}

Test(reader, a_capture_being_written_is_incomplete_and_its_writer_is_not_held_up)
{
    for (int daemon = 0; daemon < 2; daemon++) {
        struct mp_error err;
        struct mp_writer_options options = {.overwrite = true, .daemon = daemon};
        struct mp_writer *writer = mp_writer_open(capture.path, &options, &err);
        cr_assert_eq(mp_reader_state(capture.path),
                     daemon ? MP_CAPTURE_RECORDING_DAEMON : MP_CAPTURE_RECORDING);
        struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
        cr_assert(query && !query->complete);
        g_autofree char *beside = g_strconcat(capture.path, "-replacement", NULL);
        cr_assert_eq(mp_reader_state(beside), mp_reader_state(capture.path));
        cr_assert(mp_writer_close(writer, true, &err), "%s", err.message);
        mp_query_close(query);
        cr_assert_eq(mp_reader_state(capture.path), MP_CAPTURE_FINISHED);
        assert_value(report_meta("objects"), -1, "complete", "true");
    }
}
