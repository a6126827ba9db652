// Stops itself with SIGTRAP under a known call stack, which its argument chooses. With "library"
// it then runs a mix of ordinary code, for a test to step through.
// build: -O2 -g -pthread -Wl,-z,lazy
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define NAMED __attribute__((noinline, used))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

NAMED static void inner(void)
{
    raise(SIGTRAP);
    STAY();
}

// The array of variable length makes the frame's rule depend on a callee-saved register.
NAMED static void outer(int size)
{
    volatile char room[size];
    room[0] = 0;
    inner();
    room[0]++;
}

NAMED static void handler(int number)
{
    outer(number);
    STAY();
}

NAMED static void *thread_main(void *unused)
{
    outer(8);
    return unused;
}

NAMED static void prefetches(const void *line)
{
    __asm__ volatile("at_prefetch:" ::: "memory");
    __builtin_prefetch(line);
}

NAMED static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

NAMED static void use_library(void)
{
    enum { WORDS = 24 };
    char *words[WORDS], text[64];
    struct timespec now;
    for (int i = 0; i < WORDS; i++) {
        snprintf(text, sizeof text, "%x %-6s %g", i * 2654435761U, "word", i / 7.0);
        words[i] = strdup(text);
    }
    qsort(words, WORDS, sizeof *words, compare);
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < WORDS; i++)
        free(words[i]);
}

NAMED static void run_generated(const char *code, size_t size)
{
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, size);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(inner);
    STAY();
}

int main(int argc, char **argv)
{
    // push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rdi; leave; ret
    static const char framed[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
    // push %rbp; mov $1,%ebp; nop; nop; call *%rdi; pop %rbp; ret
    static const char frameless[] = "\x55\xbd\x01\0\0\0\x90\x90\xff\xd7\x5d\xc3";
    const char *scene = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(scene, "signal") == 0) {
        signal(SIGUSR1, handler);
        raise(SIGUSR1);
    } else if (strcmp(scene, "thread") == 0) {
        pthread_create(&thread, NULL, thread_main, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(scene, "framed") == 0) {
        run_generated(framed, sizeof framed);
    } else if (strcmp(scene, "frameless") == 0) {
        run_generated(frameless, sizeof frameless);
    } else if (strcmp(scene, "library") == 0) {
        raise(SIGTRAP);
        use_library();
    } else {
        outer(argc);
    }
    STAY();
    return 0;
}
