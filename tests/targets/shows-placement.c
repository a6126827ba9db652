// Prints a figure for where its blocks lie, which a change lowers without any noise.

// build: -O2 -g -Wl,--enable-new-dtags,-rpath,'$ORIGIN'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noipa))
enum { LINE = 64, PAGE = 4096, NODES = 4096, ARRAYS = 16, TABLE_BYTES = 16 << 20 };

char global_table[TABLE_BYTES];
static void *volatile sink;

NAMED void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

NAMED void *make_node(void)
{
    return memset(xmalloc(24), 1, 24);
}
NAMED void *make_other_node(void)
{
    return memset(xmalloc(24), 2, 24);
}
NAMED void *make_node_by_jump(void)
{
    return malloc(24);
}
NAMED void *make_array(void)
{
    return memset(xmalloc(256 << 10), 1, PAGE);
}
NAMED void *make_aligned_array(void)
{
    return memset(aligned_alloc(PAGE, 64 << 10), 1, PAGE);
}
NAMED char *make_table(void)
{
    return calloc(1, TABLE_BYTES);
}
NAMED char *make_piece(void)
{
    return malloc(TABLE_BYTES / 256);
}
NAMED char *grow_table(char *table, size_t bytes)
{
    return realloc(table, bytes);
}
NAMED char *map_table(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// How often a block lies in another page or line than the one before.
static int count_moves(void *(*make)(void), size_t between, uintptr_t unit)
{
    int moves = 0;
    uintptr_t last = 0;
    for (int i = 0; i < NODES; i++) {
        uintptr_t place = (uintptr_t)make() / unit;
        moves += place != last;
        last = place;
        sink = between ? malloc(between) : NULL;
    }
    return moves;
}

static int count_pages_by_jump(void)
{
    int pages = 0;
    for (uintptr_t i = 0, last = 0; i < NODES; i++) {
        uintptr_t page = (uintptr_t)make_node_by_jump() / PAGE;
        pages += page != last;
        last = page;
        sink = malloc(1000);
    }
    return pages;
}

static void *(*make_in_plugin)(size_t);
static void *make_plugin_node(void)
{
    return make_in_plugin(24);
}

// The second load is at another address.
static int count_pages_after_reload(void)
{
    int pages = 0;
    for (int load = 0; load < 2; load++) {
        void *plugin = dlopen("plugin-first", RTLD_NOW);
        make_in_plugin = dlsym(plugin, "make");
        pages = count_moves(make_plugin_node, 1000, PAGE);
        dlclose(plugin);
        sink = mmap((void *)((uintptr_t)make_in_plugin / PAGE * PAGE), PAGE, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return pages;
}

static int most_at_one_offset(void *(*make)(void))
{
    int counts[PAGE / LINE] = {0}, most = 0;
    for (int i = 0; i < ARRAYS; i++) {
        int count = ++counts[(uintptr_t)make() % PAGE / LINE];
        most = count > most ? count : most;
    }
    return most;
}

// Waits too, so that a look from outside finds the pages even on a busy machine.
static int small_mib(void)
{
    char line[256];
    long huge_kib = 0;
    FILE *totals = fopen("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, totals)) {
        if (strncmp(line, "AnonHugePages:", strlen("AnonHugePages:")) == 0)
            huge_kib = strtol(line + strlen("AnonHugePages:"), NULL, 10);
    }
    fclose(totals);
    usleep(150000);
    return (int)(32 - huge_kib / 1024);
}

static void fill(char *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += LINE)
        ((volatile char *)start)[i] = 1;
}

static int fill_table(const char *kind)
{
    if (strcmp(kind, "refused") == 0)
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (strcmp(kind, "pieces") == 0) {
        for (int i = 0; i < 256; i++)
            fill(make_piece(), TABLE_BYTES / 256);
    } else if (strcmp(kind, "arenas") == 0) {
        for (int i = 0; i < 16; i++)
            fill(map_table(TABLE_BYTES / 16), TABLE_BYTES / 16);
    } else if (strcmp(kind, "grown") == 0) {
        char *table = NULL;
        for (size_t bytes = PAGE; bytes <= TABLE_BYTES; bytes += PAGE) {
            table = grow_table(table, bytes);
            fill(table + bytes - PAGE, PAGE);
        }
    } else if (strcmp(kind, "global") == 0) {
        for (int pass = 0; pass < 40; pass++)
            fill(global_table, TABLE_BYTES);
    } else {
        fill(strcmp(kind, "mapped") == 0 ? map_table(TABLE_BYTES) : make_table(), TABLE_BYTES);
    }
    return small_mib();
}

// For timing by the clock.
static int probe_table(void)
{
    const char *table = memset(make_table(), 1, TABLE_BYTES);
    uint64_t state = 1;
    for (int i = 0; i < 1000000; i++)
        state = state * 6364136223846793005U + (uint64_t)table[(state >> 32) % TABLE_BYTES];
    return (int)(state >> 48);
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    int figure;
    if (strcmp(kind, "nodes") == 0) {
        figure = count_moves(make_node, 1000, PAGE);
        printf("other nodes: %s\n",
               count_moves(make_other_node, 1000, PAGE) > NODES / 8 ? "apart" : "together");
    } else if (strcmp(kind, "jump") == 0) {
        figure = count_pages_by_jump();
    } else if (strcmp(kind, "counters") == 0) {
        figure = 1 + NODES - count_moves(make_node, 0, LINE);
    } else if (strcmp(kind, "arrays") == 0) {
        figure = most_at_one_offset(make_array);
    } else if (strcmp(kind, "aligned") == 0) {
        figure = most_at_one_offset(make_aligned_array);
    } else if (strcmp(kind, "probes") == 0) {
        figure = probe_table();
    } else if (strcmp(kind, "plugin") == 0) {
        figure = count_pages_after_reload();
    } else if (strcmp(kind, "both") == 0) {
        figure = count_moves(make_node, 1000, PAGE) * most_at_one_offset(make_array);
    } else {
        figure = fill_table(kind);
    }
    printf("figure: %d\n", figure);
}
