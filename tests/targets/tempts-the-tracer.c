// Leads traces towards what they must leave alone.
// build: -O2 -g -pthread -lm
#include "scenario.h"
#include <fcntl.h>
#include <fenv.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PAGE = 4096, SWEPT_BYTES = 16 * PAGE, BEYOND_BYTES = 64 * PAGE, BUSY_MS = 320 };

#define FOR_A_WHILE                                                                                \
    for (int64_t end = thread_cpu_ns() + BUSY_MS * 1000000LL; thread_cpu_ns() < end;)

// A trace probes far ahead of a stride, and so past the end of this.
static NAMED void sweep(const volatile char *bytes)
{
    FOR_A_WHILE
    {
        for (int pass = 0; pass < 2000; pass++)
            for (size_t at = 0; at < SWEPT_BYTES; at += 1024)
                MUST(bytes[at] == 1);
    }
}

static char *make_swept(void)
{
    char *bytes = map_bytes(SWEPT_BYTES + BEYOND_BYTES);
    madvise(bytes, SWEPT_BYTES + BEYOND_BYTES, MADV_NOHUGEPAGE);
    return memset(bytes, 1, SWEPT_BYTES);
}

static void require_absent(const char *start)
{
    uint64_t entries[BEYOND_BYTES / PAGE];
    int fd = open("/proc/self/pagemap", O_RDONLY);
    MUST(pread(fd, entries, sizeof entries, (off_t)((uintptr_t)start / PAGE * 8)) ==
         sizeof entries);
    for (size_t i = 0; i < BEYOND_BYTES / PAGE; i++)
        MUST(!(entries[i] >> 63));
}

static void fresh_pages(void)
{
    char *bytes = make_swept();
    sweep(bytes);
    require_absent(bytes + SWEPT_BYTES);
}

// The file is cached, but none of it is mapped in.
static void file_pages(void)
{
    char *bytes = make_swept();
    int fd = open("/proc/self/exe", O_RDONLY);
    MUST(mmap(bytes + SWEPT_BYTES, BEYOND_BYTES, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) !=
         MAP_FAILED);
    sweep(bytes);
    require_absent(bytes + SWEPT_BYTES);
}

// Nobody answers, so a touch would hang. Without privilege, only user mode's faults are caught.
static void userfault_pages(void)
{
    char *bytes = make_swept();
    int fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK | (geteuid() ? UFFD_USER_MODE_ONLY : 0));
    struct uffdio_register range = {.range = {(uintptr_t)bytes + SWEPT_BYTES, BEYOND_BYTES},
                                    .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(fd, UFFDIO_REGISTER, &range))
        puts("no userfaultfd");
    sweep(bytes);
    MUST(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 0);
}

// The flag has been read but never written, so its page is the kernel's page of zeros.
static void unset_flag(void)
{
    const volatile char *flag = map_bytes(PAGE), *bytes = make_swept();
    FOR_A_WHILE
    {
        for (size_t at = 0; at < 1000000; at++)
            MUST(!*flag && bytes[at % SWEPT_BYTES] == 1);
    }
}

static void *come_and_go(void *start)
{
    for (;;) {
        memset(mmap(start, BEYOND_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
               2, BEYOND_BYTES);
        mprotect(start, BEYOND_BYTES, PROT_NONE);
    }
    return NULL;
}

static void vanishing_pages(void)
{
    char *bytes = make_swept();
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, come_and_go, bytes + SWEPT_BYTES) == 0);
    sweep(bytes);
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static NAMED void trap_soon(int kind, const volatile char *guarded)
{
    static volatile int zero, one = 1, least = INT32_MIN, minus_one = -1;
    static volatile double nothing;
    for (volatile int i = 0; i < 300; i++) {
    }
    switch (kind) {
    case 0:
        one = one / zero;
        break;
    case 1:
        one = least / minus_one;
        break;
    case 2:
        nothing = one / nothing;
        break;
    case 3:
        one = (unsigned char)*guarded;
        break;
    default:
        __builtin_trap();
    }
}

// Most traces run into an instruction that is about to trap.
static void traps(void)
{
    static const int expected[] = {SIGFPE, SIGFPE, SIGFPE, SIGSEGV, SIGILL};
    char *guarded = memset(map_bytes(PAGE), 1, PAGE);
    mprotect(guarded, PAGE, PROT_NONE);
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        handle(expected[i], recover);
    static int kind;
    for (int round = 0; round < 100000; round++, kind = round % 5) {
        int number = sigsetjmp(recovery, 1);
        if (!number) {
            feclearexcept(FE_ALL_EXCEPT);
            feenableexcept(FE_DIVBYZERO);
            trap_soon(kind, guarded);
        }
        MUST(number == expected[kind]);
    }
}

static volatile sig_atomic_t received;

static void count(int number)
{
    received += number == SIGURG;
}

static void own_handler(void)
{
    handle(SIGURG, count);
    sweep(make_swept());
    MUST(received == 0 && raise(SIGURG) == 0 && received == 1);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *unblock_without_libc(void *unused)
{
    const uint64_t none = 0;
    MUST(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none) == 0);
    MUST(raise(SIGURG) == 0 && received == 1);
    return unused;
}

// As Go's runtime does when a program with threads loads it as a library.
static void handler_among_threads(void)
{
    pthread_t thread;
    sigset_t all;
    MUST(pthread_create(&thread, NULL, idle, NULL) == 0);
    handle(SIGURG, count);
    sigfillset(&all);
    MUST(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    MUST(pthread_create(&thread, NULL, unblock_without_libc, NULL) == 0);
    MUST(pthread_join(thread, NULL) == 0);
    sweep(make_swept());
}

struct kernel_action {
    void (*handler)(int);
    unsigned long flags;
    void *restorer;
    uint64_t mask;
};

// With libc's way back from a handler.
static struct kernel_action counting_action(void)
{
    struct kernel_action action;
    handle(SIGUSR1, count);
    MUST(syscall(SYS_rt_sigaction, SIGUSR1, NULL, &action, sizeof action.mask) == 0);
    return action;
}

static void handler_by_syscall(void)
{
    struct kernel_action action = counting_action();
    MUST(syscall(SYS_rt_sigaction, SIGURG, &action, NULL, sizeof action.mask) == 0);
    sweep(make_swept());
    MUST(received == 0);
}

// No hook sees this, so the one signal that was already ordered does arrive.
static void handler_without_libc(void)
{
    struct kernel_action action = counting_action();
    long result = SYS_rt_sigaction;
    register long mask_bytes __asm__("r10") = sizeof action.mask;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SIGURG), "S"(&action), "d"(0), "r"(mask_bytes)
                     : "rcx", "r11", "memory");
    sweep(make_swept());
    MUST(result == 0 && received <= 1);
}

static void no_new_code(void)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        puts("no MDWE");
    sweep(make_swept());
}

static void untouched(void)
{
    char status[4096] = {0};
    sweep(make_swept());
    MUST(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
    MUST(strstr(status, "SigCgt:\t0000000000000000"));
}

SCENARIOS({"fresh-pages", fresh_pages}, {"file-pages", file_pages},
          {"userfault-pages", userfault_pages}, {"vanishing-pages", vanishing_pages},
          {"traps", traps}, {"own-handler", own_handler},
          {"handler-among-threads", handler_among_threads},
          {"handler-by-syscall", handler_by_syscall},
          {"handler-without-libc", handler_without_libc}, {"no-new-code", no_new_code},
          {"unset-flag", unset_flag}, {"untouched", untouched})
