/* hook_signal.c: shows the program the handlers and masks that it asked for. Where
 * signal_sampler.h has no handler, these hooks only forward. */
#include "hooks/hook_signal.h"

#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/channel.h"

#include <errno.h>

/* handler is the one that the program is about to set; SIG_DFL if it only looks. */
static bool action_is_simulated(int number, sighandler_t handler)
{
    /* A vfork child has handlers of its own, and no timer. */
    if (number != MP_SAMPLING_SIGNAL || !mp_signal_sampler_has_handler() ||
        mp_channel_in_vfork_child())
        return false;
    /* Go registers its alternate stacks by raw system calls. */
    if (handler != SIG_DFL && mp_signal_sampler_yield((const void *)(uintptr_t)handler))
        mp_signal_expect_stacks();
    return mp_signal_sampler_has_handler();
}

MP_EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *old)
{
    if (!action_is_simulated(number, wanted ? wanted->sa_handler : SIG_DFL))
        return mp_signal_set_other_action(number, wanted, old);
    mp_signal_sampler_exchange_action(wanted, old);
    return 0;
}

static sighandler_t simulate_signal(sighandler_t handler, int flags)
{
    struct sigaction old;
    mp_signal_sampler_exchange_action(&(struct sigaction){.sa_handler = handler, .sa_flags = flags},
                                      &old);
    return old.sa_handler;
}

#define SIGNAL_HOOK(name, function, flags)                                                         \
    MP_RENAMED_HOOK(sighandler_t, name, (int number, sighandler_t handler))                        \
    {                                                                                              \
        if (handler != SIG_ERR && !mp_channel_in_vfork_child())                                    \
            mp_signal_forget_action(number);                                                       \
        return handler != SIG_ERR && action_is_simulated(number, handler)                          \
                   ? simulate_signal(handler, (int)(flags))                                        \
                   : mp_real()->function(number, handler);                                         \
    }

SIGNAL_HOOK(signal, signal, SA_RESTART)
SIGNAL_HOOK(bsd_signal, signal, SA_RESTART)
SIGNAL_HOOK(ssignal, signal, SA_RESTART)
SIGNAL_HOOK(sysv_signal, sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL_HOOK(__sysv_signal, sysv_signal, SA_RESETHAND | SA_NODEFER)

MP_RENAMED_HOOK(int, sigignore, (int number))
{
    if (!action_is_simulated(number, SIG_IGN))
        return MP_REAL_OF_RENAMED(sigignore)(number);
    simulate_signal(SIG_IGN, 0);
    return 0;
}

MP_RENAMED_HOOK(sighandler_t, sigset, (int number, sighandler_t handler))
{
    if (!action_is_simulated(number, handler))
        return MP_REAL_OF_RENAMED(sigset)(number, handler);
    struct sigaction old;
    mp_signal_sampler_exchange_action(
        handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &old);
    sigset_t set, before;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &set, &before);
    return sigismember(&before, number) ? SIG_HOLD : old.sa_handler;
}

static void release_if_unblocked(void)
{
    if (mp_sampled.holds_signal && !mp_sampled.program_blocks) {
        mp_sampled.holds_signal = false;
        mp_signal_sampler_update_timer();
    }
}

/* The kernel uses only the first word of a saved set. We keep program_blocks in the last word, as
 * one of two values that a set from elsewhere will not have there. */
enum { TAG_WORD = sizeof(sigset_t) / sizeof(long) - 1 };
static const unsigned long unblocked_tag = 0x6d656d70726f6630, blocked_tag = 0x6d656d70726f6631;

void mp_signal_mask_saving(sigset_t *saved)
{
    if (mp_sampled.active)
        saved->__val[TAG_WORD] = mp_sampled.program_blocks ? blocked_tag : unblocked_tag;
}

void mp_signal_mask_restoring(const sigset_t *saved)
{
    unsigned long tag = mp_sampled.active ? saved->__val[TAG_WORD] : 0;
    if (tag != unblocked_tag && tag != blocked_tag)
        return;
    mp_sampled.program_blocks = tag == blocked_tag;
    release_if_unblocked();
}

