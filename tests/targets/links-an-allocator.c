// build: -O2 -g
/* Uses a list and a table from malloc, and a mapping of its own. Tests link allocators into it. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { TABLE_WORDS = 1 << 21, NODES = 200000, STEPS = 100000 };

struct node {
    struct node *next;
    long values[7];
};

static struct node *list;
static volatile unsigned long sink;

__attribute__((noinline)) static void make_list(void)
{
    for (int i = 0; i < NODES; i++) {
        struct node *node = malloc(sizeof *node);
        node->next = list;
        list = node;
    }
}

__attribute__((noinline)) static unsigned long *make_table(void)
{
    return memset(malloc(TABLE_WORDS * sizeof(long)), 1, TABLE_WORDS * sizeof(long));
}

__attribute__((noinline)) static unsigned long *map_table(void)
{
    void *table = mmap(NULL, TABLE_WORDS * sizeof(long), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(table, 1, TABLE_WORDS * sizeof(long));
}

__attribute__((noinline)) static void walk_list(void)
{
    for (const struct node *node = list; node; node = node->next)
        sink = 0;
}

__attribute__((noinline)) static void probe(const unsigned long *table)
{
    unsigned long x = 1;
    for (int i = 0; i < STEPS; i++)
        x = x * 6364136223846793005UL + table[(x >> 32) % TABLE_WORDS];
    sink = x;
}

int main(void)
{
    make_list();
    unsigned long *allocated = make_table(), *mapped = map_table();
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
        walk_list();
        probe(allocated);
        probe(mapped);
    }
    free(allocated);
    return 0;
}
