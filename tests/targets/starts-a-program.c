// Starts the program of that name in the folder bin, through each exec and spawn function.

// build: -O1 -g
#include "scenario.h"
#include <fcntl.h>
#include <spawn.h>

static void start_in_every_way(void)
{
    char *name = extra_arguments[0], *path, *const arguments[] = {name, NULL};
    MUST(asprintf(&path, "bin/%s", name) > 0 && setenv("PATH", "/nowhere::bin:/bin", 1) == 0);
    int file = open(path, O_PATH), folder = open("bin", O_PATH);
    IN_CHILD(fork, execve(path, arguments, environ));
    IN_CHILD(vfork, execv(path, arguments));
    IN_CHILD(fork, execvp(name, arguments));
    IN_CHILD(fork, execlp(path, name, NULL));
    IN_CHILD(fork, fexecve(file, arguments, environ));
    IN_CHILD(fork, execveat(folder, name, arguments, environ, 0));
    IN_CHILD(fork, execveat(file, "", arguments, environ, AT_EMPTY_PATH));
    pid_t spawned;
    MUST(posix_spawn(&spawned, path, NULL, NULL, arguments, environ) == 0);
    await_success(spawned);
    MUST(posix_spawnp(&spawned, name, NULL, NULL, arguments, environ) == 0);
    await_success(spawned);
    MUST(system(name) == 0);
    leave_evidence();
}

// Leaves a block where the next program may have its own data.
static void work_and_exec(void)
{
    leave_evidence();
    execvp(extra_arguments[0], extra_arguments);
    exit(1);
}

SCENARIOS({"every-way", start_in_every_way}, {"after-work", work_and_exec})
