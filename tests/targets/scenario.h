// For a target that does the one thing that its first argument names.
#ifndef SCENARIO_H
#define SCENARIO_H
#include "hammer.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct scenario {
    const char *name;
    void (*play)(void);
};

// The arguments after the scenario's name.
static char **extra_arguments;

#define SCENARIOS(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}};                    \
        static char line[256]; /* so that printing needs only write */                             \
        const struct scenario *chosen = scenarios;                                                 \
        MUST(argc >= 2 && setvbuf(stdout, line, _IOLBF, sizeof line) == 0);                        \
        while (chosen->name && strcmp(chosen->name, argv[1]) != 0)                                 \
            chosen++;                                                                              \
        MUST(chosen->name);                                                                        \
        extra_arguments = argv + 2;                                                                \
        chosen->play();                                                                            \
        puts("done");                                                                              \
        return 0;                                                                                  \
    }

static NAMED void *make_evidence(void)
{
    void *block = calloc(1, HAMMER_BYTES);
    MUST(block);
    return block;
}

// Samples in make_evidence show that the caller is still profiled.
static inline void leave_evidence(void)
{
    hammer(make_evidence());
}

// Mostly user time, so that a tick is likely to find the thread there.
static NAMED void spin(int microseconds)
{
    for (int64_t end = thread_cpu_ns() + microseconds * 1000LL; thread_cpu_ns() < end;)
        for (volatile int i = 0; i < 20000; i++) {
        }
}

static inline void *map_bytes(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

static inline void await_success(pid_t child)
{
    int status = -1;
    MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

#define IN_CHILD(start, call)                                                                      \
    do {                                                                                           \
        pid_t child = start();                                                                     \
        if (child == 0) {                                                                          \
            call;                                                                                  \
            _exit(1);                                                                              \
        }                                                                                          \
        await_success(child);                                                                      \
    } while (0)

static inline void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    MUST(sigaction(number, &action, NULL) == 0);
}

static inline sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static inline sigset_t all_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}
#endif
