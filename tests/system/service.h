/* service.h: a daemon on the test's own socket, and programs that report to it. */
#pragma once

#include "harness.h"

#include <signal.h>

/* Returns once it answers. Its capture is named "capture", unless the options name another. */
struct process *start_daemon(const char *options);
void await_daemon(struct process *daemon);
/* Requires a clean finish. */
void stop_daemon(struct process *daemon);
/* Returns once SIGSTOP has reached every thread. */
void freeze(pid_t pid);
/* For the steps "say:ready await:go ... say:FILE await:resumed". */
void freeze_daemon_until(struct process *daemon, struct process *target, const char *file);
/* The words that put a command under the daemon. */
const char *under_daemon(void);
/* Starts follows-steps under the daemon. */
struct process *start_steps(const char *steps);
void assert_succeeds(struct process *process);

/* These read a capture as of its last commit, and take one that is not there yet as empty. */
int64_t live_number(const char *capture, const char *sql);
int64_t samples_in(const char *capture, const char *object);
int64_t losses(const char *capture, const char *kind);
bool is_complete(const char *capture);
void assert_warned(const char *capture, const char *part);

/* How many lines a shell command prints. */
int64_t count_lines(const char *command);
/* The number after a label in /proc/PID/status. */
int64_t status_number(pid_t pid, const char *label);
pid_t find_child(pid_t parent, const char *name); /* 0 if there is none */
/* Fails the test if there is none: a signal to process 0 would hit the whole group. */
pid_t child_named(pid_t parent, const char *name);
void need_root(const char *reason);
/* Returns an unshare command that makes these namespaces, as this user can; or skips the test. */
const char *need_namespaces(const char *options);
