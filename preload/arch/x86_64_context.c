/* x86_64_context.c: where the kernel and glibc keep a thread's state on x86-64. */
#include "arch.h"

#include "real_functions.h"

#include <cpuid.h>

void mp_arch_copy_registers(struct mp_registers *registers, const ucontext_t *context)
{
    static const uint8_t greg_index[MP_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP, REG_EFL};
    for (size_t i = 0; i < MP_REGISTER_COUNT; i++)
        registers->value[i] = (uint64_t)context->uc_mcontext.gregs[greg_index[i]];
}

/* The kernel tells this only from Linux 5.14, and glibc from 2.34. */
size_t mp_arch_signal_frame_bytes(void)
{
    enum { XSAVE_LEAF = 13, FXSAVE_BYTES = 512, OTHER_BYTES = 1024 };
    static _Atomic size_t bytes; /* a hypervisor makes cpuid slow */
    if (!bytes) {
        unsigned state_bytes = 0, unused;
        __get_cpuid_count(XSAVE_LEAF, 0, &unused, &state_bytes, &unused, &unused);
        bytes = OTHER_BYTES + (state_bytes ? state_bytes : FXSAVE_BYTES);
    }
    return bytes;
}

/* glibc scrambles the saved stack pointer with the thread's pointer guard. */
uintptr_t mp_arch_jump_stack_pointer(const struct __jmp_buf_tag *target)
{
    enum { SAVED_STACK_POINTER = 6, ROTATION = 17 };
    uintptr_t saved = (uintptr_t)target->__jmpbuf[SAVED_STACK_POINTER], guard;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (saved >> ROTATION | saved << (64 - ROTATION)) ^ guard;
}

/* The static TLS lies below the thread pointer, and glibc's thread control block above it. */
void mp_arch_describe_tls(struct mp_record_thread *record)
{
    record->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    record->tls_start = record->thread_pointer - mp_real()->tls_bytes;
    record->tls_end = record->thread_pointer + mp_real()->thread_block_bytes;
}
