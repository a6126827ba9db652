// Runs different generated code at one address. Each version calls a function of its own, so a
// stack shows which one was running. Tells the path of its perf map on standard error.

// build: -O1 -g -fno-builtin -fno-omit-frame-pointer
#include "scenario.h"
#include <sys/inotify.h>

enum { PAGE = 4096 };

// push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
static const unsigned char calls_back[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

static char map_path[64];
static FILE *map;
static void *code;

static void open_map(void)
{
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    MUST((map = fopen(map_path, "a")) != NULL);
    fprintf(stderr, "%s", map_path);
}

static void generate(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (code ? MAP_FIXED : 0);
    code = mmap(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    MUST(code != MAP_FAILED);
    memcpy(code, calls_back, sizeof calls_back);
}

static void name_code(const char *name)
{
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof calls_back, name);
    MUST(fflush(map) == 0);
}

static NAMED void run(void (*work)(void))
{
    ((void (*)(void (*)(void)))code)(work);
    __asm__ volatile("");
}

// However late the profiler is, some of the work comes after it has read the latest line.
static NAMED void run_until_read(void (*work)(void))
{
    int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    struct inotify_event event;
    MUST(inotify_add_watch(watcher, map_path, IN_ACCESS) >= 0);
    for (int reads = 0; reads<2; reads += read(watcher, &event, sizeof event)> 0)
        run(work);
    close(watcher);
}

static int work_us = 100000;

static NAMED void first_work(void)
{
    spin(work_us);
    __asm__ volatile("");
}

static NAMED void second_work(void)
{
    spin(work_us);
    __asm__ volatile("");
}

static void begin(void)
{
    open_map();
    generate();
    name_code("first version");
    run_until_read(first_work);
}

static void take_turns(void)
{
    open_map();
    generate();
    for (int turn = 0; turn < 22; turn++) {
        work_us = turn < 20 ? 15000 : 100000;
        name_code(turn % 2 ? "second version" : "first version");
        (turn < 20 ? run : run_until_read)(turn % 2 ? second_work : first_work);
    }
}

static void leave_unnamed(void)
{
    begin();
    MUST(munmap(code, PAGE) == 0);
    generate();
    run(second_work);
}

static void map_and_name_again(void)
{
    begin();
    MUST(munmap(code, PAGE) == 0);
    generate();
    name_code("second version");
    run_until_read(second_work);
}

// The new file is longer than the old one ever was.
static void rewrite_map(void)
{
    begin();
    MUST(ftruncate(fileno(map), 0) == 0);
    name_code("second version, with a long name");
    run_until_read(second_work);
}

static void replace_map(void)
{
    begin();
    MUST(unlink(map_path) == 0 && (map = fopen(map_path, "a")) != NULL);
    name_code("second version");
    run_until_read(second_work);
}

static void exec_again(void)
{
    char address[32];
    begin();
    snprintf(address, sizeof address, "%lx", (unsigned long)code);
    execl("/proc/self/exe", "renames-its-code", "after-exec", address, NULL);
    MUST(0);
}

// The old address may be taken by now, which leaves nothing to confuse.
static void after_exec(void)
{
    void *wanted = (void *)strtoul(extra_arguments[0], NULL, 16);
    code = mmap(wanted, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(code != MAP_FAILED);
    memcpy(code, calls_back, sizeof calls_back);
    MUST(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    run(second_work);
}

static size_t block_bytes;

static NAMED void make_blocks(void)
{
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(block_bytes);
        free(block);
        spin(1000);
    }
}

// Both versions allocate through the very same return addresses.
static void allocate_in_each(void)
{
    open_map();
    generate();
    for (volatile int turn = 0; turn < 2; turn++) {
        block_bytes = turn ? 2000 : 1000;
        name_code(turn ? "second version" : "first version");
        run_until_read(make_blocks);
    }
}

SCENARIOS({"turns", take_turns}, {"unnamed", leave_unnamed}, {"mapped-again", map_and_name_again},
          {"rewritten", rewrite_map}, {"replaced", replace_map}, {"exec", exec_again},
          {"after-exec", after_exec}, {"allocations", allocate_in_each})
