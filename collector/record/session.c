/* session.c: a session's life, from choosing the source to closing the capture. */
#include "memprof_shared_memory.h"
#include "record/session_internal.h"
#include "util/clock.h"
#include "util/disk.h"
#include "util/procfs.h"
#include "util/units.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { MOST_NUMBERED_NAMES = 100 * 1000, PROGRESS_STEP_US = 50 * 1000, EXIT_CHECK_MS = 50 };

static int open_signal_fd(void)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    return signalfd(-1, &handled, SFD_CLOEXEC);
}

/* "PROGRAM.memprof", without the program's folder. */
static char *default_name(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    /* A login shell's name begins with a dash, which would read as an option. */
    const char *plain = name + strspn(name, "-.");
    return g_strconcat(*plain ? plain : "capture", ".memprof", NULL);
}

static const char *mpi_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
                                            "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *rank = g_getenv(variables[i]);
        if (rank && *rank && !rank[strspn(rank, "0123456789")])
            return rank;
    }
    return "0";
}

static char *expand_name(const char *pattern, pid_t pid)
{
    GString *name = g_string_new(NULL);
    for (const char *next = pattern; *next; next++) {
        bool is_field = next[0] == '%' && next[1] && strchr("hpr%", next[1]);
        next += is_field;
        if (is_field && *next == 'h')
            g_string_append(name, g_get_host_name());
        else if (is_field && *next == 'p')
            g_string_append_printf(name, "%d", pid);
        else if (is_field && *next == 'r')
            g_string_append(name, mpi_rank());
        else
            g_string_append_c(name, *next);
    }
    return g_string_free(name, FALSE);
}

/* "app.memprof" for 1, "app-2.memprof" for 2, and so on. */
static char *numbered_name(const char *path, unsigned number)
{
    if (number == 1)
        return g_strdup(path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.'),
               *extension = dot && dot != name ? dot : strchr(name, '\0');
    return g_strdup_printf("%.*s-%u%s", (int)(extension - path), path, number, extension);
}

static bool open_capture(struct mp_session *session, const struct mp_session_subject *subject,
                         struct mp_error *err)
{
    const struct mp_session_options *options = &session->options;
    session->first_path = options->output ? expand_name(options->output, subject->pid)
                                          : default_name(subject->program);
    bool may_renumber =
        options->collector.ends_with_tree || (!options->output && !options->overwrite);
    const struct mp_writer_options writing = {
        .overwrite = options->overwrite, .daemon = options->collector.is_daemon, .this_host = true};
    for (unsigned number = 1;; number++) {
        g_free(session->path);
        session->path = numbered_name(session->first_path, number);
        session->writer = mp_writer_open(session->path, &writing, err);
        if (session->writer || errno != EEXIST)
            return session->writer != NULL;
        if (!may_renumber || number == MOST_NUMBERED_NAMES)
            break;
    }
    if (!options->overwrite)
        err->remedy = "choose another name with -o, or overwrite it with --force";
    return false;
}

static void write_start_time(struct mp_writer *writer)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *started = g_date_time_format(now, "%FT%TZ");
    mp_writer_meta_text(writer, "started", started);
    mp_writer_meta_number(
        writer, "started_unix_ns",
        (g_date_time_to_unix(now) * G_USEC_PER_SEC + g_date_time_get_microsecond(now)) * 1000);
    mp_writer_meta_number(writer, "start_ns", (int64_t)mp_now_ns());
}

static bool start_collecting(struct mp_session *session, const struct mp_session_subject *subject,
                             struct mp_error *err)
{
    struct mp_collector_options *collecting = &session->options.collector;
    if (!mp_plan_choose(&session->options.source, &session->plan, err) ||
        !mp_listener_open(&session->listener, collecting->socket_path,
                          collecting->admitted_count > 0, err))
        return false;
    collecting->socket_path = session->listener.path;
    /* The first process of a container inherits its orphans, which the kernel then reaps. */
    if (getpid() == 1)
        signal(SIGCHLD, SIG_IGN);
    if (open_capture(session, subject, err)) {
        write_start_time(session->writer);
        if (subject->command)
            mp_writer_meta_text(session->writer, "command", subject->command);
        session->collector = mp_collector_open(collecting, session->listener.fd, &session->plan,
                                               session->writer, session->path, err);
    }
    if (!session->collector)
        mp_listener_close(&session->listener);
    return session->collector != NULL;
}

struct mp_session *mp_session_start(const struct mp_session_options *options,
                                    const struct mp_session_subject *subject, struct mp_error *err)
{
    struct mp_session *session = g_new(struct mp_session, 1);
    *session = (struct mp_session){.options = *options, .exit_fd = -1, .pid = subject->pid};
    mp_state_save(&session->saved);
    mp_state_prepare_collector();
    session->signal_fd = open_signal_fd();
    if (start_collecting(session, subject, err))
        return session;
    mp_session_discard(session);
    return NULL;
}

bool mp_session_warn_of_file_limit(const struct mp_session *session, const char *program)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= mp_ring_offset(1))
        return false;
    mp_writer_warn(session->writer,
                   "'ulimit -f' limits files to %s, and libmemprof.so needs %s of shared memory, "
                   "so the allocations of %s could not be seen; raise that limit",
                   mp_spell_bytes(limit.rlim_cur).text, mp_spell_bytes(mp_ring_offset(1)).text,
                   program);
    return true;
}

