#include "try/runner.h"

#include "try/input_replay.h"
#include "util/clock.h"
#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 20,
    CHECK_MS = 50,
    GRACE_MS = 2000,
    WATCH_COST_PERCENT = 2, /* reading a process's maps holds up its own mmap calls */
};

struct mp_runner {
    struct mp_input_replay *input;
    sigset_t former_mask;
    struct sigaction former_child_action;
    int signal_fd, interruption;
    pid_t group; /* of the run, while its first process is not reaped; otherwise 0 */
    uint64_t epoch_ns;
    bool was_continued;
};

struct running {
    struct mp_runner *runner;
    const struct mp_run_request *request;
    struct mp_run *run;
    pid_t pid; /* also of its group and session */
    int output_fds[MP_RUN_STREAMS];
    uint64_t start_ns, next_check_ns, next_look_ns;
    uint64_t kill_ns; /* 0 until it has been asked to end */
};

struct mp_runner *mp_runner_open(const char *folder, struct mp_error *err)
{
    struct mp_input_replay *input = mp_input_replay_open(folder, err);
    if (!input)
        return NULL;
    struct mp_runner *runner = g_new0(struct mp_runner, 1);
    runner->input = input;
    runner->epoch_ns = mp_now_ns();
    static const int signals[] = {SIGINT,  SIGTERM, SIGQUIT, SIGCHLD,
                                  SIGTSTP, SIGCONT, SIGPIPE, SIGXFSZ};
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaddset(&held, signals[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, &runner->former_mask);
    /* If it were ignored, a run's status would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &runner->former_child_action);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    runner->signal_fd = signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
    if (runner->signal_fd >= 0)
        return runner;
    mp_fail(err, "check the limit on open files", "cannot wait for signals: %s", g_strerror(errno));
    mp_runner_close(runner);
    return NULL;
}

void mp_runner_close(struct mp_runner *runner)
{
    if (!runner)
        return;
    mp_runner_interruption(runner);
    mp_close_fd(&runner->signal_fd);
    mp_input_replay_close(runner->input);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    sigaction(SIGCHLD, &runner->former_child_action, NULL);
    sigprocmask(SIG_SETMASK, &runner->former_mask, NULL);
    g_free(runner);
}

double mp_runner_seconds(const struct mp_runner *runner)
{
    return (double)(mp_now_ns() - runner->epoch_ns) / 1e9;
}

/* A group without a terminal would ignore SIGTSTP. */
static void suspend(struct mp_runner *runner)
{
    uint64_t start_ns = mp_now_ns();
    if (runner->group)
        kill(-runner->group, SIGSTOP);
    sigset_t stop_signal;
    sigemptyset(&stop_signal);
    sigaddset(&stop_signal, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop_signal, NULL);
    sigprocmask(SIG_BLOCK, &stop_signal, NULL);
    if (runner->group)
        kill(-runner->group, SIGCONT);
    runner->epoch_ns += mp_now_ns() - start_ns;
}

int mp_runner_interruption(struct mp_runner *runner)
{
    for (struct signalfd_siginfo info; read(runner->signal_fd, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        runner->was_continued |= number == SIGCONT;
        if (number == SIGTSTP)
            suspend(runner);
        if (number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP)
            runner->interruption = number;
    }
    return runner->interruption;
}

static void set_up_child(void *context)
{
    const struct running *running = context;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (running->request->limit_seconds > 0) {
        MP_AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
        (void)!write(fd, "1000", strlen("1000"));
    }
    sigaction(SIGCHLD, &running->runner->former_child_action, NULL);
    sigprocmask(SIG_SETMASK, &running->runner->former_mask, NULL);
}

static bool start(struct running *running, struct mp_error *err)
{
    const struct mp_run_request *request = running->request;
    MP_AUTO_FD int input_fd = request->is_preparation
                                  ? open("/dev/null", O_RDONLY | O_CLOEXEC)
                                  : mp_input_replay_begin(running->runner->input);
    if (input_fd < 0)
        return mp_fail(err, NULL, "cannot pass on standard input: %s", g_strerror(errno));
    /* A server that the preparation starts would die of a pipe that we have closed. */
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH |
                        G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES |
                        (request->is_preparation ? G_SPAWN_STDOUT_TO_DEV_NULL : 0);
    int *fds = running->output_fds;
    g_autoptr(GError) error = NULL;
    running->start_ns = mp_now_ns();
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)request->words, (const char *const *)request->environment,
            flags, set_up_child, running, input_fd, -1, -1, NULL, NULL, 0, &running->pid, NULL,
            request->is_preparation ? NULL : &fds[0], request->is_preparation ? NULL : &fds[1],
            &error))
        return mp_fail(err, "check that it runs without memprof", "%s", error->message);
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++) {
        fcntl(fds[stream], F_SETFL, O_NONBLOCK);
        fcntl(fds[stream], F_SETPIPE_SZ, PIPE_BYTES);
    }
    return true;
}

/* Takes at most what the pipe can hold, so that endless output cannot keep us here. */
static void read_outputs(struct running *running)
{
    char buffer[64 << 10];
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++) {
        int *fd = &running->output_fds[stream];
        ssize_t got = sizeof buffer;
        for (size_t total = 0; *fd >= 0 && got > 0 && total < PIPE_BYTES; total += (size_t)got) {
            got = read(*fd, buffer, sizeof buffer);
            if (got > 0)
                mp_run_output_append(&running->run->outputs[stream], buffer, (size_t)got);
            else if (got == 0)
                mp_close_fd(fd);
        }
    }
}

