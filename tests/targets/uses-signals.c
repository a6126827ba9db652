// Uses signals, timers and waits as if no profiler were sending signals of its own.

// build: -O1 -g -pthread
#include "scenario.h"
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // sigset and sigignore

// Long enough for a tick or more.
enum { TICKS_US = 30000 };

static volatile int received[NSIG];

static void count(int number)
{
    received[number]++;
}

static int is_blocked(int number)
{
    sigset_t mask;
    MUST(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, number);
}

static void change_mask(int how, sigset_t set)
{
    MUST(pthread_sigmask(how, &set, NULL) == 0);
}

static void check_value(int number, siginfo_t *info, void *context)
{
    MUST(context && info->si_value.sival_int == 42 && is_blocked(SIGUSR1) && is_blocked(number));
    count(number);
}

static void own_handlers(void)
{
    struct sigaction old, once = {.sa_sigaction = check_value,
                                  .sa_mask = only(SIGUSR1),
                                  .sa_flags = SA_SIGINFO | SA_RESETHAND};
    MUST(sigaction(SIGURG, &once, &old) == 0 && old.sa_handler == SIG_DFL);
    spin(TICKS_US);
    MUST(sigqueue(getpid(), SIGURG, (union sigval){42}) == 0 && received[SIGURG] == 1);
    MUST(signal(SIGURG, count) == SIG_DFL);
    spin(TICKS_US);
    MUST(raise(SIGURG) == 0 && received[SIGURG] == 2);
    MUST(sigignore(SIGURG) == 0 && sigset(SIGURG, count) == SIG_IGN);
    leave_evidence();
    MUST(raise(SIGURG) == 0 && received[SIGURG] == 3);
}

static void own_timers(void)
{
    const struct itimerval often = {{0, 5000}, {0, 5000}};
    const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF, SIGURG};
    for (size_t i = 0; i < 4; i++)
        handle(signals[i], count);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        MUST(setitimer(which, &often, NULL) == 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    MUST(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 10000000}, NULL) == 0);
    leave_evidence();
    MUST(received[SIGALRM] > 3 && received[SIGVTALRM] > 3 && received[SIGPROF] > 3);
    MUST(received[SIGURG] == 1);
}

static void save_and_restore_mask(int number)
{
    sigset_t all = all_signals(), saved;
    MUST(sigprocmask(SIG_BLOCK, &all, &saved) == 0 && sigprocmask(SIG_SETMASK, &saved, NULL) == 0);
    count(number);
}

static void *check_inherited_mask(void *unused)
{
    MUST(is_blocked(SIGURG));
    return unused;
}

static void own_masks(void)
{
    struct sigaction action = {.sa_handler = save_and_restore_mask, .sa_mask = all_signals()};
    MUST(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0 && !is_blocked(SIGURG));

    handle(SIGURG, count);
    change_mask(SIG_BLOCK, only(SIGURG));
    pid_t child = vfork();
    if (child == 0) {
        change_mask(SIG_UNBLOCK, only(SIGURG));
        _exit(0);
    }
    await_success(child);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, check_inherited_mask, NULL) == 0);
    MUST(pthread_join(thread, NULL) == 0 && is_blocked(SIGURG));

    sigset_t pending;
    spin(TICKS_US);
    MUST(sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
    MUST(raise(SIGURG) == 0 && received[SIGURG] == 0);
    MUST(sigpending(&pending) == 0 && sigismember(&pending, SIGURG));
    change_mask(SIG_UNBLOCK, only(SIGURG));
    MUST(received[SIGURG] == 1);
    leave_evidence();
}

static sigjmp_buf place;
static ucontext_t context, left_behind;
static volatile int came_back;

static void go_back(int way)
{
    came_back = 1;
    if (way == 0)
        siglongjmp(place, 1);
    if (way == 1)
        setcontext(&context);
    swapcontext(&left_behind, &context);
}

// Saves one mask, sets its opposite, raises the signal while it is blocked, and goes back.
static NAMED void restore_mask(int way, int blocked)
{
    change_mask(blocked ? SIG_BLOCK : SIG_UNBLOCK, only(SIGURG));
    received[SIGURG] = came_back = 0;
    if (way == 0)
        sigsetjmp(place, 1);
    else
        getcontext(&context);
    if (!came_back) {
        change_mask(blocked ? SIG_UNBLOCK : SIG_BLOCK, only(SIGURG));
        MUST(blocked || (raise(SIGURG) == 0 && received[SIGURG] == 0));
        go_back(way);
    }
    MUST(is_blocked(SIGURG) == blocked);
    MUST(!blocked || (raise(SIGURG) == 0 && received[SIGURG] == 0));
    if (blocked)
        change_mask(SIG_UNBLOCK, only(SIGURG));
    MUST(received[SIGURG] == 1);
}

