/* launch.c: mp_session_run, which involves three processes. The caller stays in the terminal's
 * foreground beside the target, and forwards signals to it. The collector is a second child, in a
 * POSIX session of its own, so that the terminal's signals do not reach it. */
#include "capture/format.h"
#include "record/merge/misses.h"
#include "record/session_internal.h"
#include "record/target.h"
#include "util/installed_files.h"
#include "util/shell_words.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY "libmemprof.so"

/* The collector's one message to the caller. */
struct collector_reply {
    bool is_listening;
    struct mp_error err; /* if it is not; the remedy is a literal, so it is valid in both */
    struct mp_preload_settings preload;
    char capture_path[PATH_MAX];
    bool is_replacement;
};

/* The caller's messages to the collector. */
struct target_update {
    enum { TARGET_NOT_STARTED, TARGET_STARTING, TARGET_STARTED, TARGET_ENDED } state;
    struct mp_target_result result;
};

struct launcher {
    const struct mp_session_options *options;
    char *const *command;
    char *library;
    struct collector_reply reply;
    struct mp_target target;
    pid_t collector;
    int collector_status;
    int channel; /* this process's end of the socket between the caller and the collector */
};

static void report_error(const struct launcher *launcher, const struct mp_error *err)
{
    if (launcher->options->on_error)
        launcher->options->on_error(launcher->options->context, err);
}

/* In the collector process. */

/* LD_PRELOAD cannot hold a space or a colon, so such a path gets a link beside the socket. */
static char *link_library_if_needed(const char *library, const char *socket_path)
{
    if (!strpbrk(library, ": "))
        return NULL;
    char *link = g_strconcat(socket_path, "." LIBRARY, NULL);
    unlink(link);
    if (symlink(library, link) != 0)
        g_clear_pointer(&link, g_free);
    return link;
}

static bool receive_update(const struct launcher *launcher, struct target_update *update)
{
    return recv(launcher->channel, update, sizeof *update, MSG_WAITALL) == sizeof *update;
}

/* Returns the last update, once the target has ended, the caller is gone, or the session is done.
 */
static struct target_update follow_target(const struct launcher *launcher,
                                          struct mp_session *session, bool lacks_library)
{
    struct target_update update = {.state = TARGET_NOT_STARTED};
    while (receive_update(launcher, &update) && update.state == TARGET_STARTING) {
    }
    if (update.state != TARGET_STARTED)
        return update;
    mp_collector_expect(session->collector, launcher->target.pid, lacks_library);
    session->exit_fd = launcher->channel;
    /* Signals meant for the target may reach us too. Only its end counts. */
    while (mp_session_wait(session) != MP_SESSION_DONE && !session->target_exited) {
    }
    if (session->target_exited)
        receive_update(launcher, &update);
    return update;
}

static void write_exit(struct mp_writer *writer, const char *program, int status,
                       unsigned living_processes)
{
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    mp_writer_meta_number(writer, "exit_status", code);
    if (living_processes)
        mp_writer_warn(writer,
                       "%u of the processes that %s started were still running when it ended, and "
                       "live on unrecorded; to follow them, use 'memprof collect' and LD_PRELOAD",
                       living_processes, program);
    /* This is how env, the shells and the loader say that they could not start a program. */
    if (code == 126 || code == 127)
        mp_writer_keep_earlier_file(writer);
}

static bool finish_capture(const struct launcher *launcher, struct mp_session *session,
                           const struct target_update *last)
{
    if (last->state == TARGET_ENDED)
        mp_collector_note_total(session->collector, &last->result.usage);
    struct mp_collector_outcome outcome = mp_session_stop(session);
    if (last->state == TARGET_NOT_STARTED) {
        mp_session_discard(session);
        return true;
    }
    if (last->state == TARGET_ENDED)
        write_exit(session->writer, launcher->command[0], last->result.status,
                   outcome.living_processes);
    else if (outcome.reason == MP_END_NOT_YET)
        outcome.reason = MP_END_CUT_OFF;
    struct mp_error err;
    bool written = mp_session_close(session, outcome.reason, &err);
    if (!written)
        report_error(launcher, &err);
    return written;
}