/* Returns whether the input can advance. */
static bool await_event(struct running *running, int timeout_ms)
{
    struct pollfd events[] = {mp_input_replay_event(running->runner->input),
                              {.fd = running->runner->signal_fd, .events = POLLIN},
                              {.fd = running->output_fds[0], .events = POLLIN},
                              {.fd = running->output_fds[1], .events = POLLIN}};
    poll(events, G_N_ELEMENTS(events), timeout_ms);
    mp_runner_interruption(running->runner);
    return events[0].revents != 0;
}

static void stop(struct running *running, enum mp_run_end why, int signal)
{
    if (running->kill_ns)
        return;
    running->run->end = why;
    running->kill_ns = mp_now_ns() + MP_MILLISECONDS(GRACE_MS);
    kill(-running->pid, signal);
}

static void check_limits(struct running *running, uint64_t now_ns)
{
    const struct mp_run_request *request = running->request;
    struct mp_run *run = running->run;
    running->next_check_ns = now_ns + MP_MILLISECONDS(CHECK_MS);
    double available = mp_page_watch_available();
    run->least_available = MIN(run->least_available, available);
    if (available < request->least_available)
        stop(running, MP_RUN_TOO_LARGE, SIGKILL);
    if (request->limit_seconds > 0 && !running->runner->was_continued &&
        (double)(now_ns - running->start_ns) / 1e9 > request->limit_seconds)
        stop(running, MP_RUN_TOO_LONG, SIGTERM);
    if (running->kill_ns && now_ns > running->kill_ns)
        kill(-running->pid, SIGKILL);
}

/* Returns how long to wait before the next call. */
static int supervise(struct running *running)
{
    uint64_t now_ns = mp_now_ns();
    if (running->runner->interruption)
        stop(running, MP_RUN_INTERRUPTED, running->runner->interruption);
    if (now_ns >= running->next_check_ns)
        check_limits(running, now_ns);
    if (!running->request->watched)
        return CHECK_MS;
    if (now_ns >= running->next_look_ns) {
        mp_page_watch_look(running->pid, running->request->watched, &running->run->pages);
        uint64_t cost_ns = mp_now_ns() - now_ns;
        /* A short run must be seen too, so the looks begin close together. */
        running->next_look_ns =
            now_ns + cost_ns +
            MIN((now_ns - running->start_ns) / 16, cost_ns * 100 / WATCH_COST_PERCENT);
    }
    return (int)MIN((running->next_look_ns - now_ns) / MP_MILLISECONDS(1) + 1, CHECK_MS);
}

static double to_seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Also reaps the orphans that come to us. */
static bool has_ended(struct running *running)
{
    struct mp_run *run = running->run;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &run->status, WNOHANG, &usage)) != running->pid;) {
        if (pid <= 0)
            return false;
    }
    run->seconds = (double)(mp_now_ns() - running->start_ns) / 1e9;
    run->status &= ~WCOREFLAG;
    run->cpu_seconds = to_seconds(usage.ru_utime) + to_seconds(usage.ru_stime);
    run->peak_bytes = (uint64_t)usage.ru_maxrss << 10;
    run->faults = (uint64_t)usage.ru_minflt;
    return true;
}

/* While the group has a child of ours, its id cannot be another's. */
static bool await_group(struct running *running)
{
    uint64_t end_ns = mp_now_ns() + MP_MILLISECONDS(GRACE_MS);
    for (pid_t pid; (pid = waitpid(-running->pid, NULL, WNOHANG)) >= 0;) {
        if (mp_now_ns() > end_ns)
            return false;
        if (pid == 0)
            await_event(running, CHECK_MS);
        read_outputs(running);
    }
    return true;
}

/* They would pile up, and slow the later runs. */
static void end_leftovers(struct running *running)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < G_N_ELEMENTS(signals) && !await_group(running); i++) {
        running->run->left_processes = true;
        kill(-running->pid, signals[i]);
    }
}

bool mp_runner_run(struct mp_runner *runner, const struct mp_run_request *request,
                   struct mp_run *run, struct mp_error *err)
{
    *run =
        (struct mp_run){.end = mp_runner_interruption(runner) ? MP_RUN_INTERRUPTED : MP_RUN_ENDED,
                        .least_available = 1};
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++)
        mp_run_output_init(&run->outputs[stream]);
    if (run->end == MP_RUN_INTERRUPTED)
        return true;
    runner->was_continued = false;
    struct running running = {runner, request, run, .output_fds = {-1, -1}};
    bool started = start(&running, err), ok = started;
    runner->group = started ? running.pid : 0;
    while (started && !has_ended(&running)) {
        read_outputs(&running);
        if (await_event(&running, supervise(&running)) &&
            !mp_input_replay_advance(runner->input, err)) {
            ok = false;
            mp_input_replay_end(runner->input);
            stop(&running, MP_RUN_INTERRUPTED, SIGTERM);
        }
    }
    runner->group = 0;
    mp_input_replay_end(runner->input);
    if (started && (!request->is_preparation || running.kill_ns))
        end_leftovers(&running);
    read_outputs(&running);
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++)
        mp_close_fd(&running.output_fds[stream]);
    mp_runner_interruption(runner);
    run->was_suspended = runner->was_continued;
    return ok;
}

void mp_run_clear(struct mp_run *run)
{
    for (int stream = 0; stream < MP_RUN_STREAMS; stream++)
        mp_run_output_clear(&run->outputs[stream]);
}

char *mp_run_describe_end(const struct mp_run *run)
{
    g_autofree char *line = mp_run_output_last_line(&run->outputs[MP_STANDARD_ERROR]);
    g_autofree char *message = line ? g_strdup_printf(", after '%s'", line) : g_strdup("");
    if (WIFSIGNALED(run->status))
        return g_strdup_printf("died of SIG%s%s", sigabbrev_np(WTERMSIG(run->status)), message);
    return g_strdup_printf("ended with status %d%s", WEXITSTATUS(run->status), message);
}
