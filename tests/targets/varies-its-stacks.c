// Allocates from 6,561 different stacks in a random order, each with a size of its own. Some frames
// vary in size. Does so in the main thread, and then in another.

// build: -O1 -g -fno-builtin -pthread
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>

enum { DEPTH = 8, PATHS = 6561, LEAST_BYTES = 10000, ROUNDS = 12 };

typedef int step(int depth, int path, int bytes);
static step *volatile steps[3];
static unsigned bits = 1;

static unsigned next_random(void)
{
    return (bits = bits * 1664525 + 1013904223) >> 8;
}

#define GO_ON (depth ? steps[path % 3](depth - 1, path / 3, bytes) : (free(malloc(bytes)), 0))

static int small_frame(int depth, int path, int bytes)
{
    return GO_ON + 1;
}

static int same_frame(int depth, int path, int bytes)
{
    return GO_ON + 2;
}

static int varying_frame(int depth, int path, int bytes)
{
    volatile char *room = alloca(16 + next_random() % 3 * 16);
    *room = 3;
    return GO_ON + *room;
}

static void *allocate(void *unused)
{
    for (int i = 0; i < ROUNDS * PATHS; i++) {
        // Every path once, then mostly a few.
        int path = i < PATHS ? i : (int)(next_random() % (i % 2 ? PATHS : 40));
        steps[0](DEPTH, path, LEAST_BYTES + path);
    }
    return unused;
}

int main(void)
{
    steps[0] = small_frame;
    steps[1] = same_frame;
    steps[2] = varying_frame;
    pthread_t thread;
    allocate(NULL);
    return pthread_create(&thread, NULL, allocate, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
