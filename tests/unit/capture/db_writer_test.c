/* A capture's file: who may write it, and what is left when things go wrong. */
#include "../scratch_dir.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(db_writer, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

static void add_samples(struct mp_writer *writer, int count)
{
    struct mp_sample_row row =
        scratch_sample(mp_writer_stack(writer, &(struct mp_place){0, 16}, 1, true));
    for (int i = 0; i < count; i++)
        mp_writer_sample(writer, &row);
}

static void wait_for_commit(struct mp_writer *writer)
{
    uint64_t done, total;
    for (mp_writer_progress(writer, &done, &total); done < total;
         mp_writer_progress(writer, &done, &total))
        g_usleep(10000);
}

static void expect_refusal(const char *path, bool overwrite, int cause, const char *words)
{
    struct mp_error err;
    struct mp_writer *writer =
        mp_writer_open(path, &(struct mp_writer_options){.overwrite = overwrite}, &err);
    int seen = errno;
    cr_assert_null(writer);
    cr_expect_eq(seen, cause, "%s: %s", path, g_strerror(seen));
    cr_expect(strstr(err.message, words) && err.remedy, "%s", err.message);
}

Test(db_writer, a_finished_capture_is_one_private_file)
{
    struct mp_writer *writer = scratch_writer("out");
    assert_query("out", "SELECT value FROM meta WHERE key = 'complete'", "0");
    cr_expect_str_eq(scratch_shell("cat out-recording"), "private");
    scratch_finish(writer);
    cr_expect_str_eq(scratch_shell("stat -c '%%n %%a' *"), "out 600");
    assert_query("out", "SELECT value FROM meta WHERE key = 'complete'; PRAGMA journal_mode",
                 "1;delete");
}

Test(db_writer, a_name_that_is_special_to_sqlite_is_just_a_name)
{
    scratch_finish(scratch_writer("file:a?mode=memory"));
    assert_query("./file:a?mode=memory", "SELECT name FROM process", "app");
}

Test(db_writer, an_existing_file_is_replaced_only_on_request)
{
    scratch_write("out", "precious");
    expect_refusal("out", false, EEXIST, "already exists");
    cr_expect_str_eq(scratch_shell("cat *"), "precious");
    struct mp_error err;
    scratch_finish(mp_writer_open("out", &(struct mp_writer_options){.overwrite = true}, &err));
    assert_query("out", "SELECT count(*) FROM sample", "0");
}

static struct mp_writer *open_over(const char *path)
{
    struct mp_error err;
    struct mp_writer *writer =
        mp_writer_open(path, &(struct mp_writer_options){.overwrite = true}, &err);
    cr_assert(writer, "%s", err.message);
    return writer;
}

Test(db_writer, a_file_stays_until_its_successor_is_finished)
{
    scratch_write("out", "precious");
    mp_writer_discard(open_over("out"));
    cr_expect_str_eq(scratch_shell("cat *"), "precious");
    struct mp_writer *writer = open_over("out");
    add_samples(writer, 3);
    wait_for_commit(writer);
    cr_expect_str_eq(scratch_shell("cat out"), "precious");
    scratch_finish(writer);
    cr_expect_str_eq(scratch_shell("stat -c '%%n %%a' *"), "out 600");
    assert_query("out", "SELECT count(*) FROM sample", "3");
}

Test(db_writer, the_journal_of_a_replaced_file_goes_with_it)
{
    scratch_shell("echo old | tee out out-journal out-wal");
    scratch_finish(open_over("out"));
    cr_expect_str_eq(scratch_shell("ls"), "out");
}

Test(db_writer, what_is_not_a_regular_file_is_left_alone)
{
    const char *before = scratch_shell("mkdir folder; mkfifo pipe; ln -s pipe link; ls -l");
    expect_refusal("folder", true, EINVAL, "a directory");
    expect_refusal("pipe", true, EINVAL, "not a regular file");
    expect_refusal("link", true, EINVAL, "a symbolic link");
    expect_refusal("", true, EINVAL, "not a file name");
    expect_refusal("missing/out", true, ENOENT, "missing/out");
    cr_expect_str_eq(scratch_shell("ls -l"), before);
}

Test(db_writer, a_capture_has_one_writer)
{
    struct mp_writer *writer = scratch_writer("out");
    expect_refusal("out", true, EBUSY, "another memprof");
    add_samples(writer, 3);
    scratch_finish(writer);
    assert_query("out", "SELECT count(*) FROM sample", "3");
}

Test(db_writer, a_killed_writer_leaves_its_last_commit)
{
    pid_t child = fork();
    if (child == 0) {
        struct mp_error err;
        struct mp_writer *writer = mp_writer_open("out", &(struct mp_writer_options){0}, &err);
        add_samples(writer, 5);
        wait_for_commit(writer);
        raise(SIGKILL);
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
    assert_query("out",
                 "SELECT value FROM meta WHERE key = 'complete';"
                 "SELECT count(*), function FROM samples",
                 "0;5|[unknown]+0x10");
    struct mp_error err;
    scratch_finish(mp_writer_open("out", &(struct mp_writer_options){.overwrite = true}, &err));
}

Test(db_writer, a_stuck_reader_neither_stops_the_writer_nor_sees_a_change)
{
    struct mp_writer *writer = scratch_writer("out");
    add_samples(writer, 2);
    wait_for_commit(writer);
    sqlite3 *db;
    sqlite3_stmt *query;
    cr_assert_eq(sqlite3_open_v2("out", &db, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    sqlite3_prepare_v2(db, "SELECT * FROM sample", -1, &query, NULL);
    cr_assert_eq(sqlite3_step(query), SQLITE_ROW);
    add_samples(writer, 3);
    scratch_finish(writer);
    assert_query("out", "SELECT count(*) FROM sample", "5");
    cr_expect_eq(sqlite3_step(query), SQLITE_ROW);
    cr_expect_eq(sqlite3_step(query), SQLITE_DONE);
    sqlite3_finalize(query);
    sqlite3_close(db);
    cr_expect_str_eq(scratch_shell("stat -c '%%n %%a' *"), "out 600");
}

Test(db_writer, what_was_committed_survives_running_out_of_room)
{
    struct mp_writer *writer = scratch_writer("out");
    struct mp_error err;
    add_samples(writer, 10);
    wait_for_commit(writer);
    cr_assert_not(mp_writer_failed(writer, &err));
    struct rlimit before, limit;
    getrlimit(RLIMIT_FSIZE, &before);
    limit = (struct rlimit){mp_writer_file_bytes(writer) + 8192, before.rlim_max};
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    add_samples(writer, 200000);
    cr_expect(mp_writer_failed(writer, &err));
    cr_expect_not(mp_writer_close(writer, true, &err));
    setrlimit(RLIMIT_FSIZE, &before);
    cr_expect(strstr(err.message, "ulimit -f"), "%s", err.message);
    assert_query("out",
                 "PRAGMA integrity_check; SELECT value FROM meta WHERE key = 'complete';"
                 "SELECT count(*) BETWEEN 10 AND 1000 FROM sample",
                 "ok;0;1");
}

Test(db_writer, removing_the_capture_is_noticed)
{
    struct mp_writer *writer = scratch_writer("out");
    struct mp_error err;
    cr_assert_eq(unlink("out"), 0);
    cr_assert_not(mp_writer_close(writer, true, &err));
    cr_expect(strstr(err.message, "moved or removed"), "%s", err.message);
}