static void restored_masks(void)
{
    handle(SIGURG, count);
    for (int way = 0; way < 3; way++) {
        restore_mask(way, 1);
        restore_mask(way, 0);
    }
    leave_evidence();
}

static void print_mask(void)
{
    printf("SIGURG blocked: %d\n", is_blocked(SIGURG));
}

static void mask_across_exec(void)
{
    char *arguments[] = {"uses-signals", "print-mask", NULL};
    pid_t child;
    change_mask(SIG_BLOCK, only(SIGURG));
    MUST(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    await_success(child);
    MUST(execv("/nowhere", arguments) != 0);
    leave_evidence();
    execv("/proc/self/exe", arguments);
}

static void synchronous_waits(void)
{
    sigset_t all = all_signals();
    change_mask(SIG_BLOCK, all);
    int queue = signalfd(-1, &all, SFD_NONBLOCK), number = 0;
    struct signalfd_siginfo info;
    leave_evidence();
    MUST(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
    MUST(read(queue, &info, sizeof info) == -1 && errno == EAGAIN);
    for (int i = 0; i < 4; i++) {
        int sent = i % 2 ? SIGPROF : SIGURG;
        MUST(kill(getpid(), sent) == 0 && sigwait(&all, &number) == 0 && number == sent);
        spin(TICKS_US / 3);
        MUST(kill(getpid(), sent) == 0 && read(queue, &info, sizeof info) == sizeof info);
        MUST((int)info.ssi_signo == sent && (pid_t)info.ssi_pid == getpid());
    }
}

static void wait_in_each_way(void)
{
    const struct timespec moment = {0, 100000};
    int epoll = epoll_create1(0);
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    for (int round = 0; round < 8; round++) {
        spin(5000);
        MUST(ppoll(NULL, 0, &moment, &none) == 0);
        spin(5000);
        MUST(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
        spin(5000);
        MUST(epoll_pwait(epoll, &event, 1, 1, &none) == 0);
        spin(5000);
        sigset_t alarm = only(SIGALRM), before;
        MUST(pthread_sigmask(SIG_BLOCK, &alarm, &before) == 0);
        received[SIGALRM] = 0;
        ualarm(300, 0);
        MUST(sigsuspend(&none) == -1 && received[SIGALRM] == 1);
        if (!sigismember(&before, SIGALRM))
            change_mask(SIG_UNBLOCK, alarm);
    }
}

static void *wait_with_all_blocked(void *unused)
{
    wait_in_each_way();
    leave_evidence();
    // Behind libc's back, as run-time systems do.
    sigset_t all = all_signals();
    MUST(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8) == 0);
    wait_in_each_way();
    return unused;
}

static void masked_waits(void)
{
    handle(SIGALRM, count);
    wait_in_each_way();
    change_mask(SIG_BLOCK, all_signals());
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, wait_with_all_blocked, NULL) == 0);
    MUST(pthread_join(thread, NULL) == 0);
}

static void *spin_for_ever(void *unused)
{
    for (;;)
        spin(1000);
    return unused;
}

// Replaces itself once for each letter of its argument, beside a busy thread.
static void exec_under_load(void)
{
    pthread_t thread;
    if (!*extra_arguments[0]) {
        leave_evidence();
        return;
    }
    MUST(pthread_create(&thread, NULL, spin_for_ever, NULL) == 0);
    spin(4000);
    MUST(execl("/proc/self/exe", "uses-signals", "exec", extra_arguments[0] + 1, NULL) == 0);
}

static void spin_in_handler(int number)
{
    for (volatile int i = 0; i < 30000000; i++) {
    }
    count(number);
}

// Room for the kernel's frame and little more, above a guard page.
static void small_alternate_stack(void)
{
    stack_t old, stack = {.ss_size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 512};
    char *pages = map_bytes(4096 + stack.ss_size);
    stack.ss_sp = pages + 4096;
    MUST(mprotect(pages, 4096, PROT_NONE) == 0);
    MUST(sigaltstack(&stack, &old) == 0 && old.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
    MUST(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0 && received[SIGUSR1]);
    spin(TICKS_US);
    MUST(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old) == 0 && old.ss_sp == stack.ss_sp);
    leave_evidence();
}

SCENARIOS({"handlers", own_handlers}, {"timers", own_timers}, {"masks", own_masks},
          {"restored-masks", restored_masks}, {"mask-across-exec", mask_across_exec},
          {"print-mask", print_mask}, {"sigwait", synchronous_waits}, {"waits", masked_waits},
          {"exec", exec_under_load}, {"alternate-stack", small_alternate_stack})
