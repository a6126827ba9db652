/* x86_64_real_code.c: a library to preload into a program with one thread. It checks traces of the
 * program's own code, and ends the program when it has checked enough. */
#include "single_step.h"

#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static long wanted_traces;

/* The timer fires once, and not while a trace is being stepped through. */
static void await_next(void)
{
    if (step_counts.traces >= wanted_traces) {
        step_print_counts();
        _exit(0);
    }
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    if (!(number == SIGTRAP ? step_check(context) : step_begin(context)))
        await_next();
}

static __attribute__((constructor)) void on_load(void)
{
    const char *traces = getenv("TRACES");
    wanted_traces = traces ? strtol(traces, NULL, 10) : 1;
    step_prepare();
    step_handle(SIGVTALRM, on_signal);
    step_handle(SIGTRAP, on_signal);
    await_next();
}
