/* scratch.c: where a test works, as whom, and what it may need of the machine. */
#include "harness.h"

#include <criterion/hooks.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *scratch, *checkout;
static bool demoted;
static int running_lock, queue_lock;

static char *find_checkout(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *build = g_path_get_dirname(program);
    return g_path_get_dirname(build);
}

/* The checkout may lie where nobody cannot read it, so the runner makes one copy for all tests. */
#define COPY_VARIABLE "MEMPROF_TEST_COPY"

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    static const char script[] = "cd \"$0\" && cp -r --parents docs include scripts tests"
                                 " build/memprof build/libmemprof*.so build/targets \"$1\" &&"
                                 " chmod -R a+rX \"$1\"";
    if (geteuid() != 0)
        return;
    char *copy = g_mkdtemp(g_strdup("/tmp/memprof-checkout-XXXXXX"));
    const char *words[] = {"/bin/sh", "-c", script, find_checkout(), copy, NULL};
    int status = -1;
    if (!copy ||
        !g_spawn_sync(NULL, (char **)words, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL) ||
        status != 0)
        g_error("cannot copy the checkout to /tmp");
    g_setenv(COPY_VARIABLE, copy, true);
}

ReportHook(POST_ALL)(struct criterion_global_stats *results)
{
    (void)results;
    if (geteuid() == 0)
        g_spawn_command_line_sync(text("rm -rf %s", g_getenv(COPY_VARIABLE)), NULL, NULL, NULL,
                                  NULL);
}

/* Running tests share one lock. The other keeps new tests from overtaking one that waits for it. */
static void take_turn(int kind)
{
    cr_assert(flock(running_lock, LOCK_UN) == 0 && flock(queue_lock, LOCK_EX) == 0 &&
              flock(running_lock, kind) == 0 && flock(queue_lock, LOCK_UN) == 0);
}

void need_machine_alone(void)
{
    static bool is_alone;
    if (!is_alone)
        take_turn(LOCK_EX);
    is_alone = true;
}

static void demote(void)
{
    need_program("setpriv");
    run_ok("chown -R %d:%d .", NOBODY, NOBODY);
    checkout = g_getenv(COPY_VARIABLE);
    demoted = true;
}

/* An exit handler, because Criterion runs no teardown after a skip. */
static void scratch_leave(void)
{
    end_processes();
    if (g_getenv("MEMPROF_TEST_KEEP"))
        fprintf(stderr, "kept %s\n", scratch);
    else
        g_spawn_command_line_sync(text("rm -rf %s", scratch), NULL, NULL, NULL, NULL);
}

void scratch_enter(void)
{
    checkout = find_checkout();
    running_lock = open(checkout_path("build"), O_RDONLY | O_CLOEXEC);
    queue_lock = open(checkout, O_RDONLY | O_CLOEXEC);
    take_turn(LOCK_SH);
    /* Not TMPDIR: nobody must reach it, and a socket's path must be short. */
    scratch = g_mkdtemp(g_strdup("/tmp/memprof-test-XXXXXX"));
    cr_assert(scratch && chdir(scratch) == 0, "no scratch folder: %s", g_strerror(errno));
    cr_assert_eq(atexit(scratch_leave), 0);
    if (g_getenv("MEMPROF_TEST_UNPRIVILEGED") && geteuid() == 0)
        demote();
}

void scratch_enter_unprivileged(void)
{
    scratch_enter();
    become_unprivileged();
}

const char *scratch_path(const char *name)
{
    return text("%s/%s", scratch, name);
}

const char *checkout_path(const char *name)
{
    return text("%s/%s", checkout, name);
}

void write_file(const char *name, const char *contents)
{
    unlink(name); /* GLib would leave the tail of a longer file */
    cr_assert(g_file_set_contents_full(name, contents, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL),
              "cannot write %s", name);
    if (demoted)
        cr_assert_eq(chown(name, NOBODY, NOBODY), 0);
}

bool file_exists(const char *name)
{
    return access(name, F_OK) == 0;
}

void skip_second_pass(void)
{
    if (demoted && g_getenv("MEMPROF_TEST_UNPRIVILEGED"))
        cr_skip_test("the main pass runs this already");
}

void become_unprivileged(void)
{
    skip_second_pass();
    if (!demoted && geteuid() == 0)
        demote();
}

bool is_demoted(void)
{
    return demoted;
}

void need_program(const char *name)
{
    if (run("sh -c 'command -v %s'", name).status != 0)
        cr_skip_test("%s is not installed", name);
}

/* Asks the kernel, not memprof, so that a fault in memprof cannot turn into a skip. */
static int perf_event_errno(void)
{
    pid_t child = fork();
    if (child == 0) {
        struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                       .size = sizeof attr,
                                       .config = PERF_COUNT_SW_CPU_CLOCK,
                                       .exclude_kernel = 1};
        bool opened = (!demoted || setuid(NOBODY) == 0) &&
                      syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0;
        _exit(opened ? 0 : errno);
    }
    int status = 0;
    cr_assert(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

void need_source(const char *source)
{
#ifndef __x86_64__
    if (strcmp(source, "faults") != 0)
        cr_skip_test("the %s source needs x86-64", source);
#endif
    int refusal = strcmp(source, "signal") == 0 ? 0 : perf_event_errno();
    if (refusal)
        cr_skip_test("the %s source needs perf_event_open: %s", source, g_strerror(refusal));
}