struct mp_session *mp_session_open_daemon(const struct mp_session_options *options,
                                          struct mp_error *err)
{
    g_autofree char *default_socket = mp_listener_default_path();
    struct mp_session_options daemon = *options;
    daemon.collector.is_daemon = true;
    if (!daemon.collector.socket_path)
        daemon.collector.socket_path = default_socket;
    return mp_session_start(&daemon, &(struct mp_session_subject){"daemon", NULL, getpid()}, err);
}

struct mp_session *mp_session_open_tree(const struct mp_session_options *options, pid_t pid,
                                        struct mp_error *err)
{
    struct mp_hello target = {.name = "capture"};
    mp_procfs_describe(pid, &target);
    g_autofree char *program = g_strndup(target.command, strcspn(target.command, " "));
    const struct mp_session_subject subject = {*program ? program : target.name, target.command,
                                               pid};
    struct mp_session_options tree = *options;
    tree.collector.ends_with_tree = true;
    struct mp_session *session = mp_session_start(&tree, &subject, err);
    if (session && mp_session_warn_of_file_limit(session, subject.program))
        mp_collector_expect(session->collector, pid, true);
    return session;
}

struct mp_session_info mp_session_describe(const struct mp_session *session)
{
    return (struct mp_session_info){session->path, session->listener.path,
                                    session->plan.source->name};
}

enum mp_session_event mp_session_wait(struct mp_session *session)
{
    struct pollfd waiters[] = {{.fd = session->signal_fd, .events = POLLIN},
                               {.fd = session->exit_fd, .events = POLLIN},
                               {.fd = mp_collector_done_fd(session->collector), .events = POLLIN}};
    while (poll(waiters, G_N_ELEMENTS(waiters), session->polls_for_exit ? EXIT_CHECK_MS : -1) <=
           0) {
        if (session->polls_for_exit && mp_procfs_has_exited(session->pid)) {
            waiters[1].revents = POLLIN;
            break;
        }
    }
    struct signalfd_siginfo info;
    if (waiters[0].revents && read(session->signal_fd, &info, sizeof info) == sizeof info)
        return info.ssi_signo == SIGHUP ? MP_SESSION_HANGUP : MP_SESSION_INTERRUPTED;
    session->target_exited = waiters[1].revents != 0;
    return session->target_exited ? MP_SESSION_TARGET_EXITED : MP_SESSION_DONE;
}

bool mp_session_rotate(struct mp_session *session, struct mp_error *err)
{
    g_autofree char *path = g_strdup(session->first_path);
    for (unsigned number = 2; access(path, F_OK) == 0 && number <= MOST_NUMBERED_NAMES; number++) {
        g_free(path);
        path = numbered_name(session->first_path, number);
    }
    mp_writer_meta_number(session->writer, "end_ns", (int64_t)mp_now_ns());
    if (!mp_collector_rotate(session->collector, path, err))
        return false;
    write_start_time(session->writer);
    g_free(session->path);
    session->path = g_steal_pointer(&path);
    return true;
}

struct mp_collector_outcome mp_session_stop(struct mp_session *session)
{
    struct mp_writer *writer = session->writer;
    struct mp_usage before = session->machine_usage, now;
    if (session->has_machine_usage && mp_procfs_machine_usage(&now)) {
        mp_writer_meta_number(writer, "user_ns", (int64_t)(now.user_ns - before.user_ns));
        mp_writer_meta_number(writer, "system_ns", (int64_t)(now.system_ns - before.system_ns));
    }
    mp_writer_meta_number(writer, "end_ns", (int64_t)mp_now_ns());
    struct mp_collector_outcome outcome = mp_collector_close(g_steal_pointer(&session->collector));
    mp_listener_close(&session->listener);
    if (outcome.reason == MP_END_FILE_LIMIT)
        mp_writer_warn(writer, "recording stopped when the capture reached --max-size");
    return outcome;
}

/* Returns once the writer has worked off its queue, or has failed. */
static void report_progress(const struct mp_session *session)
{
    const struct mp_session_options *options = &session->options;
    uint64_t done = 0, total = 0;
    struct mp_error ignored;
    for (gulong pause_us = 500; !mp_writer_failed(session->writer, &ignored);
         pause_us = MIN(2 * pause_us, PROGRESS_STEP_US)) {
        mp_writer_progress(session->writer, &done, &total);
        if (done >= total)
            break;
        options->on_progress(options->context, done, total);
        g_usleep(pause_us);
    }
    options->on_progress(options->context, total, total);
}

static void free_session(struct mp_session *session)
{
    close(session->signal_fd);
    mp_close_fd(&session->exit_fd);
    if (!session->options.owns_process)
        mp_state_restore(&session->saved);
    g_free(session->first_path);
    g_free(session->path);
    g_free(session);
}

bool mp_session_close(struct mp_session *session, enum mp_collector_end reason,
                      struct mp_error *err)
{
    if (session->options.on_progress)
        report_progress(session);
    bool is_complete =
        reason != MP_END_FILE_LIMIT && reason != MP_END_WRITE_FAILED && reason != MP_END_CUT_OFF;
    bool written = mp_writer_close(session->writer, is_complete, err);
    free_session(session);
    return written;
}

void mp_session_discard(struct mp_session *session)
{
    if (session->writer)
        mp_writer_discard(session->writer);
    free_session(session);
}

bool mp_session_finish(struct mp_session *session, struct mp_session_result *result,
                       struct mp_error *err)
{
    result->reason = mp_session_stop(session).reason;
    g_strlcpy(result->capture_path, session->path, sizeof result->capture_path);
    if (session->target_exited)
        mp_writer_warn(session->writer, "process %d exited, which ended the recording",
                       session->pid);
    return mp_session_close(session, result->reason, err);
}
