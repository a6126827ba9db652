// build: -O2 -g -pthread
/* Spends a known CPU time between a known number of sleeps, or switches as fast as it can. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { BRIEF_DOZES = 200, LONG_DOZE_US = 20000 };

static volatile unsigned long sink;
static int there[2], back[2];

static long long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

APART static void compute_until(long long end_ns)
{
    while (cpu_ns() < end_ns) {
        for (int i = 0; i < 20000; i++)
            sink = sink * 3 + 1;
    }
}

APART static void take_a_nap(long ms)
{
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
    sink++;
}

APART static void pass_the_ball(int from, int to, long rounds)
{
    char ball;
    for (long i = 0; i < rounds; i++) {
        if (read(from, &ball, 1) != 1 || write(to, &ball, 1) != 1)
            abort();
    }
}

static void *return_balls(void *rounds)
{
    pass_the_ball(there[0], back[1], *(long *)rounds);
    return NULL;
}

static void play(long rounds)
{
    pthread_t partner;
    if (pipe(there) || pipe(back) || write(back[1], "", 1) != 1 ||
        pthread_create(&partner, NULL, return_balls, &rounds))
        abort();
    pass_the_ball(back[0], there[1], rounds);
    pthread_join(partner, NULL);
}

APART static void doze(long us)
{
    nanosleep(&(struct timespec){.tv_nsec = us * 1000}, NULL);
    sink++;
}

/* These two have frames of one size, so they sleep at one instruction and one stack pointer. */
APART static void doze_briefly(void)
{
    doze(20);
    sink++;
}

APART static void doze_at_length(void)
{
    doze(LONG_DOZE_US);
    sink++;
}

/* Each long sleep follows a burst of switches, which has used up the stack copies. */
static void doze_in_two_places(long rounds)
{
    compute_until(cpu_ns() + 50 * 1000000LL);
    for (long i = 0; i < rounds; i++) {
        for (int j = 0; j < BRIEF_DOZES; j++)
            doze_briefly();
        doze_at_length();
    }
}

/* "play ROUNDS", "doze ROUNDS" or "sleep TIMES COMPUTE_MS SLEEP_MS". Prints the kernel's own count
 * of switches. */
int main(int argc, char **argv)
{
    long times = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (argc == 3 && strcmp(argv[1], "play") == 0)
        play(times);
    if (argc == 3 && strcmp(argv[1], "doze") == 0)
        doze_in_two_places(times);
    long long start_ns = cpu_ns();
    for (long i = 1; argc == 5 && i <= times; i++) {
        compute_until(start_ns + i * strtol(argv[3], NULL, 10) * 1000000);
        take_a_nap(strtol(argv[4], NULL, 10));
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}
