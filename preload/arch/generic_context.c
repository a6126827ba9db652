/* generic_context.c: for an architecture whose registers and TLS layout are not known. */
#include "arch.h"

void mp_arch_copy_registers(struct mp_registers *registers, const ucontext_t *context)
{
    (void)context;
    *registers = (struct mp_registers){0};
}

uintptr_t mp_arch_jump_stack_pointer(const struct __jmp_buf_tag *target)
{
    (void)target;
    return 0;
}

void mp_arch_describe_tls(struct mp_record_thread *record)
{
    (void)record;
}

size_t mp_arch_signal_frame_bytes(void)
{
    return 16 << 10;
}
