// The first thing that each thread and child does is to name itself and touch a page of its own.
// Then it ends.

// build: -O1 -g -pthread
#include "../awkward/witness.h"
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { THREADS = 40, CHILDREN = 10, PAGE_BYTES = 4096 };

_Alignas(PAGE_BYTES) volatile char first_pages[THREADS + CHILDREN][PAGE_BYTES];

static void *act(void *index)
{
    MUST(prctl(PR_SET_NAME, "prompt") == 0);
    first_pages[(long)index][0] = 1;
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, act, (void *)i) == 0);
    for (long i = 0; i < THREADS; i++)
        MUST(pthread_join(threads[i], NULL) == 0);
    for (long i = THREADS; i < THREADS + CHILDREN; i++) {
        pid_t child = fork();
        if (child == 0) {
            act((void *)i);
            raise(SIGKILL);
        }
        MUST(waitpid(child, NULL, 0) == child);
    }
    return 0;
}