static int change_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set, sigset_t *old)
{
    bool was_blocked = mp_sampled.program_blocks;
    bool in_set = set && sigismember(set, MP_SAMPLING_SIGNAL);
    bool blocks = in_set && (how == SIG_BLOCK || how == SIG_SETMASK);
    bool unblocks = in_set ? how == SIG_UNBLOCK : set && how == SIG_SETMASK;
    if ((blocks || (unblocks && was_blocked)) && mp_channel_in_vfork_child())
        return real(how, set, old);
    /* Set this first, since a pending signal arrives during the call. */
    mp_sampled.program_blocks = was_blocked && !unblocks;
    sigset_t own_copy, *before = old ? old : &own_copy;
    int result = real(how, set, before);
    /* If the signal was really blocked before, we are in a handler. The kernel will undo the change
     * on return without telling us, so it is not simulated. */
    if (result == 0 && blocks && !sigismember(before, MP_SAMPLING_SIGNAL)) {
        mp_sampled.program_blocks = true;
        if (!mp_signal_sampler_change_real_mask(SIG_UNBLOCK))
            mp_sampled.program_blocks = false;
    }
    if (result == 0 && was_blocked)
        sigaddset(before, MP_SAMPLING_SIGNAL);
    release_if_unblocked();
    return result;
}

MP_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    __typeof__(sigprocmask) *real = mp_real()->sigprocmask;
    return mp_signal_sampler_simulates_mask() ? change_mask(real, how, set, old)
                                              : real(how, set, old);
}

MP_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    __typeof__(sigprocmask) *real = mp_real()->pthread_sigmask;
    if (!real)
        return sigprocmask(how, set, old) == 0 ? 0 : errno;
    return mp_signal_sampler_simulates_mask() ? change_mask(real, how, set, old)
                                              : real(how, set, old);
}

/* For the calls that replace the mask while they wait. A handler's mask or a raw system call can
 * leave our signal blocked and pending, and it would end the wait at once. So it stays blocked
 * during the wait, unless the program has a handler for it. */
struct masked_wait {
    sigset_t mask;
    bool was_blocked;
};

static const sigset_t *begin_wait(struct masked_wait *wait, const sigset_t *mask)
{
    wait->was_blocked = mp_sampled.program_blocks;
    if (!mask || !mp_sampled.active || sigismember(mask, MP_SAMPLING_SIGNAL))
        return mask;
    struct sigaction action;
    mp_signal_sampler_exchange_action(NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
        mp_sampled.program_blocks = false;
        return mask;
    }
    wait->mask = *mask;
    sigaddset(&wait->mask, MP_SAMPLING_SIGNAL);
    return &wait->mask;
}

static int end_wait(const struct masked_wait *wait, int result)
{
    mp_sampled.program_blocks = wait->was_blocked;
    return result;
}

MP_EXPORT int sigsuspend(const sigset_t *mask)
{
    struct masked_wait wait;
    return end_wait(&wait, mp_real()->sigsuspend(begin_wait(&wait, mask)));
}

MP_EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                    const sigset_t *mask)
{
    struct masked_wait wait;
    return end_wait(&wait, mp_real()->ppoll(fds, count, timeout, begin_wait(&wait, mask)));
}

/* What ppoll becomes under _FORTIFY_SOURCE. */
MP_RENAMED_HOOK(int, __ppoll_chk,
                (struct pollfd * fds, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask, size_t fds_bytes))
{
    if (fds_bytes / sizeof *fds < count)
        abort();
    return ppoll(fds, count, timeout, mask);
}

MP_EXPORT int pselect(int count, fd_set *readers, fd_set *writers, fd_set *failures,
                      const struct timespec *timeout, const sigset_t *mask)
{
    struct masked_wait wait;
    return end_wait(&wait, mp_real()->pselect(count, readers, writers, failures, timeout,
                                              begin_wait(&wait, mask)));
}

MP_EXPORT int epoll_pwait(int epoll, struct epoll_event *events, int most, int timeout_ms,
                          const sigset_t *mask)
{
    struct masked_wait wait;
    return end_wait(
        &wait, mp_real()->epoll_pwait(epoll, events, most, timeout_ms, begin_wait(&wait, mask)));
}

MP_EXPORT int epoll_pwait2(int epoll, struct epoll_event *events, int most,
                           const struct timespec *timeout, const sigset_t *mask)
{
    if (!mp_real()->epoll_pwait2) {
        errno = ENOSYS;
        return -1;
    }
    struct masked_wait wait;
    return end_wait(&wait,
                    mp_real()->epoll_pwait2(epoll, events, most, timeout, begin_wait(&wait, mask)));
}

/* One of our signals is pending if the mask was set behind our back, as by setcontext. */
MP_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    siginfo_t own;
    int number;
    while ((number = mp_real()->sigtimedwait(set, info ? info : &own, timeout)) ==
               MP_SAMPLING_SIGNAL &&
           mp_signal_sampler_sent(info ? info : &own))
        mp_signal_sampler_update_timer();
    return number;
}

MP_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

MP_EXPORT int sigwait(const sigset_t *set, int *number)
{
    int result;
    while ((result = sigtimedwait(set, NULL, NULL)) < 0 && errno == EINTR)
        continue;
    if (result < 0)
        return errno;
    *number = result;
    return 0;
}
