#include "sampling/signal_stack.h"

#include "arch.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <sys/mman.h>

enum {
    /* This is large, since the program's own SA_ONSTACK handlers may run on it too. */
    OWN_STACK_BYTES = 256 << 10,
    HANDLER_STACK_BYTES = 3 << 10,
};

/* By writer index. They are not in the writers, which a fork zeroes: the child may be on one. */
static void *own_stacks[MP_MAX_RINGS];
static void *_Atomic program_stacks[MP_MAX_RINGS];

/* One stack for all threads is common, and harmless while it is only for crashes. */
static bool is_shared(const void *stack)
{
    for (uint32_t index = 0; index < mp_writer_pool_count(); index++) {
        const struct mp_ring_writer *writer = mp_writer_pool_at(index);
        if (program_stacks[index] == stack && writer && writer != mp_self.writer &&
            writer->has_timer)
            return true;
    }
    return false;
}

void mp_signal_stack_note(const stack_t *stack)
{
    void *start =
        stack->ss_flags & SS_DISABLE || stack->ss_sp == mp_sampled.own_stack ? NULL : stack->ss_sp;
    mp_sampled.program_stack = start;
    if (mp_self.writer)
        program_stacks[mp_self.writer->index] = start;
    /* A local variable may be gone by the time of a signal. */
    mp_sampled.stack_is_unsafe =
        start && (stack->ss_size < mp_arch_signal_frame_bytes() + HANDLER_STACK_BYTES ||
                  mp_thread_stack_holds((uintptr_t)start) || is_shared(start));
}

void mp_signal_stack_releasing(void)
{
    if (mp_channel_in_vfork_child())
        return;
    mp_sampled.program_stack = NULL;
    mp_sampled.stack_is_unsafe = true;
    mp_signal_sampler_update_timer();
}

void mp_signal_stack_restore_own(void)
{
    const stack_t stack = {.ss_sp = mp_sampled.own_stack, .ss_size = OWN_STACK_BYTES};
    if (stack.ss_sp)
        MP_SYS(sigaltstack, &stack, NULL);
}

void mp_signal_stack_provide(uint32_t writer_index)
{
    size_t guard = mp_sys_page_bytes();
    /* A forked child gets another writer, but keeps its stack, which it may be running on. */
    for (uint32_t index = 0; mp_sampled.own_stack && index < mp_writer_pool_count(); index++) {
        if (own_stacks[index] == mp_sampled.own_stack) {
            own_stacks[index] = own_stacks[writer_index];
            own_stacks[writer_index] = mp_sampled.own_stack;
        }
    }
    if (!own_stacks[writer_index]) {
        char *memory = mp_sys_map(guard + OWN_STACK_BYTES,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
        if (!memory)
            return;
        MP_SYS(mprotect, memory, guard, PROT_NONE);
        own_stacks[writer_index] = memory + guard;
    }
    stack_t installed = {0};
    MP_SYS(sigaltstack, NULL, &installed);
    bool vacant = (installed.ss_flags & SS_DISABLE) || installed.ss_sp == mp_sampled.own_stack;
    mp_sampled.own_stack = own_stacks[writer_index];
    mp_signal_stack_note(vacant ? &(stack_t){.ss_flags = SS_DISABLE} : &installed);
    if (vacant)
        mp_signal_stack_restore_own();
}

void mp_signal_stack_visit_mappings(mp_mapping_visitor *visit, void *context)
{
    size_t guard = mp_sys_page_bytes();
    for (uint32_t index = 0; index < mp_writer_pool_count(); index++) {
        if (own_stacks[index])
            visit((char *)own_stacks[index] - guard, guard + OWN_STACK_BYTES, context);
    }
}
