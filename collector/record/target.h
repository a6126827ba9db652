/* target.h: the command that `memprof run` starts, from finding it to passing on its status. */
#ifndef MP_CLI_TARGET_H
#define MP_CLI_TARGET_H

#include "memprof_wire.h"
#include "util/error.h"

#include <sys/types.h>

struct mp_target {
    char *path;
    const char *obstacle; /* "statically linked" or "setuid" if no preload reaches it, else NULL */
    pid_t pid;
    int gate; /* to the child, which waits there before its exec */
};

/* What the child needs to know; it is sent through the gate. */
struct mp_target_orders {
    char socket[108];
    char library[4096];
    bool stream;
};

struct mp_target_result {
    int status; /* as from wait */
    struct mp_usage usage;
};

bool mp_target_find(struct mp_target *target, const char *command, struct mp_error *err);
/* Forks a child with this process's signals and limits as they are now. It ends if the gate is
 * closed without orders. */
bool mp_target_fork(struct mp_target *target, char **arguments, struct mp_error *err);
/* Lets it go, and returns once its exec has succeeded or failed. */
bool mp_target_release(struct mp_target *target, const struct mp_target_orders *orders,
                       struct mp_error *err);
/* Holds back the signals that mp_target_wait forwards. */
void mp_target_intercept_signals(void);
/* Reaps other children too, as the first process of a container must. If the collector is one,
 * *collector_status gets its status. */
struct mp_target_result mp_target_wait(const struct mp_target *target, pid_t collector,
                                       int *collector_status);
/* Returns the exit status, or dies of the same signal. */
int mp_target_pass_on_status(int status);

#endif
