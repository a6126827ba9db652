// A plugin that works in a thread of its own. Before glibc 2.34 it brings libpthread along.

// build: -O1 -g -shared -fPIC -pthread
#include "hammer.h"
#include <pthread.h>

static NAMED void *work_in_thread(void *unused)
{
    void *block = calloc(1, HAMMER_BYTES);
    hammer(block);
    free(block);
    return unused;
}

void *make(size_t bytes)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, work_in_thread, NULL) == 0 &&
         pthread_join(thread, NULL) == 0);
    return calloc(1, bytes);
}
