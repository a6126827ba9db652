// Starts itself with an empty environment through each exec and spawn function.

// build: -O1 -g
#include "scenario.h"
#include <fcntl.h>
#include <spawn.h>

#define SELF "/proc/self/exe"
static char *const arguments[] = {"scrubs-environment", "child", NULL}, *const nothing[] = {NULL};

static void start_children(void)
{
    int self = open(SELF, O_RDONLY | O_CLOEXEC);
    MUST(self >= 0 && clearenv() == 0);
    IN_CHILD(fork, execve(SELF, arguments, nothing));
    IN_CHILD(vfork, execve(SELF, arguments, NULL));
    IN_CHILD(fork, execv(SELF, arguments));
    IN_CHILD(fork, execvp(SELF, arguments));
    IN_CHILD(fork, execvpe(SELF, arguments, nothing));
    IN_CHILD(fork, execl(SELF, arguments[0], arguments[1], NULL));
    IN_CHILD(fork, execlp(SELF, arguments[0], arguments[1], NULL));
    IN_CHILD(fork, execle(SELF, arguments[0], arguments[1], NULL, nothing));
    IN_CHILD(fork, fexecve(self, arguments, nothing));
    IN_CHILD(fork, execveat(self, "", arguments, nothing, AT_EMPTY_PATH));
    pid_t spawned;
    MUST(posix_spawn(&spawned, SELF, NULL, NULL, arguments, nothing) == 0);
    await_success(spawned);
    MUST(posix_spawnp(&spawned, SELF, NULL, NULL, arguments, nothing) == 0);
    await_success(spawned);
}

// The command must mean what it would have meant, quotes and status included.
static void start_shells(void)
{
    char self[512] = "", command[1024], line[64] = "";
    MUST(readlink(SELF, self, sizeof self - 1) > 0 && system(NULL) && clearenv() == 0);
    snprintf(command, sizeof command, "echo \"$0\" $# 'a  b' \\'\n'%s' child; exit 7", self);
    int status = system(command);
    MUST(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    FILE *pipe = popen(command, "r");
    MUST(pipe);
    while (fgets(line, sizeof line, pipe))
        fputs(line, stdout);
    MUST(pclose(pipe) == status && !getenv("LD_PRELOAD"));
}

static void start_with_many_variables(void)
{
    enum { COUNT = 5000 };
    static char *many[COUNT + 1];
    for (int i = 0; i < COUNT; i++)
        MUST(asprintf(&many[i], "V%d=1", i) > 0);
    IN_CHILD(vfork, execve(SELF, arguments, many));
}

static void be_child(void)
{
    uint64_t *words = make_evidence();
    for (int64_t end = thread_cpu_ns() + 80000000; thread_cpu_ns() < end;)
        for (size_t i = 0; i < 16 * HAMMER_WORDS; i++)
            __atomic_fetch_add(&words[i % HAMMER_WORDS], 1, __ATOMIC_RELAXED);
}

SCENARIOS({"parent", start_children}, {"shells", start_shells},
          {"many-variables", start_with_many_variables}, {"child", be_child})
