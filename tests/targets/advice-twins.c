// build: -O2 -g -pthread
/* advice-twins KIND [fixed]: a fault that memprof has advice for, or its twin with the advice
 * taken. Both do the same work, and print its result. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noipa))

enum { LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20, INCREMENTS = 100 * 1000 * 1000 };

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}

struct counters {
    _Alignas(LINE_BYTES) atomic_ulong hits;
    atomic_ulong misses;
    _Alignas(LINE_BYTES) atomic_ulong distant;
};
static struct counters counters;

/* Left alone, the scheduler may run both threads in turns on one CPU. */
static void take_own_cpu(void)
{
    static atomic_int taken;
    cpu_set_t cpus;
    int skip = atomic_fetch_add(&taken, 1);
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus) && skip-- != 0)
            CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static APART void *count(void *counter)
{
    take_own_cpu();
    for (int i = 0; i < INCREMENTS; i++)
        atomic_fetch_add((atomic_ulong *)counter, 1);
    return NULL;
}

static uint64_t count_beside_hits(atomic_ulong *other)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, count, other) != 0)
        exit(1);
    count(&counters.hits);
    pthread_join(thread, NULL);
    return counters.hits + counters.misses + counters.distant;
}

static uint64_t false_sharing(bool fixed)
{
    return count_beside_hits(fixed ? &counters.distant : &counters.misses);
}

static uint64_t contended_atomic(bool fixed)
{
    return count_beside_hits(fixed ? &counters.distant : &counters.hits);
}

enum { ORDERS = 1 << 20, SWEEPS = 100 };

struct order {
    uint64_t price;
    char customer[120];
    uint64_t quantity;
    char address[120];
};
struct order_core {
    uint64_t price, quantity;
};

static APART uint64_t total_orders(const struct order *orders)
{
    uint64_t total = 0;
    for (const struct order *order = orders; order < orders + ORDERS; order++)
        total += order->price * order->quantity;
    return total;
}

static APART uint64_t total_cores(const struct order_core *cores)
{
    uint64_t total = 0;
    for (const struct order_core *core = cores; core < cores + ORDERS; core++)
        total += core->price * core->quantity;
    return total;
}

static APART uint64_t sparse_struct(bool fixed)
{
    struct order *orders = calloc(ORDERS, sizeof *orders);
    struct order_core *cores = calloc(ORDERS, sizeof *cores);
    for (uint64_t i = 0; i < ORDERS; i++) {
        if (fixed)
            cores[i] = (struct order_core){i, 3};
        else
            orders[i] = (struct order){.price = i, .quantity = 3};
    }
    uint64_t total = 0;
    for (int i = 0; i < SWEEPS; i++)
        total += fixed ? total_cores(cores) : total_orders(orders);
    return total;
}

enum { TABLE_BYTES = 512 << 20, SLOTS = TABLE_BYTES / sizeof(uint64_t), PROBES = 8 * 1000 * 1000 };

/* Each probe depends on the one before, as in a hash table with collisions. */
static APART uint64_t probe(const uint64_t *table)
{
    uint64_t state = 1;
    for (int i = 0; i < PROBES; i++) {
        uint64_t slot = next_random(&state) % SLOTS;
        state += table[slot];
    }
    return state;
}

static APART uint64_t random_access(bool fixed)
{
    uint64_t *table = aligned_alloc(HUGE_PAGE_BYTES, TABLE_BYTES);
    madvise(table, TABLE_BYTES, fixed ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    memset(table, 1, TABLE_BYTES);
    return probe(table);
}

enum { NODES = 1 << 21, WALKS = 3 };

struct node {
    struct node *next;
    uint64_t values[11];
};

static APART uint64_t walk(const struct node *node)
{
    uint64_t total = 0;
    for (; node; node = node->next)
        total += node->values[0];
    return total;
}

/* The fix takes the nodes from a pool, in the order of the list. */
static APART uint64_t pointer_chasing(bool fixed)
{
    struct node **nodes = calloc(NODES, sizeof(struct node *));
    struct node *pool = fixed ? calloc(NODES, sizeof *pool) : NULL;
    uint64_t state = 1, total = 0;
    for (size_t i = 0; i < NODES; i++) {
        size_t place = fixed ? i : next_random(&state) % (i + 1);
        nodes[i] = nodes[place];
        nodes[place] = fixed ? &pool[i] : malloc(sizeof *pool);
    }
    for (size_t i = 0; i < NODES; i++)
        *nodes[i] = (struct node){i + 1 < NODES ? nodes[i + 1] : NULL, {i}};
    for (int i = 0; i < WALKS; i++)
        total += walk(nodes[0]);
    return total;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*run)(bool fixed);
    } kinds[] = {
        {"false-sharing", false_sharing},     {"contended-atomic", contended_atomic},
        {"sparse-struct", sparse_struct},     {"random-access", random_access},
        {"pointer-chasing", pointer_chasing},
    };
    bool fixed = argc == 3 && strcmp(argv[2], "fixed") == 0;
    for (size_t i = 0; argc == 2 + fixed && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) == 0) {
            uint64_t result = kinds[i].run(fixed);
            printf("%llu\n", (unsigned long long)result);
            return 0;
        }
    }
    fputs("usage: advice-twins KIND [fixed]\n", stderr);
    return 2;
}
