// Two workers use memory in the way that the argument names. They go on until they have run side by
// side for long enough, however busy the machine is, and exit with 77 if that never happens.

// build: -O2 -g -pthread
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noipa))
#define UNOPTIMISED __attribute__((optimize("O0")))
enum {
    BATCH = 20000,
    STRETCH_US = 4000,
    ENOUGH_US = 250000,
    PATIENCE_US = 6000000,
    TURN_US = 8000
};

struct pair {
    volatile long left, right;
};

static struct {
    struct {
        _Alignas(128) volatile long batches;
    } workers[2];
    _Alignas(128) volatile long overlap_us;
} * progress;

static _Alignas(128) struct pair global_pair[8]; // the rest keeps other variables off its line
static struct pair *pairs[2] = {global_pair, global_pair};
static void (*work[2])(struct pair *);
static long enough_us = ENOUGH_US;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

NAMED static void bump_left(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        pair->left++;
}

NAMED static void bump_right(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        pair->right++;
}

NAMED static void read_left(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        (void)pair->left;
}

NAMED static void raise_left(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++) {
        if (pair->left < 0)
            pair->left = 0;
    }
}

// The call keeps `pair` above the stack pointer, where a sample's stack copy has it.
UNOPTIMISED static void slowly_bump_left(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        pair->left++;
    now_us();
}

UNOPTIMISED static void slowly_bump_right(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        pair->right++;
    now_us();
}

// A leaf keeps `pair` below the stack pointer, and the load overwrites its copy in a register.
UNOPTIMISED static void read_right_in_leaf(struct pair *pair)
{
    for (int i = 0; i < BATCH; i++)
        __asm__ volatile("mov %0, %%rax; mov 8(%%rax), %%rax" : : "m"(pair) : "rax");
}

static void read_far_in_leaf(struct pair *pair)
{
    static _Alignas(128) struct pair far[8];
    (void)pair;
    read_right_in_leaf(far);
}

static void take_turn(struct pair *pair, int turn, void (*use)(struct pair *))
{
    _Alignas(128) struct pair own = {0};
    use(now_us() / TURN_US % 2 == turn ? pair : &own);
}

static void take_even_turns(struct pair *pair)
{
    take_turn(pair, 0, bump_left);
}

static void take_odd_turns(struct pair *pair)
{
    take_turn(pair, 1, bump_right);
}

static void take_odd_turns_in_leaf(struct pair *pair)
{
    take_turn(pair, 1, read_right_in_leaf);
}

static void take_own_cpu(int self)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0, rank = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus) && rank++ % 2 != self)
            CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *run_worker(void *argument)
{
    intptr_t self = (intptr_t)argument;
    take_own_cpu((int)self);
    long began = now_us(), stretch_began = began, peer_moved = began, seen = 0;
    for (long now = began; progress->overlap_us < enough_us && now - began < PATIENCE_US;) {
        work[self](pairs[self]);
        progress->workers[self].batches++;
        now = now_us();
        if (now - peer_moved > 1000)
            stretch_began = now;
        if (progress->workers[!self].batches != seen)
            peer_moved = now;
        seen = progress->workers[!self].batches;
        if (self == 0 && now - stretch_began >= STRETCH_US) {
            progress->overlap_us += now - stretch_began;
            stretch_began = now;
        }
    }
    return NULL;
}

NAMED static void *map(int flags, int fd)
{
    return memset(mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, fd, 0), 0, 4096);
}

NAMED static struct pair *make_pair(void)
{
    return memset(malloc(sizeof(struct pair)), 0, sizeof(struct pair));
}

static void find_neighbours(void)
{
    pairs[1] = make_pair();
    do {
        pairs[0] = pairs[1];
        pairs[1] = make_pair();
    } while ((uintptr_t)pairs[0] / 64 != (uintptr_t)pairs[1] / 64);
}

static void run_processes(const char *mode)
{
    int fd = strcmp(mode, "file") == 0 ? memfd_create("pairs", 0) : -1;
    if (fd >= 0 && ftruncate(fd, 4096) != 0)
        exit(1);
    int flags = strcmp(mode, "private") == 0 ? MAP_PRIVATE : MAP_SHARED;
    pairs[0] = pairs[1] = map(fd < 0 ? flags | MAP_ANONYMOUS : flags, fd);
    if (fork() == 0) {
        if (fd >= 0)
            pairs[1] = map(flags, fd); // at another address
        run_worker((void *)1);
        exit(0);
    }
    run_worker(0);
    wait(NULL);
}

static const struct {
    const char *name;
    void (*work[2])(struct pair *);
    bool forks;
} modes[] = {
    {"stores", {bump_left, bump_right}, false},
    {"unoptimised", {slowly_bump_left, slowly_bump_right}, false},
    {"reader", {bump_left, read_left}, false},
    {"leaf", {bump_left, read_right_in_leaf}, false},
    {"leaf-padded", {bump_left, read_far_in_leaf}, false},
    {"leaf-turns", {take_even_turns, take_odd_turns_in_leaf}, false},
    {"readers", {read_left, read_left}, false},
    {"rare-writers", {raise_left, raise_left}, false},
    {"turns", {take_even_turns, take_odd_turns}, false},
    {"neighbours", {bump_left, bump_left}, false},
    {"inherited", {bump_left, bump_right}, true},
    {"file", {bump_left, bump_right}, true},
    {"private", {bump_left, bump_right}, true},
};

int main(int argc, char **argv)
{
    size_t mode = 0;
    while (argc < 2 || strcmp(modes[mode].name, argv[1]) != 0) {
        if (++mode == sizeof modes / sizeof *modes)
            return 2;
    }
    memcpy(work, modes[mode].work, sizeof work);
    if (strncmp(argv[1], "leaf", 4) == 0)
        enough_us *= 4; // estimates count only once they have settled
    progress = map(MAP_SHARED | MAP_ANONYMOUS, -1);
    if (strcmp(argv[1], "neighbours") == 0)
        find_neighbours();
    if (modes[mode].forks) {
        run_processes(argv[1]);
    } else {
        pthread_t thread;
        pthread_create(&thread, NULL, run_worker, (void *)1);
        run_worker(0);
        pthread_join(thread, NULL);
    }
    return progress->overlap_us < enough_us ? 77 : 0;
}
