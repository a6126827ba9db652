/* process.c: runs a test's commands, each in a process group of its own. */
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    const char *line;
    pid_t pid;
    int out, err;
};

static GSList *processes;
static int limit_seconds = 90, work_percent = 100;

#define FORMAT_INTO(result, format)                                                                \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const char *const(result) = g_strdup_vprintf(format, arguments);                               \
    va_end(arguments)

const char *text(const char *format, ...)
{
    FORMAT_INTO(formatted, format);
    return formatted;
}

void set_time_limit(int seconds)
{
    limit_seconds = seconds;
}

void set_work_percent(int percent)
{
    work_percent = percent;
}

static void pause_or_give_up(int64_t began_us, const char *condition)
{
    if (g_get_monotonic_time() - began_us > limit_seconds * G_TIME_SPAN_SECOND)
        cr_assert_fail("waited %d s in vain for: %s", limit_seconds, condition);
    /* Most commands end within a few milliseconds. */
    g_usleep(CLAMP((g_get_monotonic_time() - began_us) / 8, 500, 5000));
}

/* The distribution's programs come before any others of the same name. */
static char **fixed_environment(void)
{
    const char *variables[] = {
        text("PATH=%s:%s:%s:/usr/bin:/bin:%s", checkout_path("build"), checkout_path("scripts"),
             checkout_path("build/targets"), g_getenv("PATH")),
        text("MEMPROF_SOCKET=%s", scratch_path("socket")),
        text("HOME=%s", scratch_path(".")),
        text("TMPDIR=%s", scratch_path(".")),
        text("XDG_RUNTIME_DIR=%s", scratch_path(".")),
        text("WORK_PERCENT=%d", work_percent),
        "LC_ALL=C.UTF-8",
        NULL,
    };
    return g_strdupv((char **)variables);
}

static void prepare_child(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setpgid(0, 0);
}

/* Appending keeps the writes of several processes apart. */
static int open_output(void)
{
    int output = memfd_create("output", MFD_CLOEXEC);
    cr_assert(output >= 0 && fcntl(output, F_SETFL, O_APPEND) == 0);
    return output;
}

static const char *read_output(int output)
{
    char *contents = NULL;
    cr_assert(g_file_get_contents(text("/proc/self/fd/%d", output), &contents, NULL, NULL));
    close(output);
    return contents;
}

static const char *change_of_place(void)
{
    const char *root = g_getenv("MEMPROF_TEST_ROOT");
    if (root)
        return text("%s '%s' %d", checkout_path("tests/old-glibc/enter"), root,
                    is_demoted() ? NOBODY : 0);
    return is_demoted() ? text("setpriv --reuid=%d --regid=%d --clear-groups", NOBODY, NOBODY) : "";
}

const char *on_old_kernel(const char *line)
{
    return text("LD_PRELOAD=%s %s", checkout_path("build/targets/like-an-old-kernel"), line);
}

struct process *start(const char *format, ...)
{
    FORMAT_INTO(line, format);
    /* env sets the line's variables, so that they do not act on what comes before. */
    const char *whole = text("%s env %s", change_of_place(), line);
    struct process *process = g_new(struct process, 1);
    *process = (struct process){.line = line, .out = open_output(), .err = open_output()};

    g_auto(GStrv) words = NULL;
    g_auto(GStrv) environment = fixed_environment();
    GError *error = NULL;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD;
    if (!g_shell_parse_argv(whole, NULL, &words, &error) ||
        !g_spawn_async_with_fds(NULL, words, environment, flags, prepare_child, NULL, &process->pid,
                                -1, process->out, process->err, &error))
        cr_assert_fail("cannot start %s: %s", line, error->message);
    processes = g_slist_prepend(processes, process);
    return process;
}

pid_t pid_of(const struct process *process)
{
    return process->pid;
}

/* The zombie stays until the test ends, so that its id cannot come to mean another group. */
static bool has_ended(const struct process *process, siginfo_t *end)
{
    end->si_pid = 0;
    return waitid(P_PID, process->pid, end, WEXITED | WNOHANG | WNOWAIT) == 0 && end->si_pid != 0;
}

struct outcome finish(struct process *process)
{
    siginfo_t end;
    for (int64_t began_us = g_get_monotonic_time(); !has_ended(process, &end);)
        pause_or_give_up(began_us, process->line);
    int fatal_signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
    return (struct outcome){process->line, fatal_signal ? 128 + fatal_signal : end.si_status,
                            fatal_signal, read_output(process->out), read_output(process->err)};
}

void pause_while_running(struct process *process, int64_t began_us, const char *condition)
{
    siginfo_t end;
    if (has_ended(process, &end))
        cr_assert_fail("%s ended before %s:\n%s", process->line, condition, finish(process).err);
    pause_or_give_up(began_us, condition);
}

struct outcome stop(struct process *process, int signal)
{
    cr_assert_eq(kill(process->pid, signal), 0);
    return finish(process);
}

struct outcome run(const char *format, ...)
{
    FORMAT_INTO(line, format);
    return finish(start("%s", line));
}

struct outcome run_ok(const char *format, ...)
{
    FORMAT_INTO(line, format);
    struct outcome outcome = run("%s", line);
    assert_status(outcome, 0);
    return outcome;
}

void end_processes(void)
{
    for (; processes; processes = processes->next) {
        const struct process *process = processes->data;
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
}
