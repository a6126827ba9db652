/* session.h: records a command, a running process or the machine into a capture. This is the
 * recording side's interface to the commands.
 *
 * A process may have any number of sessions, one after another. Start each while the process has no
 * other thread, since it forks and blocks signals, and use it from that thread. A session prints
 * nothing and never exits. When it ends, it restores the signal mask, signal dispositions and
 * resource limits, and discards the signals that it held back. It borrows its options until then.
 */
#pragma once

#include "record/ingest/collector.h"

#include <limits.h>

struct mp_session_options {
    struct mp_source_options source;
    struct mp_collector_options collector;
    /* %h stands for the host's name, %p for the pid, %r for the MPI rank (0 outside MPI) and %% for
     * %. Any other % stays as it is. NULL means PROGRAM.memprof, or the next free name. */
    const char *output;
    bool overwrite;
    bool use_stream; /* the stream transport instead of rings; mp_session_run only */
    /* The caller exits after this session and waits for no children of its own. The session then
     * reaps any child and restores nothing, so no late signal can replace the exit status. */
    bool owns_process;

    /* Both may be NULL. mp_session_run may call them in its collector process. */
    /* Called repeatedly while the capture is being finished, and last with done equal to total. */
    void (*on_progress)(void *context, uint64_t done, uint64_t total);
    /* mp_session_run only: the capture failed or the collector died. The command runs on. */
    void (*on_error)(void *context, const struct mp_error *err);
    void *context;
};

/* Launching a command. */

struct mp_run_result {
    int status; /* as from wait */
    struct mp_usage usage;
    bool capture_failed; /* on_error has been given the reason */
    char capture_path[PATH_MAX];
    /* A run that fails does not overwrite an earlier capture. This is then its path, else empty. */
    char unchanged_path[PATH_MAX];
};

/* Runs a NULL-terminated command with the library preloaded, and forwards signals to it. Returns
 * once it has ended and the capture is finished. False if the command was never started. */
bool mp_session_run(const struct mp_session_options *options, char *const *command,
                    struct mp_run_result *result, struct mp_error *err);

/* Recording in this process: open, wait, finish. Each open returns NULL on failure. */

struct mp_session;

/* Samples a running process and its new children from outside, without their allocations. */
struct mp_session *mp_session_open_process(const struct mp_session_options *options, pid_t pid,
                                           struct mp_error *err);
/* The same for all processes and the kernel. */
struct mp_session *mp_session_open_machine(const struct mp_session_options *options,
                                           struct mp_error *err);
/* Records every preloaded program that connects, by default to the user's well-known socket. */
struct mp_session *mp_session_open_daemon(const struct mp_session_options *options,
                                          struct mp_error *err);
/* Records a preloaded process that is waiting for the socket's path, and all that it starts. Takes
 * the next free name if the output exists. */
struct mp_session *mp_session_open_tree(const struct mp_session_options *options, pid_t pid,
                                        struct mp_error *err);

/* The strings are borrowed until the session rotates or finishes. */
struct mp_session_info {
    const char *capture_path, *socket_path, *source_name;
};
struct mp_session_info mp_session_describe(const struct mp_session *session);

enum mp_session_event {
    MP_SESSION_DONE,          /* it reached a limit, cannot write, or its process tree has ended */
    MP_SESSION_TARGET_EXITED, /* the process of mp_session_open_process */
    MP_SESSION_INTERRUPTED,   /* SIGINT or SIGTERM */
    MP_SESSION_HANGUP,        /* SIGHUP */
};
/* Recording goes on in other threads, whatever the event, until mp_session_finish. */
enum mp_session_event mp_session_wait(struct mp_session *session);
/* Finishes the capture and goes on under the next free name. On failure the old capture goes on. */
bool mp_session_rotate(struct mp_session *session, struct mp_error *err);

struct mp_session_result {
    enum mp_collector_end reason;
    char capture_path[PATH_MAX];
};
/* Stops recording, finishes the capture and frees the session. False if it could not be written. */
bool mp_session_finish(struct mp_session *session, struct mp_session_result *result,
                       struct mp_error *err);

/* Talking to a session in another process. A NULL socket_path means the daemon, or else the user's
 * only other recording. The caller frees each result; NULL is a failure. */

/* Returns a description of the session's state after the request, for people to read. */
char *mp_session_control(const char *socket_path, enum mp_control_request request,
                         struct mp_error *err);
char *mp_session_find_capture(const char *socket_path, struct mp_error *err);
