/* hook_exec.c: exec, posix_spawn and _exit. The exec and _exit hooks may run in a vfork child. */
#include "environment.h"
#include "lifecycle.h"
#include "python/cpython.h"
#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/channel.h"
#include "transport/ring_writer.h"

#include <stdarg.h>

enum exec_kind { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_DIRECTORY };

struct exec_call {
    enum exec_kind kind;
    int fd, flags;
    const char *path;
    char *const *arguments;
};

static int forward_exec(const struct exec_call *call, char *const environment[])
{
    switch (call->kind) {
    case BY_PATH:
        return mp_real()->execve(call->path, call->arguments, environment);
    case BY_SEARCH:
        return mp_real()->execvpe(call->path, call->arguments, environment);
    case BY_DESCRIPTOR:
        return mp_real()->fexecve(call->fd, call->arguments, environment);
    default:
        return mp_real()->execveat(call->fd, call->path, call->arguments, environment, call->flags);
    }
}

static int call_exec(char *const environment[], void *call)
{
    bool was_filtered = mp_sys_vfork_filtered();
    mp_sys_set_vfork_filtered(false);
    int result = forward_exec(call, environment);
    mp_sys_set_vfork_filtered(was_filtered);
    return result;
}

static int launch(char *const environment[], int (*call)(char *const[], void *), void *context)
{
    mp_signal_sampler_apply_program_mask();
    int result = mp_environment_launch(environment, call, context);
    mp_signal_sampler_restore_real_mask();
    return result;
}

static int replace_program(struct exec_call call, char *const environment[])
{
    mp_lifecycle_flush();
    /* Perf events outlive an exec, and the next program must get no signal from them. */
    bool pauses = mp_cpython.is_readable && !mp_channel_in_vfork_child();
    if (pauses)
        mp_signal_sampler_pause_timer();
    int result = launch(environment, call_exec, &call);
    if (pauses)
        mp_signal_sampler_update_timer();
    return result;
}

MP_EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return replace_program((struct exec_call){BY_PATH, -1, 0, path, arguments}, environment);
}

MP_EXPORT int execv(const char *path, char *const arguments[])
{
    return replace_program((struct exec_call){BY_PATH, -1, 0, path, arguments}, environ);
}

MP_EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return replace_program((struct exec_call){BY_SEARCH, -1, 0, file, arguments}, environment);
}

MP_EXPORT int execvp(const char *file, char *const arguments[])
{
    return replace_program((struct exec_call){BY_SEARCH, -1, 0, file, arguments}, environ);
}

MP_EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return replace_program((struct exec_call){BY_DESCRIPTOR, fd, 0, NULL, arguments}, environment);
}

MP_EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const environment[],
                       int flags)
{
    return replace_program((struct exec_call){BY_DIRECTORY, fd, flags, path, arguments},
                           environment);
}

static int replace_from_list(enum exec_kind kind, const char *path, const char *first, va_list rest,
                             bool environment_follows)
{
    va_list counter;
    va_copy(counter, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counter, const char *))
        count++;
    va_end(counter);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    char *const *environment = environment_follows ? va_arg(rest, char *const *) : environ;
    return replace_program((struct exec_call){kind, -1, 0, path, arguments}, environment);
}

#define LIST_HOOK(name, kind, environment_follows)                                                 \
    MP_EXPORT int name(const char *path, const char *first, ...)                                   \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = replace_from_list(kind, path, first, rest, environment_follows);              \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_HOOK(execl, BY_PATH, false)
LIST_HOOK(execlp, BY_SEARCH, false)
LIST_HOOK(execle, BY_PATH, true)

struct spawn_call {
    __typeof__(posix_spawn) *function;
    const char *path;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments;
    pid_t child;
};

static int call_spawn(char *const environment[], void *context)
{
    struct spawn_call *call = context;
    return call->function(&call->child, call->path, call->actions, call->attributes,
                          call->arguments, environment);
}

static int spawn(pid_t *child, struct spawn_call call, char *const environment[])
{
    int error = launch(environment, call_spawn, &call);
    if (error)
        return error;
    if (child)
        *child = call.child;
    /* Without kernel records, the collector would not miss a child that never says hello. */
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    if (writer) {
        writer->ring->spawned = writer->channel->welcome.signal_interval_ns ? call.child : 0;
        mp_ring_writer_leave(writer);
    }
    return 0;
}

#define SPAWN_HOOK(name)                                                                           \
    MP_EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,  \
                       const posix_spawnattr_t *attributes, char *const arguments[],               \
                       char *const environment[])                                                  \
    {                                                                                              \
        struct spawn_call call = {mp_real()->name, path, actions, attributes, arguments, 0};       \
        return spawn(child, call, environment);                                                    \
    }

SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

MP_EXPORT void _exit(int status)
{
    mp_lifecycle_flush();
    mp_sys_set_vfork_filtered(false);
    mp_real()->_exit(status);
    __builtin_unreachable();
}

MP_EXPORT void _Exit(int status)
{
    _exit(status);
}
