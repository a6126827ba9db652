/* target.h: the process of a launched command. It is forked at once, but waits to exec until the
 * collector listens. Call the functions in the order given, from one thread. */
#pragma once

#include "memprof_wire.h"
#include "util/error.h"
#include "util/foreign_program.h"

#include <limits.h>
#include <sys/types.h>

struct mp_target {
    char *path;
    const char *obstacle; /* "statically linked" or "setuid" if no preload reaches it, else NULL */
    enum mp_foreign foreign;
    pid_t pid;   /* positive from the fork until it is reaped */
    int channel; /* the socket on which the child waits before its exec */
};

/* What the child puts into its environment. */
struct mp_preload_settings {
    char socket[108];
    char library[PATH_MAX];
    bool use_stream;
};

struct mp_target_result {
    int status; /* as from wait */
    struct mp_usage usage;
};

/* Returns as fork does. Each process gets its end of a new socket pair. name is for the error. */
pid_t mp_fork_with_channel(int *channel, const char *name, struct mp_error *err);

/* Call mp_target_close afterwards, whatever the result. */
bool mp_target_find(struct mp_target *target, const char *command, struct mp_error *err);
/* The child has this process's signals and limits as they are now. Resets SIGCHLD afterwards. */
bool mp_target_fork(struct mp_target *target, char *const *arguments, struct mp_error *err);
/* Blocks the signals that mp_target_wait forwards. */
void mp_target_block_signals(void);
/* Returns once the child's exec has succeeded or failed. */
bool mp_target_exec(struct mp_target *target, const struct mp_preload_settings *preload,
                    struct mp_error *err);
/* Forwards signals until the target ends. With reaps_all it reaps other children too, as the first
 * process of a container must. If the collector is one, *collector_status gets its status. */
struct mp_target_result mp_target_wait(struct mp_target *target, bool reaps_all, pid_t collector,
                                       int *collector_status);
/* Ends and reaps a child that never ran the command. */
void mp_target_close(struct mp_target *target);
