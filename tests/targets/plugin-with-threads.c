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

static void *allocate(void *unused)
{
    churn(1);
    return unused;
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        count += letter == '\n';
    fclose(maps);
    return count;
}

void *make(size_t bytes)
{
    pthread_t thread;
    int before = count_mappings();
    for (int i = 0; i < 200; i++)
        MUST(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
    MUST(count_mappings() < before + 100); // a profiler must reuse what it keeps for a thread
    MUST(pthread_create(&thread, NULL, work_in_thread, NULL) == 0 &&
         pthread_join(thread, NULL) == 0);
    return calloc(1, bytes);
}
