// Each thread has a heap counter of its own, but the allocator puts two of them in one cache line.
// build: -O2 -g -fno-optimize-sibling-calls -pthread
// expect: false sharing on make_counter
// try: pad
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))

NAMED atomic_long *make_counter(int fixed)
{
    return fixed ? aligned_alloc(128, 128) : malloc(sizeof(atomic_long));
}

NAMED void *count(void *counter)
{
    for (long i = 0; i < 60000000; i++)
        atomic_fetch_add((atomic_long *)counter, 1);
    return NULL;
}

int main(int argc, char **argv)
{
    atomic_long *counters[3];
    for (int i = 0; i < 3; i++)
        *(counters[i] = make_counter(argc > 1)) = 0;
    int first = (uintptr_t)counters[0] / 64 !=
                (uintptr_t)counters[1] / 64; /* a pair that shares a line, if any does */
    pthread_t other;
    pthread_create(&other, NULL, count, counters[first]);
    count(counters[first + 1]);
    pthread_join(other, NULL);
    printf("%ld\n", *counters[first] + *counters[first + 1]);
}
