/* Real sessions, several in one process, which must leave that process as they found it. */
#include "../scratch_dir.h"
#include "record/session.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(session, .init = scratch_enter, .fini = scratch_leave);

static void handle_signal(int number)
{
    (void)number;
}

/* Gives the process settings that differ from a collector's, and catches what it prints. */
static void prepare_caller(void)
{
    signal(SIGCHLD, handle_signal);
    signal(SIGPIPE, handle_signal);
    signal(SIGXFSZ, SIG_DFL);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max - 1;
    setrlimit(RLIMIT_NOFILE, &files);
    int output = open("printed", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close(output);
}

static char *describe_caller(void)
{
    GString *state = g_string_new(NULL);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        g_string_append_printf(state, "%d:%d,%zx ", number, sigismember(&mask, number),
                               (size_t)action.sa_handler);
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    g_string_append_printf(state, "limit %zu, descriptors", (size_t)files.rlim_cur);
    for (int fd = 0; fd < 256; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            g_string_append_printf(state, " %d", fd);
    }
    return g_string_free(state, FALSE);
}

static void assert_caller_is_unchanged(const char *before)
{
    g_autofree char *after = describe_caller();
    cr_assert_str_eq(after, before);
    cr_assert_eq(waitpid(-1, NULL, WNOHANG), -1, "a child is left");
    cr_assert_str_eq(scratch_shell("cat printed"), "");
}

Test(session, a_command_is_recorded_twice_in_one_process)
{
    scratch_write("app.c", "#include <stdlib.h>\n"
                           "void *make_block(void) { return malloc(1000); }\n"
                           "int main(int argc, char **argv) {\n"
                           "    for (int i = 0; i < atoi(argv[1]); i++) make_block();\n"
                           "    return atoi(argv[1]);\n"
                           "}\n");
    scratch_shell("cc -g -o app app.c");
    prepare_caller();
    g_autofree char *before = describe_caller();
    pid_t own_child = fork();
    if (own_child == 0)
        _exit(0);
    const char *const counts[] = {"3", "7"}, *const captures[] = {"app.memprof", "app-2.memprof"};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        const char *command[] = {"./app", counts[i], NULL};
        struct mp_run_result result;
        struct mp_error err;
        cr_assert(mp_session_run(&(struct mp_session_options){0}, (char **)command, &result, &err),
                  "%s", err.message);
        cr_assert_eq(WEXITSTATUS(result.status), counts[i][0] - '0');
        cr_assert_not(result.capture_failed);
        cr_assert_str_eq(result.capture_path, captures[i]);
        assert_query(captures[i], "SELECT sum(calls) FROM allocation WHERE bytes = 1000 * calls",
                     counts[i]);
    }
    cr_assert_eq(waitpid(own_child, NULL, 0), own_child, "the caller's own child was reaped");
    assert_caller_is_unchanged(before);
}

Test(session, a_failed_start_is_returned_and_leaves_nothing_behind)
{
    scratch_write("taken", "");
    scratch_shell("echo '#!/no/such/interpreter' >script && chmod +x script");
    prepare_caller();
    g_autofree char *before = describe_caller();
    const struct mp_session_options taken = {.output = "taken"}, unused = {.output = "unused"};
    const char *runnable[] = {"true", NULL}, *script[] = {"./script", NULL};
    struct mp_run_result result;
    struct mp_error err;
    cr_assert_not(mp_session_run(&taken, (char **)runnable, &result, &err));
    cr_assert(strstr(err.remedy, "--force"), "%s", err.message);
    cr_assert_not(mp_session_run(&unused, (char **)script, &result, &err));
    cr_assert(strstr(err.message, "cannot run ./script"), "%s", err.message);
    cr_assert_neq(access("unused", F_OK), 0);
    cr_assert_null(mp_session_open_daemon(
        &(struct mp_session_options){.output = "taken", .collector.socket_path = "socket"}, &err));
    assert_caller_is_unchanged(before);
}

Test(session, a_daemon_runs_twice_in_one_process_and_discards_late_signals)
{
    prepare_caller();
    g_autofree char *before = describe_caller();
    const struct mp_session_options options = {.collector.socket_path = "socket"};
    for (int round = 0; round < 2; round++) {
        struct mp_error err;
        struct mp_session *session = mp_session_open_daemon(&options, &err);
        cr_assert_not_null(session, "%s", err.message);
        g_autofree char *capture = mp_session_find_capture("socket", &err);
        cr_assert(capture && g_str_has_suffix(capture, mp_session_describe(session).capture_path));
        raise(SIGINT);
        cr_assert_eq(mp_session_wait(session), MP_SESSION_INTERRUPTED);
        raise(SIGTERM);
        struct mp_session_result result;
        cr_assert(mp_session_finish(session, &result, &err), "%s", err.message);
        cr_assert_str_eq(result.capture_path, round ? "daemon-2.memprof" : "daemon.memprof");
    }
    assert_caller_is_unchanged(before);
}
