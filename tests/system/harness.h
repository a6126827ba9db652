/* harness.h: runs the real programs for the system tests.
 *
 * Each test has a process and a scratch folder of its own, which is its working directory. Whatever
 * these functions return lives until the test ends, and what they cannot do fails the test.
 * Tests run side by side. With MEMPROF_TEST_KEEP set, the scratch folder is kept and named. */
#pragma once

#include <criterion/criterion.h>
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

/* scratch.c: the place and the user. */

/* Declares a suite whose tests use this harness. */
#define SYSTEM_SUITE(name) TestSuite(name, .init = scratch_enter)
void scratch_enter(void);
/* For slow tests of what privilege cannot change, such as reports. They run once, unprivileged. */
#define UNPRIVILEGED_SUITE(name) TestSuite(name, .init = scratch_enter_unprivileged)
void scratch_enter_unprivileged(void);

const char *scratch_path(const char *name);
/* A file under build/, docs/, include/, scripts/ or tests/, where the test's user can read it. */
const char *checkout_path(const char *name);
void write_file(const char *name, const char *contents);
bool file_exists(const char *name);

/* As root, runs the test's later commands as nobody, from a copy of the build. Setting
 * MEMPROF_TEST_UNPRIVILEGED does this for every test, and skips those that do it anyway. */
void become_unprivileged(void);
void skip_second_pass(void);
bool is_demoted(void);
enum { NOBODY = 65534 };

/* Each skips the test, with the reason, if the machine lacks the thing. */
void need_program(const char *name);
void need_source(const char *source);
/* Waits until no other test is running, and keeps it so. For a test that needs two CPUs at once, or
 * all of its user's locked memory, or that lowers ulimit -n: that also limits the descriptors which
 * all the user's processes have in transit. Call it while none of the test's commands is running.
 */
void need_machine_alone(void);

/* process.c: commands.
 *
 * A command line is split into words as a shell would, but nothing is expanded. Leading NAME=VALUE
 * words go into an otherwise fixed environment, in which MEMPROF_SOCKET is private to the test.
 * PATH finds memprof, memprof-run and the programs in build/targets. With MEMPROF_TEST_ROOT set, it
 * runs in that root; see tests/old-glibc/run. */

struct outcome {
    const char *line;
    int status; /* as a shell gives it: 128 + signal after a signal */
    int signal; /* 0 after a normal exit */
    const char *out, *err;
};

struct process;

#define FORMATTED(index) __attribute__((format(printf, index, (index) + 1)))
const char *text(const char *format, ...) FORMATTED(1);

/* The time limit is generous, since it is there only to end a hang. */
struct outcome run(const char *format, ...) FORMATTED(1);
/* The same, and the status must be 0. */
struct outcome run_ok(const char *format, ...) FORMATTED(1);
void set_time_limit(int seconds);
/* Sets WORK_PERCENT for later commands; see tests/awkward/witness.h. */
void set_work_percent(int percent);

/* The same line, for a kernel that seems to be Linux 4.18. */
const char *on_old_kernel(const char *line);

struct process *start(const char *format, ...) FORMATTED(1);
pid_t pid_of(const struct process *process);
struct outcome finish(struct process *process);
struct outcome stop(struct process *process, int signal);
/* Ends the process groups of all that the test started. */
void end_processes(void);

/* Polls until the condition holds, which it must before the process ends. */
#define WAIT_UNTIL(process, condition)                                                             \
    for (int64_t wait_began = g_get_monotonic_time(); !(condition);)                               \
    pause_while_running(process, wait_began, #condition)
void pause_while_running(struct process *process, int64_t began_us, const char *condition);

/* profile.c: captures and their views. */

struct profile {
    struct outcome outcome;
    const char *capture;
};

/* Runs a command line under memprof-run -q with these options. */
struct profile profile(const char *options, const char *line);
/* Profiles with one source, and requires the output and status of a plain run. Unless the line sets
 * WORK_PERCENT, hammer() and the witness work only as long as shorten_work() lets them. */
struct profile profile_unchanged(const char *source, const char *line);
/* Leaves later commands enough of hammer() for 50 samples with timer, or 20 with signal. */
void shorten_work(const char *source);
/* The command line of the benchmark's sqlite3 workload, at half its size. */
const char *sqlite_workload(void);

/* The JSON of a view. Report options may follow its name: "objects --depth 1". */
json_t *view(const char *capture, const char *name);
json_t *rows_of(const json_t *report);
json_t *meta_of(const json_t *report);
double number_at(const json_t *object, const char *key);
const char *string_at(const json_t *object, const char *key);

/* A row matches when the string at key, or one in the array at key, contains part. */
bool row_matches(const json_t *row, const char *key, const char *part);
/* The heaviest row that matches; there must be one. */
json_t *row_with(const json_t *report, const char *key, const char *part);
double samples_with(const json_t *report, const char *key, const char *part);
bool has_warning(const json_t *report, const char *part);
/* The meta and the first rows, for a failure's message. */
const char *describe(const json_t *report);
/* The first column of the first row of an SQL query. */
int64_t query_number(const char *capture, const char *sql);
/* How many processes whose names are LIKE the pattern have samples. */
int64_t sampled_processes(const char *capture, const char *pattern);

/* These evaluate their first argument once, since it may run a command. */
#define assert_contains(whole, part)                                                               \
    do {                                                                                           \
        const char *searched = (whole);                                                            \
        cr_assert(strstr(searched, part), "\"%s\" is not in:\n%s", part, searched);                \
    } while (0)

#define assert_status(result, expected)                                                            \
    do {                                                                                           \
        const struct outcome asserted = (result);                                                  \
        cr_assert_eq(asserted.status, expected, "status %d, not %d, from %s\n%s%s",                \
                     asserted.status, expected, asserted.line, asserted.out, asserted.err);        \
    } while (0)

#define assert_sampled(report, key, part, least)                                                   \
    cr_assert_geq(samples_with(report, key, part), least,                                          \
                  "fewer than %d samples with \"%s\" in %s:\n%s", (int)(least), part, key,         \
                  describe(report))

/* One test for each source that needs no hardware; the body sees the name as `source`. */
#define TEST_BOTH_SOURCES(suite, name)                                                             \
    static void suite##_##name(const char *source);                                                \
    Test(suite, name##_with_timer)                                                                 \
    {                                                                                              \
        need_source("timer");                                                                      \
        suite##_##name("timer");                                                                   \
    }                                                                                              \
    Test(suite, name##_with_signal)                                                                \
    {                                                                                              \
        need_source("signal");                                                                     \
        suite##_##name("signal");                                                                  \
    }                                                                                              \
    static void suite##_##name(const char *source)
