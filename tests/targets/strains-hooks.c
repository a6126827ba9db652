// Calls the hooked functions where a careless hook would be noticed.

// build: -O1 -g -pthread -Wl,-z,now
#include "scenario.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <ucontext.h>

enum { PAGE = 4096, UNUSUAL_ERRNO = 4242 };

static void run_thread(void *(*routine)(void *), void **result)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, routine, NULL) == 0 && pthread_join(thread, result) == 0);
}

// Enough to fill a ring several times, and to pass the library's periodic checks.
static void *watch_errno(void *unused)
{
    volatile int *error = &errno;
    *error = UNUSUAL_ERRNO;
    for (int i = 0; i < 300; i++) {
        churn(500);
        void *volatile block = realloc(calloc(1, 8), 200);
        free(block);
        MUST(munmap(mremap(map_bytes(PAGE), PAGE, 2 * PAGE, MREMAP_MAYMOVE), 2 * PAGE) == 0);
        spin(100);
        MUST(*error == UNUSUAL_ERRNO);
    }
    volatile size_t too_much = SIZE_MAX / 2;
    MUST(!malloc(too_much) && *error == ENOMEM);
    MUST(munmap((void *)1, PAGE) != 0 && *error == EINVAL);
    MUST(execl("/nowhere", "nowhere", NULL) != 0 && *error == ENOENT);
    return unused;
}

static void keep_errno(void)
{
    watch_errno(NULL);
    run_thread(watch_errno, NULL);
    errno = UNUSUAL_ERRNO;
    pid_t child = fork();
    MUST(errno == UNUSUAL_ERRNO);
    if (child == 0)
        _exit(0);
    await_success(child);
    leave_evidence();
}

static volatile int passed_hooks;

static void *do_nothing(void *unused)
{
    return unused;
}

static void *work_while_cancelled(void *unused)
{
    MUST(pthread_cancel(pthread_self()) == 0);
    churn(100000);
    MUST(munmap(map_bytes(PAGE), PAGE) == 0);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_detach(thread) == 0);
    if (fork() == 0)
        _exit(0);
    leave_evidence();
    passed_hooks = 1;
    pthread_testcancel();
    return unused;
}

static void defer_cancellation(void)
{
    void *result = NULL;
    int status = -1;
    run_thread(work_while_cancelled, &result);
    MUST(result == PTHREAD_CANCELED && passed_hooks && wait(&status) > 0 && status == 0);
}

static volatile int interruptions, in_child;
static sigjmp_buf escape;

