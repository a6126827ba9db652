/* session_internal.h: the state and the steps that all kinds of session share. For the files of
 * this folder only. Threading is as in session.h. */
#pragma once

#include "record/ingest/listener.h"
#include "record/saved_state.h"
#include "record/session.h"

struct mp_session {
    struct mp_session_options options;
    struct mp_saved_state saved;
    struct mp_plan plan;
    struct mp_listener listener;
    struct mp_writer *writer;
    struct mp_collector *collector;
    char *first_path, *path; /* later captures are numbered after the first */
    int signal_fd;           /* delivers SIGTERM, SIGINT and SIGHUP */
    int exit_fd;             /* owned; readable once the target has exited, or -1 */
    pid_t pid;
    bool polls_for_exit; /* as before Linux 5.3, which gives no such descriptor */
    bool target_exited;
    bool has_machine_usage;
    struct mp_usage machine_usage; /* at the start */
};

/* What is being recorded. */
struct mp_session_subject {
    const char *program; /* gives the capture its default name */
    const char *command; /* for the capture's header; may be NULL */
    pid_t pid;           /* for %p in the capture's name */
};

/* Makes this process a collector: takes over signals, raises limits and starts the threads. */
struct mp_session *mp_session_start(const struct mp_session_options *options,
                                    const struct mp_session_subject *subject, struct mp_error *err);
/* For a program that has this process's limits. Returns true, and adds a warning, if `ulimit -f`
 * leaves the library no room for its shared memory. */
bool mp_session_warn_of_file_limit(const struct mp_session *session, const char *program);
/* Stops collecting. The writer stays open for the last entries of the header. */
struct mp_collector_outcome mp_session_stop(struct mp_session *session);
/* After mp_session_stop: finishes the capture and frees the session. */
bool mp_session_close(struct mp_session *session, enum mp_collector_end reason,
                      struct mp_error *err);
/* The same, but removes the capture. A file that it was to overwrite stays. */
void mp_session_discard(struct mp_session *session);
