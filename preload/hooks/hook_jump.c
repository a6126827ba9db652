/* hook_jump.c: longjmp and the context functions. A signal handler that interrupted a hook may jump
 * out of the hook for good, and then its writer has to be released. The handler may also jump
 * within itself, and then the hook goes on. These functions restore signal masks too. */
#include "arch.h"
#include "hooks/hook_signal.h"
#include "real_functions.h"
#include "transport/ring_writer.h"

/* A handler's frames lie between here and the hook's. On an alternate stack, which may be above
 * the hook, they end with that stack. */
static bool leaves_hook(uintptr_t hook, uintptr_t target_sp)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), end = hook;
    stack_t alternate = {0};
    MP_SYS(sigaltstack, NULL, &alternate);
    uintptr_t start = (uintptr_t)alternate.ss_sp;
    if ((alternate.ss_flags & SS_ONSTACK) && hook - start > alternate.ss_size)
        end = start + alternate.ss_size;
    return target_sp - here >= end - here;
}

static MP_COLD void abandon_hooks(const struct __jmp_buf_tag *target)
{
    for (struct mp_ring_writer *writer = mp_self.writer; mp_ring_writer_is_busy(writer);
         writer = writer->nested) {
        if (!leaves_hook(writer->state, mp_arch_jump_stack_pointer(target)))
            continue;
        writer->head = writer->ring->head;
        writer->limit = 0;
        mp_stack_cache_clear(&writer->stacks);
        mp_ring_writer_leave(writer);
        mp_ring_writer_count_drop(0, false);
    }
}

static void prepare_jump(const struct __jmp_buf_tag *target)
{
    if (MP_UNLIKELY(mp_ring_writer_is_busy(mp_self.writer)))
        abandon_hooks(target);
    if (target->__mask_was_saved)
        mp_signal_mask_restoring(&target->__saved_mask);
}

#define JUMP_HOOK(name)                                                                            \
    MP_RENAMED_HOOK(void, name, (void *target, int value))                                         \
    {                                                                                              \
        prepare_jump(target);                                                                      \
        MP_REAL_OF_RENAMED(name)(target, value);                                                   \
    }

JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)

/* These must forward with a tail call, since the real function saves its caller's frame. Under
 * their real names the compiler would know that they return twice, and would not make one. */

MP_RENAMED_HOOK(int, __sigsetjmp, (struct __jmp_buf_tag * saved, int saves_mask))
{
    if (saves_mask) /* otherwise the buffer may end before the mask */
        mp_signal_mask_saving(&saved->__saved_mask);
    return MP_REAL_OF_RENAMED(__sigsetjmp)(saved, saves_mask);
}

MP_RENAMED_HOOK(int, getcontext, (ucontext_t * saved))
{
    mp_signal_mask_saving(&saved->uc_sigmask);
    return MP_REAL_OF_RENAMED(getcontext)(saved);
}

MP_RENAMED_HOOK(int, setcontext, (const ucontext_t *target))
{
    mp_signal_mask_restoring(&target->uc_sigmask);
    return MP_REAL_OF_RENAMED(setcontext)(target);
}

MP_RENAMED_HOOK(int, swapcontext, (ucontext_t * saved, const ucontext_t *target))
{
    mp_signal_mask_saving(&saved->uc_sigmask);
    mp_signal_mask_restoring(&target->uc_sigmask);
    return MP_REAL_OF_RENAMED(swapcontext)(saved, target);
}
