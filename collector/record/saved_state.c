#include "record/saved_state.h"

#include <glib.h>
#include <pthread.h>

static const int changed_signals[] = {SIGCHLD, SIGPIPE, SIGXFSZ};
static const int raised_limits[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS};

static void set_thread_stack_bytes(size_t bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

void mp_state_save(struct mp_saved_state *saved)
{
    sigprocmask(SIG_BLOCK, NULL, &saved->mask);
    for (size_t i = 0; i < G_N_ELEMENTS(changed_signals); i++)
        sigaction(changed_signals[i], NULL, &saved->actions[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(raised_limits); i++)
        getrlimit(raised_limits[i], &saved->limits[i]);
    pthread_attr_t attributes;
    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &saved->thread_stack_bytes);
    pthread_attr_destroy(&attributes);
}

void mp_state_prepare_collector(void)
{
    /* We wait for the children that probe the kernel. */
    signal(SIGCHLD, SIG_DFL);
    /* A write that fails is reported as an error instead. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(raised_limits); i++) {
        struct rlimit limit;
        if (getrlimit(raised_limits[i], &limit) == 0)
            setrlimit(raised_limits[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    /* A huge ulimit -s, meant for the program, would be each of our threads' stack size too. */
    set_thread_stack_bytes(8 << 20);
}

void mp_state_restore(const struct mp_saved_state *saved)
{
    sigset_t held;
    sigprocmask(SIG_BLOCK, NULL, &held);
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (number == SIGCHLD || sigismember(&saved->mask, number) == 1)
            sigdelset(&held, number);
    }
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0) {
    }
    for (size_t i = 0; i < G_N_ELEMENTS(changed_signals); i++)
        sigaction(changed_signals[i], &saved->actions[i], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(raised_limits); i++)
        setrlimit(raised_limits[i], &saved->limits[i]);
    set_thread_stack_bytes(saved->thread_stack_bytes);
    sigprocmask(SIG_SETMASK, &saved->mask, NULL);
}
