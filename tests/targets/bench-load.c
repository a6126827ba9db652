// Loads for the benchmark. Those that repeat one operation print its cost in nanoseconds.
// build: -O2 -g -pthread
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PAIRS = 20000000, // among all threads
    SLOTS = 1024,
    PROCESSES = 100,
    THREADS = 1000,
    DEPTH = 30,
    WORDS = 1 << 23
};

extern char **environ;

static unsigned pairs_per_thread;

static double now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// By CPU time, since on a small machine the collector takes turns with these threads.
static void renew(void *volatile slots[SLOTS], unsigned pairs)
{
    for (unsigned i = 0, bits = 1; i < pairs; i++) {
        bits = bits * 1664525 + 1013904223;
        free(slots[bits >> 22]);
        slots[bits >> 22] = malloc(16 + (bits & 63));
    }
}

static void *allocate(void *cost_ns)
{
    void *volatile slots[SLOTS] = {0};
    double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
    renew(slots, pairs_per_thread);
    *(double *)cost_ns = (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / pairs_per_thread / 2;
    return NULL;
}

// Single-steps a child from one free to the next, since valgrind refuses the mapping that the
// library's rings need. The least count leaves out the hooks' timed checks, which stepping
// multiplies.
static int count_instructions(void)
{
    enum { COUNTED_PAIRS = 500 };
    pid_t child = fork();
    if (child == 0) {
        static void *volatile slots[SLOTS];
        for (bool is_traced = false;; is_traced = true) {
            renew(slots, 4 * SLOTS);
            if (!is_traced && (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0 || raise(SIGSTOP) != 0))
                _exit(1);
        }
    }
    int status, steps = 0, least = INT_MAX;
    for (int pair = 0; pair < COUNTED_PAIRS;) {
        struct user_regs_struct registers;
        if (waitpid(child, &status, 0) != child ||
            ptrace(PTRACE_GETREGS, child, 0, &registers) != 0)
            exit(1);
        steps++;
        if (registers.rip == (uintptr_t)free) {
            least = pair++ > 0 && steps < least ? steps : least;
            steps = 0;
        }
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    kill(child, SIGKILL);
    while (waitpid(child, &status, 0) == child)
        continue;
    return least;
}

static double allocate_in_threads(int count)
{
    pthread_t threads[count];
    double costs[count], sum = 0;
    pairs_per_thread = PAIRS / count;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, allocate, &costs[i]);
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += costs[i];
    }
    return sum / count;
}

static void spawn_one(void)
{
    pid_t child;
    char *arguments[] = {(char *)"true", NULL};
    if (posix_spawn(&child, "/bin/true", NULL, NULL, arguments, environ) != 0 || wait(NULL) < 0)
        exit(1);
}

static void fork_one(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_one_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
}

static double time_each(void (*operation)(void), int count)
{
    double start = now_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++)
        operation();
    return (now_ns(CLOCK_MONOTONIC) - start) / count;
}

__attribute__((noinline)) static uint64_t stay_busy(int depth, double until_ns)
{
    static volatile uint32_t table[WORDS];
    volatile uint64_t state = 1;
    if (depth > 0)
        state = stay_busy(depth - 1, until_ns);
    while (depth == 0 && now_ns(CLOCK_MONOTONIC) < until_ns) {
        for (int i = 0; i < 100000; i++) {
            state = state * 6364136223846793005U + 1;
            table[(state >> 33) % WORDS]++;
        }
    }
    return state;
}

static void hold(int blocks)
{
    for (void *volatile last = NULL; blocks-- > 0;) {
        void **block = malloc(24);
        *block = last;
        last = block;
    }
}

int main(int argc, char **argv)
{
    const char *load = argc > 1 ? argv[1] : "";
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    if (strcmp(load, "allocate") == 0)
        printf("%f\n", allocate_in_threads(number));
    else if (strcmp(load, "instructions") == 0)
        printf("%d\n", count_instructions());
    else if (strcmp(load, "spawn") == 0)
        printf("%f\n", time_each(spawn_one, PROCESSES));
    else if (strcmp(load, "fork") == 0)
        printf("%f\n", time_each(fork_one, PROCESSES));
    else if (strcmp(load, "threads") == 0)
        printf("%f\n", time_each(start_one_thread, THREADS));
    else if (strcmp(load, "busy") == 0)
        stay_busy(DEPTH, now_ns(CLOCK_MONOTONIC) + number * 1e9);
    else if (strcmp(load, "sleep") == 0)
        sleep((unsigned)number);
    else if (strcmp(load, "hold") == 0)
        hold(number);
    else
        return 2;
    return 0;
}
