/* exec_calls.h: the exec and posix_spawn functions, for both libraries. Each call comes to
 * mp_exec_handle, which a library defines for itself. All this may run in a vfork child. */
#pragma once

#include "memprof_foreign.h"

#include <spawn.h>

enum mp_exec_kind { MP_EXEC_BY_PATH, MP_EXEC_BY_SEARCH, MP_EXEC_BY_DESCRIPTOR, MP_EXEC_BY_FOLDER };

struct mp_exec_call {
    enum mp_exec_kind kind;
    int fd, flags;
    const char *path;
    char *const *arguments;
    /* These are for posix_spawn. */
    bool spawns;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    pid_t child;
};

/* Returns what mp_exec_forward did. */
int mp_exec_handle(struct mp_exec_call *call, char *const environment[]);

/* Call once at start-up, before the two below. */
void mp_exec_find_real(void);
int mp_exec_forward(struct mp_exec_call *call, char *const environment[]);
/* Looks at the program that the call would start. */
enum mp_foreign mp_exec_judge(const struct mp_exec_call *call);
