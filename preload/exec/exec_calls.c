#include "exec/exec_calls.h"

#include "linkmap.h"
#include "string_buffer.h"
#include "sys.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define EXEC_FUNCTIONS(X) X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp)

static struct {
#define MEMBER(name) __typeof__(name) *(name);
    EXEC_FUNCTIONS(MEMBER)
} real;

void mp_exec_find_real(void)
{
#define FIND(name) real.name = mp_linkmap_next(#name);
    EXEC_FUNCTIONS(FIND)
    if (!real.execveat) /* before glibc 2.34 */
        mp_linkmap_withdraw_export("execveat");
}

int mp_exec_forward(struct mp_exec_call *call, char *const environment[])
{
    if (call->spawns)
        return (call->kind == MP_EXEC_BY_SEARCH ? real.posix_spawnp : real.posix_spawn)(
            &call->child, call->path, call->actions, call->attributes, call->arguments,
            environment);
    switch (call->kind) {
    case MP_EXEC_BY_PATH:
        return real.execve(call->path, call->arguments, environment);
    case MP_EXEC_BY_SEARCH:
        return real.execvpe(call->path, call->arguments, environment);
    case MP_EXEC_BY_DESCRIPTOR:
        return real.fexecve(call->fd, call->arguments, environment);
    default:
        return real.execveat
                   ? real.execveat(call->fd, call->path, call->arguments, environment, call->flags)
                   : (int)syscall(SYS_execveat, call->fd, call->path, call->arguments, environment,
                                  call->flags);
    }
}

/* False if libc's search would pass over this folder. An empty one is the current folder. */
static bool judge_in(const char *folder, size_t length, const char *name, enum mp_foreign *verdict)
{
    if (length + strlen(name) >= PATH_MAX)
        return false;
    char path[length + strlen(name) + 2];
    *(char *)mempcpy(path, folder, length) = '\0';
    mp_string_append(path, sizeof path, length ? "/" : "");
    mp_string_append(path, sizeof path, name);
    struct stat status = {0};
    if (MP_SYS(newfstatat, AT_FDCWD, path, &status) != 0 || !S_ISREG(status.st_mode) ||
        MP_SYS(faccessat, AT_FDCWD, path, X_OK) != 0)
        return false;
    *verdict = mp_foreign_judge(mp_sys_call, AT_FDCWD, path);
    return true;
}

static enum mp_foreign judge_in_path(const char *name)
{
    enum mp_foreign verdict = MP_NOT_FOREIGN;
    for (const char *folder = mp_environment_get(environ, "PATH", "/bin:/usr/bin");; folder++) {
        size_t length = strcspn(folder, ":");
        if (judge_in(folder, length, name, &verdict) || !folder[length])
            return verdict;
        folder += length;
    }
}

enum mp_foreign mp_exec_judge(const struct mp_exec_call *call)
{
    if (call->kind == MP_EXEC_BY_SEARCH && !strchr(call->path, '/'))
        return judge_in_path(call->path);
    bool has_folder = call->kind == MP_EXEC_BY_FOLDER;
    if (call->kind != MP_EXEC_BY_DESCRIPTOR &&
        !(has_folder && (call->flags & AT_EMPTY_PATH) && !*call->path))
        return mp_foreign_judge(mp_sys_call, has_folder ? call->fd : AT_FDCWD, call->path);
    /* The descriptor itself need not be open for reading. */
    char path[32] = "/proc/self/fd/";
    mp_string_append_number(path, sizeof path, (uint32_t)call->fd);
    return mp_foreign_judge(mp_sys_call, AT_FDCWD, path);
}

static int replace_program(enum mp_exec_kind kind, int fd, const char *path,
                           char *const arguments[], char *const environment[])
{
    return mp_exec_handle(
        &(struct mp_exec_call){.kind = kind, .fd = fd, .path = path, .arguments = arguments},
        environment);
}

MP_EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return replace_program(MP_EXEC_BY_PATH, -1, path, arguments, environment);
}

MP_EXPORT int execv(const char *path, char *const arguments[])
{
    return replace_program(MP_EXEC_BY_PATH, -1, path, arguments, environ);
}

MP_EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return replace_program(MP_EXEC_BY_SEARCH, -1, file, arguments, environment);
}

MP_EXPORT int execvp(const char *file, char *const arguments[])
{
    return replace_program(MP_EXEC_BY_SEARCH, -1, file, arguments, environ);
}

MP_EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return replace_program(MP_EXEC_BY_DESCRIPTOR, fd, NULL, arguments, environment);
}

MP_EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const environment[],
                       int flags)
{
    struct mp_exec_call call = {
        .kind = MP_EXEC_BY_FOLDER, .fd = fd, .flags = flags, .path = path, .arguments = arguments};
    return mp_exec_handle(&call, environment);
}

static int replace_from_list(enum mp_exec_kind kind, const char *path, const char *first,
                             va_list rest, bool environment_follows)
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
    return replace_program(kind, -1, path, arguments, environment);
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

LIST_HOOK(execl, MP_EXEC_BY_PATH, false)
LIST_HOOK(execlp, MP_EXEC_BY_SEARCH, false)
LIST_HOOK(execle, MP_EXEC_BY_PATH, true)

#define SPAWN_HOOK(name, how)                                                                      \
    MP_EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,  \
                       const posix_spawnattr_t *attributes, char *const arguments[],               \
                       char *const environment[])                                                  \
    {                                                                                              \
        struct mp_exec_call call = {how, -1, 0, path, arguments, true, actions, attributes, 0};    \
        int error = mp_exec_handle(&call, environment);                                            \
        if (!error && child)                                                                       \
            *child = call.child;                                                                   \
        return error;                                                                              \
    }

SPAWN_HOOK(posix_spawn, MP_EXEC_BY_PATH)
SPAWN_HOOK(posix_spawnp, MP_EXEC_BY_SEARCH)
