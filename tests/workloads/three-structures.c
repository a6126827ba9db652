// Waits on a linked list, a heap table and a global array in turn, and prints the share of its CPU
// time that each took: the right answer for the objects view. A 1 KiB table is read as often as the
// heap table but stays in cache, so it must not rank. An argument gives the percentage of the steps
// to take.

// build: -O2 -g
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SHRINK
#define SHRINK 1
#endif
#define NAMED __attribute__((noinline, noipa))
enum { NODES = (1 << 20) / SHRINK, WORDS = (1 << 25) / SHRINK };

struct node {
    long key, payload[6];
    struct node *next;
};
uint32_t histogram[WORDS];

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

NAMED static struct node *make_node(void)
{
    return memset(malloc(sizeof(struct node)), 1, sizeof(struct node));
}
NAMED static uint32_t *make_table(void)
{
    return memset(malloc(WORDS * 4), 1, WORDS * 4);
}
NAMED static uint32_t *make_small_table(void)
{
    return memset(malloc(1024), 1, 1024);
}

static struct node *make_ring(void)
{
    static struct node *nodes[NODES];
    for (int i = 0; i < NODES; i++)
        nodes[i] = make_node();
    for (int i = NODES - 1; i > 0; i--) {
        int other = rand() % (i + 1);
        struct node *held = nodes[i];
        nodes[i] = nodes[other];
        nodes[other] = held;
    }
    for (int i = 0; i < NODES; i++)
        nodes[i]->next = nodes[(i + 1) % NODES];
    return nodes[0];
}

// The load overwrites its own base register.
NAMED static struct node *walk_list(struct node *node, long steps)
{
    while (steps--)
        node = node->next;
    return node;
}

// The load overwrites its own index register.
NAMED static uint64_t probe_table(const uint32_t *table, const uint32_t *small, long steps)
{
    uint64_t state = 1;
    while (steps--) {
        state = state * 6364136223846793005u + table[(state >> 33) % WORDS];
        state += small[state >> 56];
    }
    return state;
}

// The address registers survive the access.
NAMED static void fill_histogram(long steps)
{
    for (uint64_t state = 1; steps--;) {
        state = state * 6364136223846793005u + 1;
        histogram[(state >> 33) % WORDS]++;
    }
}

int main(int argc, char **argv)
{
    long part = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    struct node *ring = make_ring();
    uint32_t *table = make_table(), *small = make_small_table();
    memset(histogram, 1, sizeof histogram);

    double start = cpu_seconds();
    walk_list(ring, 100000 * part);
    double after_list = cpu_seconds();
    probe_table(table, small, 60000 * part);
    double after_table = cpu_seconds();
    fill_histogram(400000 * part);
    double end = cpu_seconds(), percent = 100 / (end - start);

    printf("make_node %.1f\nmake_table %.1f\nhistogram %.1f\n", (after_list - start) * percent,
           (after_table - after_list) * percent, (end - after_table) * percent);
}
