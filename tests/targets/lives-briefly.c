// Works in one long stretch, and then in many short threads or processes, and prints the CPU time
// of each part in microseconds. Arguments: threads|processes, how many, and microseconds for each.

// build: -O1 -g -pthread
#include "hammer.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

static long life_us;
static long *brief_us;

static inline __attribute__((always_inline)) long spin(long us)
{
    long start = thread_cpu_ns() / 1000, spent = 0;
    for (; spent < us; spent = thread_cpu_ns() / 1000 - start) {
        uint64_t value = 1;
        for (int i = 0; i < 50000; i++) {
            value = value * 3 + 1;
            __asm__ volatile("" : "+r"(value));
        }
    }
    return spent;
}

static NAMED void *work_briefly(void *unused)
{
    *brief_us += spin(life_us);
    return unused;
}

static NAMED long work_long(long us)
{
    return spin(us);
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    long count = strtol(argv[2], NULL, 10);
    life_us = strtol(argv[3], NULL, 10);
    brief_us = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long long_us = work_long(count * life_us / 4);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (argv[1][0] == 't') {
            MUST(pthread_create(&thread, NULL, work_briefly, NULL) == 0);
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            work_briefly(NULL);
            _exit(0);
        } else {
            wait(NULL);
        }
    }
    printf("%ld %ld\n", long_us, *brief_us);
    return 0;
}
