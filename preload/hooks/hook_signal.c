/* hook_signal.c: shows the program the handlers, masks and alternate stack that it asked for. Where
 * signal_sampler.h has no handler, these hooks only forward. */
#include "hooks/hook_signal.h"

#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/channel.h"

/* A bit for each signal whose handler's mask we added our signal to. Those handlers run on an
 * alternate stack, which may be too small for ours on top. */
static _Atomic uint64_t extended_masks;

/* handler is the one that the program is about to set; SIG_DFL if it only looks. */
static bool action_is_simulated(int number, sighandler_t handler)
{
    /* A vfork child has handlers of its own, and no timer. */
    if (number != MP_SAMPLING_SIGNAL || !mp_signal_sampler_has_handler() ||
        mp_channel_in_vfork_child())
        return false;
    if (handler != SIG_DFL)
        mp_signal_sampler_yield((const void *)(uintptr_t)handler);
    return mp_signal_sampler_has_handler();
}

static int set_other_action(int number, const struct sigaction *wanted, struct sigaction *old)
{
    struct sigaction extended;
    bool extends = wanted && mp_signal_sampler_has_handler() && (wanted->sa_flags & SA_ONSTACK) &&
                   !sigismember(&wanted->sa_mask, MP_SAMPLING_SIGNAL);
    if (extends) {
        extended = *wanted;
        sigaddset(&extended.sa_mask, MP_SAMPLING_SIGNAL);
    }
    if (mp_real()->sigaction(number, extends ? &extended : wanted, old) != 0)
        return -1;
    uint64_t bit = 1ULL << (number - 1);
    if (old && (extended_masks & bit))
        sigdelset(&old->sa_mask, MP_SAMPLING_SIGNAL);
    if (extends)
        extended_masks |= bit;
    else if (wanted)
        extended_masks &= ~bit;
    return 0;
}

MP_EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *old)
{
    if (!action_is_simulated(number, wanted ? wanted->sa_handler : SIG_DFL))
        return set_other_action(number, wanted, old);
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

static void set_stack_too_small(bool stack_too_small)
{
    if (mp_sampled.stack_too_small != stack_too_small) {
        mp_sampled.stack_too_small = stack_too_small;
        mp_signal_sampler_update_timer();
    }
}

MP_EXPORT int sigaltstack(const stack_t *wanted, stack_t *old)
{
    if (!mp_sampled.own_stack || (wanted && mp_channel_in_vfork_child()))
        return mp_real()->sigaltstack(wanted, old);
    bool disables = wanted && (wanted->ss_flags & SS_DISABLE);
    bool was_too_small = mp_sampled.stack_too_small;
    bool stack_too_small = wanted ? mp_signal_sampler_stack_too_small(wanted) : was_too_small;
    set_stack_too_small(was_too_small || stack_too_small);
    int result = mp_real()->sigaltstack(wanted, old);
    if (result == 0 && old && old->ss_sp == mp_sampled.own_stack)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && disables)
        mp_signal_sampler_restore_own_stack();
    set_stack_too_small(result == 0 ? stack_too_small : was_too_small);
    return result;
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
    struct masked_wait wait;
    return end_wait(&wait,
                    mp_real()->epoll_pwait2(epoll, events, most, timeout, begin_wait(&wait, mask)));
}
