/* patterns.c: the ways in which threads on two NUMA nodes can use one table, and the fix for each.
 * On a machine with one node it runs the same threads, unpinned.
 *
 * An emulator takes interrupts only between blocks of instructions, or within a string instruction.
 * So the table is accessed with string instructions, on which timer samples can land. */
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* With few samples, a smaller table lets more of them meet on a page. */
#ifndef TABLE_MIB
#define TABLE_MIB 16
#endif

enum {
    TABLE_BYTES = TABLE_MIB << 20,
    PAGE_BYTES = 4096,
    HALF_BYTES = TABLE_BYTES / 2,
    TURNS = 2,
    MOST_CPUS = 1024,
};

/* Each thread does at least this much. An emulator on a busy host needs the count, since its CPU
 * time passes also while it is not running. */
static const double work_seconds = 0.8, work_batches = 150;

struct job {
    int node;
    char *start; /* NULL for a table of the thread's own */
    size_t bytes;
    bool fills, writes, waits_for_turn;
};

static pthread_barrier_t change_of_turn;

static void move_to_node(int node)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        char path[64];
        snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%d", node, cpu);
        if (access(path, F_OK) == 0)
            CPU_SET(cpu, &cpus);
        else if (CPU_COUNT(&cpus))
            break;
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void place_pages(char *table, int policy, unsigned long nodes)
{
    syscall(SYS_mbind, table, (size_t)TABLE_BYTES, policy, &nodes, 8 * sizeof nodes, MPOL_MF_MOVE);
}

__attribute__((noinline)) static char *make_table(void)
{
    char *table = aligned_alloc(PAGE_BYTES, TABLE_BYTES);
    if (!table)
        abort();
    madvise(table, TABLE_BYTES, MADV_NOHUGEPAGE);
    return table;
}

__attribute__((noinline)) static void read_page(const char *page)
{
#ifdef __x86_64__
    size_t words = PAGE_BYTES / 8;
    __asm__ volatile("rep lodsq" : "+S"(page), "+c"(words) : : "rax", "memory");
#else
    for (size_t i = 0; i < PAGE_BYTES; i += 8)
        (void)((const volatile char *)page)[i];
#endif
}

__attribute__((noinline)) static void write_page(char *page)
{
    page[0] = 1;
#ifdef __x86_64__
    size_t words = PAGE_BYTES / 8;
    __asm__ volatile("rep stosq" : "+D"(page), "+c"(words) : "a"(1L) : "memory");
#else
    memset(page, 1, PAGE_BYTES);
#endif
}

static char *fill(char *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
        ((volatile char *)start)[offset] = 1;
    return start;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void use(const struct job *job, double part)
{
    static __thread unsigned seed;
    seed += (unsigned)gettid();
    double end = thread_seconds() + part * work_seconds;
    for (int batch = 0; batch < part * work_batches || thread_seconds() < end; batch++) {
        for (int i = 0; i < 1000; i++) {
            char *page = job->start + rand_r(&seed) % (job->bytes / PAGE_BYTES) * PAGE_BYTES;
            if (job->writes)
                write_page(page);
            else
                read_page(page);
        }
    }
}

static void *work(void *argument)
{
    struct job *job = argument;
    move_to_node(job->node);
    if (!job->start)
        job->start = make_table();
    if (job->fills)
        fill(job->start, job->bytes);
    use(job, 1);
    return NULL;
}

static void *work_in_turns(void *argument)
{
    const struct job *job = argument;
    move_to_node(job->node);
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        if (turn % 2 == job->waits_for_turn)
            use(job, 1.0 / TURNS);
        pthread_barrier_wait(&change_of_turn);
    }
    return NULL;
}

static void run_pair(void *(*function)(void *), struct job first, struct job second)
{
    pthread_t threads[2];
    pthread_barrier_init(&change_of_turn, NULL, 2);
    pthread_create(&threads[0], NULL, function, &first);
    pthread_create(&threads[1], NULL, function, &second);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

/* Each worker has a half. The fix: it touches its half first. */
static void remote(bool fixed)
{
    char *table = fixed ? make_table() : fill(make_table(), TABLE_BYTES);
    run_pair(work, (struct job){.node = 0, table, HALF_BYTES, .fills = fixed},
             (struct job){.node = 1, table + HALF_BYTES, HALF_BYTES, .fills = fixed});
}

/* The fix: both threads run on the table's node. */
static void turns(bool fixed)
{
    char *table = fill(make_table(), TABLE_BYTES);
    run_pair(work_in_turns, (struct job){.node = 0, table, TABLE_BYTES, .writes = true},
             (struct job){.node = !fixed, table, TABLE_BYTES, .waits_for_turn = true});
}

/* The fix: a copy for each node. */
static void readers(bool fixed)
{
    char *table = fixed ? NULL : fill(make_table(), TABLE_BYTES);
    run_pair(work, (struct job){.node = 0, table, TABLE_BYTES, .fills = fixed},
             (struct job){.node = 1, table, TABLE_BYTES, .fills = fixed});
}

/* The fix: the pages are interleaved. */
static void writers(bool fixed)
{
    char *table = make_table();
    if (fixed)
        place_pages(table, MPOL_INTERLEAVE, 1 << 0 | 1 << 1);
    fill(table, TABLE_BYTES);
    run_pair(work, (struct job){.node = 0, table, TABLE_BYTES, .writes = true},
             (struct job){.node = 1, table, TABLE_BYTES, .writes = true});
}

/* One thread changes node. The fix: it takes the pages along. */
static void wanderer(bool fixed)
{
    struct job job = {.start = fill(make_table(), TABLE_BYTES), .bytes = TABLE_BYTES};
    use(&job, 1);
    move_to_node(1);
    if (fixed)
        place_pages(job.start, MPOL_BIND, 1 << 1);
    use(&job, 1);
}

/* For `memprof try`: as remote, but only the first run works, and each tells where its pages lie.
 */
static void placement(bool fixed)
{
    enum { PAGES = TABLE_BYTES / PAGE_BYTES };
    char *table = fill(make_table(), TABLE_BYTES);
    if (mkdir("/tmp/has-worked", 0700) == 0)
        run_pair(work, (struct job){.node = 0, table, HALF_BYTES, .fills = fixed},
                 (struct job){.node = 1, table + HALF_BYTES, HALF_BYTES, .fills = fixed});
    static void *pages[PAGES];
    static int nodes[PAGES];
    for (size_t i = 0; i < PAGES; i++)
        pages[i] = table + i * PAGE_BYTES;
    syscall(SYS_move_pages, 0, (size_t)PAGES, pages, NULL, nodes, 0);
    int remote_pages = 0, repeats = 0;
    for (int i = 0; i < PAGES; i++) {
        remote_pages += nodes[i] != (i >= PAGES / 2);
        repeats += i > 0 && nodes[i] == nodes[i - 1];
    }
    printf("remote: %d\non the node of the page before: %d\n", 1 + remote_pages, 1 + repeats);
    usleep(200000); /* for a look from outside */
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(bool fixed);
    } patterns[] = {{"remote", remote},   {"turns", turns},       {"readers", readers},
                    {"writers", writers}, {"wanderer", wanderer}, {"placement", placement}};
    for (size_t i = 0; argc > 1 && i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) != 0)
            continue;
        move_to_node(0);
        patterns[i].run(argc > 2 && strcmp(argv[2], "fixed") == 0);
        return 0;
    }
    fputs("usage: numa-patterns remote|turns|readers|writers|wanderer|placement [fixed]\n", stderr);
    return 2;
}
