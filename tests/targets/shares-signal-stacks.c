// Uses of alternate signal stacks that are harmless only while no other signal comes.
// build: -O2 -g -pthread
#include "scenario.h"
#include <pthread.h>
#include <stdbool.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20, PAINT = 0x5a };

static void work(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static void use_stack(void *start)
{
    MUST(sigaltstack(&(stack_t){.ss_sp = start, .ss_size = STACK_BYTES}, NULL) == 0);
}

static void handle_on_stack(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    MUST(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &action) == 0);
    MUST(action.sa_flags & SA_ONSTACK);
}

static char common_stack[STACK_BYTES];

static void *work_on_common_stack(void *unused)
{
    use_stack(common_stack);
    // The first thread may take signals there, until it has gone to sleep in its join.
    work();
    memset(common_stack, PAINT, STACK_BYTES);
    work();
    MUST(memcmp(common_stack, common_stack + 1, STACK_BYTES - 1) == 0);
    return unused;
}

static void shared(void)
{
    pthread_t thread;
    use_stack(common_stack);
    MUST(pthread_create(&thread, NULL, work_on_common_stack, NULL) == 0);
    MUST(pthread_join(thread, NULL) == 0);
}

static void released(void)
{
    void *stack = malloc(STACK_BYTES);
    use_stack(stack);
    free(stack);
    work();
    use_stack(stack = map_bytes(STACK_BYTES));
    MUST(munmap(stack, STACK_BYTES) == 0);
    work();
}

static void local(void)
{
    char stack[STACK_BYTES];
    use_stack(memset(stack, PAINT, STACK_BYTES));
    work();
    MUST(memcmp(stack, stack + 1, STACK_BYTES - 1) == 0);
}

static void *volatile handler_frame;

static void note_frame(int number)
{
    (void)number;
    handler_frame = __builtin_frame_address(0);
}

// As some coroutine libraries do, it relies on the handler's frame until the stack is disabled.
static void kept_frame(void)
{
    static char before[16 << 10];
    char *top = common_stack + STACK_BYTES - sizeof before;
    handle_on_stack(note_frame);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
        use_stack(common_stack);
        MUST(raise(SIGUSR1) == 0 && (char *)handler_frame >= top);
        memcpy(before, top, sizeof before);
        for (volatile int i = 0; i < 10000; i++)
            continue;
        MUST(memcmp(before, top, sizeof before) == 0);
        MUST(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    }
}

static void flag_without_stack(void)
{
    handle_on_stack(note_frame);
    MUST(raise(SIGUSR1) == 0);
    MUST((uintptr_t)__builtin_frame_address(0) - (uintptr_t)handler_frame < STACK_BYTES);
    use_stack(common_stack);
    MUST(raise(SIGUSR1) == 0 && (uintptr_t)handler_frame - (uintptr_t)common_stack < STACK_BYTES);
}

static void blocked_by_context(void)
{
    static ucontext_t context;
    static volatile bool is_blocked;
    MUST(getcontext(&context) == 0);
    if (!is_blocked) {
        is_blocked = true;
        sigfillset(&context.uc_sigmask);
        setcontext(&context);
    }
    work();
    MUST(sigtimedwait(&context.uc_sigmask, NULL, &(struct timespec){0}) < 0);
}

SCENARIOS({"shared", shared}, {"released", released}, {"local", local}, {"kept-frame", kept_frame},
          {"flag-without-stack", flag_without_stack}, {"blocked-by-context", blocked_by_context})