static void set_alarms(int interval_us)
{
    const struct itimerval timer = {{0, interval_us}, {0, interval_us}};
    MUST(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

// A small malloc and free stay in glibc's per-thread cache, so much of the time is the hooks'. The
// handlers keep to other sizes, as that cache is not safe to enter twice.
static void call_hooks_until(int count)
{
    while (interruptions < count && !in_child) {
        void *volatile block = malloc(24);
        free(block);
    }
    set_alarms(0);
}

static void interrupt_hooks(void (*handler)(int), int interval_us, int count)
{
    for (size_t bytes = 24; bytes <= 512; bytes += 488) {
        void *volatile warm = malloc(bytes);
        free(warm);
    }
    handle(SIGALRM, handler);
    set_alarms(interval_us);
    call_hooks_until(count);
}

static void *handler_mapping;

static NAMED void allocate_in_handler(int number)
{
    void *volatile block = malloc(512);
    free(block);
    MUST(number == SIGALRM && (!handler_mapping || munmap(handler_mapping, HAMMER_BYTES) == 0));
    handler_mapping = map_bytes(HAMMER_BYTES);
    interruptions++;
}

static void handler_allocates(void)
{
    interrupt_hooks(allocate_in_handler, 200, 500);
    hammer(handler_mapping);
    leave_evidence();
}

static pid_t (*fork_function)(void);

enum { FORKS_EACH_WAY = 30 };

// Each alarm sets the next, so that none is left over to fork the program later on.
static void fork_in_handler(int number)
{
    pid_t child = fork_function();
    in_child = number == SIGALRM && child == 0;
    if (in_child)
        return;
    await_success(child);
    if (++interruptions % FORKS_EACH_WAY != 0)
        ualarm(300, 0);
}

static void fork_in_hooks(pid_t (*function)(void))
{
    int last = interruptions + FORKS_EACH_WAY;
    fork_function = function;
    handle(SIGALRM, fork_in_handler);
    ualarm(300, 0);
    call_hooks_until(last);
    if (in_child) {
        churn(100);
        _exit(0);
    }
}

static void handler_forks(void)
{
    churn(100);
    fork_in_hooks(fork);
    fork_in_hooks(_Fork);
    leave_evidence();
}

static void handler_forks_under_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    handler_forks();
}

static void jump_from_handler(int number)
{
    interruptions++;
    siglongjmp(escape, number);
}

static void jump_within_handler(int number)
{
    jmp_buf here;
    if (!setjmp(here))
        longjmp(here, number);
    void *volatile block = malloc(512);
    free(block);
    interruptions++;
}

static NAMED void allocate_counted(void)
{
    void *volatile block = malloc(24);
    free(block);
}

// With an argument, the handler's stack lies above the hooks' frames, and within the thread's.
static void use_stack_if_asked(void (*handler)(int), char *stack, size_t bytes)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    if (extra_arguments[0]) {
        MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = bytes}, NULL) == 0);
        action.sa_flags |= SA_ONSTACK;
    }
    MUST(sigaction(SIGALRM, &action, NULL) == 0);
}

static void stop_alarms(void)
{
    handle(SIGALRM, SIG_IGN);
    set_alarms(0);
    MUST(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

// Leaving malloc halfway would damage the heap, so these calls are of mmap.
static NAMED void map_until_interrupted(char *hole)
{
    char stack[1 << 17]; // the upper half is left for the calls that follow the jump
    use_stack_if_asked(jump_from_handler, stack, sizeof stack / 2);
    ualarm(100, 0);
    for (;;)
        MUST(mmap(hole, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == hole);
}

static void handler_jumps(void)
{
    char *hole = map_bytes(PAGE);
    sigsetjmp(escape, 1);
    if (interruptions < 2000)
        map_until_interrupted(hole);
    stop_alarms();
    leave_evidence();
}

// Tells the number of calls on standard error, since it differs from run to run.
static void handler_jumps_within(void)
{
    char stack[1 << 16];
    long calls = 0;
    use_stack_if_asked(jump_within_handler, stack, sizeof stack);
    raise(SIGALRM); // fills the allocator's cache
    for (; interruptions < 300; calls++) {
        allocate_counted();
        if (calls == 0)
            set_alarms(200);
    }
    stop_alarms();
    fprintf(stderr, "%ld\n", calls);
}

static void coroutine(void)
{
    churn(1000);
    leave_evidence();
}

// One page of stack, between two guard pages.
static void run_coroutine(char *pages)
{
    static ucontext_t caller, callee;
    MUST(mprotect(pages, PAGE, PROT_NONE) == 0 && mprotect(pages + 2 * PAGE, PAGE, PROT_NONE) == 0);
    MUST(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = pages + PAGE, .ss_size = PAGE};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    MUST(swapcontext(&caller, &callee) == 0);
    MUST(mprotect(pages, 3 * PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void coroutine_on_mapping(void)
{
    run_coroutine(map_bytes(3 * PAGE));
}

static void coroutine_within_stack(void)
{
    _Alignas(PAGE) char pages[3 * PAGE];
    run_coroutine(pages);
}

SCENARIOS({"errno", keep_errno}, {"cancellation", defer_cancellation},
          {"handler-allocates", handler_allocates}, {"handler-forks", handler_forks},
          {"handler-forks-under-filter", handler_forks_under_filter},
          {"handler-jumps", handler_jumps}, {"handler-jumps-within", handler_jumps_within},
          {"coroutine-on-mapping", coroutine_on_mapping},
          {"coroutine-within-stack", coroutine_within_stack})