static bool run_collector(const struct launcher *launcher)
{
    setsid();
    struct mp_session_options options = *launcher->options;
    options.owns_process = true;
    /* With the stream transport we have no descriptor to throttle the stack copies with. */
    options.source.without_switch_stacks = options.use_stream;
    const char *program = launcher->command[0], *obstacle = launcher->target.obstacle;
    g_autofree char *command = mp_shell_join(launcher->command);
    struct collector_reply reply = {.preload.use_stream = options.use_stream};
    struct mp_session *session = mp_session_start(
        &options, &(struct mp_session_subject){program, command, launcher->target.pid}, &reply.err);
    if (!session) {
        send(launcher->channel, &reply, sizeof reply, MSG_NOSIGNAL);
        return false;
    }
    mp_writer_meta_text(session->writer, "transport", options.use_stream ? "stream" : "rings");
    if (obstacle)
        mp_writer_warn(
            session->writer,
            "%s is %s, so libmemprof.so cannot enter it and its allocations could not be seen",
            program, obstacle);
    if (launcher->target.foreign)
        mp_misses_note_foreign(session->writer, basename(program), launcher->target.foreign);
    bool lacks_library =
        obstacle || launcher->target.foreign || mp_session_warn_of_file_limit(session, program);

    g_autofree char *link = link_library_if_needed(launcher->library, session->listener.path);
    reply.is_listening = true;
    reply.is_replacement = mp_writer_is_replacement(session->writer);
    g_strlcpy(reply.preload.socket, session->listener.path, sizeof reply.preload.socket);
    g_strlcpy(reply.preload.library, link ? link : launcher->library, sizeof reply.preload.library);
    g_strlcpy(reply.capture_path, session->path, sizeof reply.capture_path);
    send(launcher->channel, &reply, sizeof reply, MSG_NOSIGNAL);

    struct target_update last = follow_target(launcher, session, lacks_library);
    if (link)
        unlink(link);
    return finish_capture(launcher, session, &last);
}

/* In the caller's process. */

static void send_update(const struct launcher *launcher, struct target_update update)
{
    send(launcher->channel, &update, sizeof update, MSG_NOSIGNAL);
}

/* Continues the collector whenever it is stopped. False if a signal killed it. */
static bool await_collector(struct launcher *launcher, struct mp_error *err)
{
    pid_t pid = launcher->collector;
    int *status = &launcher->collector_status;
    for (int flags = WNOHANG; TEMP_FAILURE_RETRY(waitpid(pid, status, WUNTRACED | flags)) >= 0;
         flags = 0) {
        /* Once it has been reaped, its pid may be another's. */
        if (waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
            kill(pid, SIGCONT);
    }
    close(launcher->channel);
    return !WIFSIGNALED(*status) ||
           mp_fail(err, NULL, "the collector died (%s), so the capture is incomplete",
                   strsignal(WTERMSIG(*status)));
}

/* Lets the forked target exec, once the collector listens. False leaves no collector behind. */
static bool start_target(struct launcher *launcher, struct mp_error *err)
{
    struct collector_reply *reply = &launcher->reply;
    launcher->collector = mp_fork_with_channel(&launcher->channel, "the collector", err);
    if (launcher->collector < 0)
        return false;
    if (launcher->collector == 0) {
        close(launcher->target.channel);
        _exit(run_collector(launcher) ? 0 : 1);
    }
    if (TEMP_FAILURE_RETRY(recv(launcher->channel, reply, sizeof *reply, MSG_WAITALL)) !=
        sizeof *reply) {
        mp_fail(err, NULL, "the collector ended before the recording began");
    } else if (!reply->is_listening) {
        *err = reply->err;
    } else {
        mp_target_block_signals();
        send_update(launcher, (struct target_update){.state = TARGET_STARTING});
        bool started = mp_target_exec(&launcher->target, &reply->preload, err);
        send_update(launcher,
                    (struct target_update){.state = started ? TARGET_STARTED : TARGET_NOT_STARTED});
        if (started)
            return true;
    }
    await_collector(launcher, err);
    return false;
}

static void locate_capture(const struct collector_reply *reply, struct mp_run_result *result)
{
    g_autofree char *beside = g_strconcat(reply->capture_path, MP_CAPTURE_REPLACEMENT_SUFFIX, NULL);
    bool lies_beside = reply->is_replacement && access(beside, F_OK) == 0;
    g_strlcpy(result->capture_path, lies_beside ? beside : reply->capture_path, PATH_MAX);
    g_strlcpy(result->unchanged_path, lies_beside ? reply->capture_path : "", PATH_MAX);
}

static void await_end(struct launcher *launcher, struct mp_run_result *result)
{
    const struct mp_session_options *options = launcher->options;
    struct mp_target_result ended = mp_target_wait(
        &launcher->target, options->owns_process, launcher->collector, &launcher->collector_status);
    send_update(launcher, (struct target_update){TARGET_ENDED, ended});
    struct mp_error err;
    if (!await_collector(launcher, &err)) {
        if (!options->collector.socket_path)
            mp_listener_remove_private(launcher->reply.preload.socket);
        report_error(launcher, &err);
    }
    result->status = ended.status;
    result->usage = ended.usage;
    result->capture_failed = launcher->collector_status != 0;
    locate_capture(&launcher->reply, result);
}

bool mp_session_run(const struct mp_session_options *options, char *const *command,
                    struct mp_run_result *result, struct mp_error *err)
{
    struct mp_saved_state saved;
    mp_state_save(&saved);
    struct launcher launcher = {.options = options, .command = command};
    /* The target is forked first, so that it inherits the caller's signals and limits. */
    bool started = mp_target_find(&launcher.target, command[0], err) &&
                   (launcher.library = mp_find_own_library(LIBRARY, err)) != NULL &&
                   mp_target_fork(&launcher.target, command, err) && start_target(&launcher, err);
    if (started)
        await_end(&launcher, result);
    mp_target_close(&launcher.target);
    g_free(launcher.library);
    if (!options->owns_process)
        mp_state_restore(&saved);
    return started;
}
