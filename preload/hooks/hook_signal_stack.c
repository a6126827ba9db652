/* hook_signal_stack.c: keeps our alternate stack and the program's apart. */
#include "hooks/hook_signal.h"
#include "real_functions.h"
#include "sampling/signal_stack.h"
#include "transport/channel.h"

#include <errno.h>

/* Each has a bit for a signal, and describes the program's handlers with SA_ONSTACK. */
static _Atomic uint64_t extended_masks; /* ours is added: that stack may be too small for both */
static _Atomic uint64_t asynchronous;   /* those that are not for faults */
static _Atomic uint64_t withheld;       /* they lack the flag, or they would run on our stack */
static _Atomic bool program_has_stacks;

void mp_signal_forget_action(int number)
{
    uint64_t others = number >= 1 && number < NSIG ? ~(1ULL << (number - 1)) : UINT64_MAX;
    extended_masks &= others;
    asynchronous &= others;
    withheld &= others;
}

void mp_signal_expect_stacks(void)
{
    if (mp_channel_in_vfork_child())
        return;
    program_has_stacks = true;
    for (uint64_t left = atomic_exchange(&withheld, 0); left; left &= left - 1) {
        struct sigaction action = {0};
        mp_real()->sigaction(__builtin_ctzll(left) + 1, NULL, &action);
        action.sa_flags |= SA_ONSTACK;
        mp_real()->sigaction(__builtin_ctzll(left) + 1, &action, NULL);
    }
}

/* Some coroutine libraries register a stack, raise a signal to leave a frame on it, and disable it
 * again. Our handler must not overwrite that frame in between. */
static void update_timer(void)
{
    if (mp_sampled.program_stack && asynchronous)
        mp_signal_sampler_postpone_timer();
    else
        mp_signal_sampler_update_timer();
}

int mp_signal_set_other_action(int number, const struct sigaction *wanted, struct sigaction *old)
{
    struct sigaction adjusted;
    bool adjusts = wanted && wanted->sa_flags & SA_ONSTACK && mp_signal_sampler_has_handler() &&
                   !mp_channel_in_vfork_child();
    bool extends = adjusts && !sigismember(&wanted->sa_mask, MP_SAMPLING_SIGNAL);
    bool is_asynchronous = adjusts && number != SIGSEGV && number != SIGBUS;
    bool withholds = is_asynchronous && !program_has_stacks;
    if (adjusts) {
        adjusted = *wanted;
        sigaddset(&adjusted.sa_mask, MP_SAMPLING_SIGNAL);
        adjusted.sa_flags &= withholds ? ~SA_ONSTACK : ~0;
    }
    if (mp_real()->sigaction(number, adjusts ? &adjusted : wanted, old) != 0)
        return -1;
    uint64_t bit = 1ULL << (number - 1);
    if (old && extended_masks & bit)
        sigdelset(&old->sa_mask, MP_SAMPLING_SIGNAL);
    if (old && withheld & bit)
        old->sa_flags |= SA_ONSTACK;
    if (!wanted || mp_channel_in_vfork_child())
        return 0;
    mp_signal_forget_action(number);
    extended_masks |= extends ? bit : 0;
    asynchronous |= is_asynchronous ? bit : 0;
    withheld |= withholds ? bit : 0;
    if (is_asynchronous && mp_sampled.program_stack)
        update_timer();
    return 0;
}

MP_EXPORT int sigaltstack(const stack_t *wanted, stack_t *old)
{
    if (wanted && !(wanted->ss_flags & SS_DISABLE))
        mp_signal_expect_stacks();
    if (!mp_sampled.own_stack || (wanted && mp_channel_in_vfork_child()))
        return mp_real()->sigaltstack(wanted, old);
    /* No signal of ours may come until the new stack has been judged. */
    const stack_t copy = wanted ? *wanted : (stack_t){0};
    if (wanted)
        mp_signal_sampler_pause_timer();
    int result = mp_real()->sigaltstack(wanted, old), error = errno;
    if (result == 0 && old && old->ss_sp == mp_sampled.own_stack)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && wanted)
        mp_signal_stack_note(&copy);
    if (result == 0 && copy.ss_flags & SS_DISABLE)
        mp_signal_stack_restore_own();
    if (wanted)
        update_timer();
    errno = error;
    return result;
}
