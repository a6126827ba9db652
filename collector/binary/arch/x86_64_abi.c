/* x86_64_abi.c: the conventions of Linux, the System V ABI and glibc on x86-64. */
#include "binary/arch.h"
#include "binary/arch/x86_64_flags.h"

#include <elf.h>

/* `syscall` leaves its return address in rcx. */
static uint64_t system_call_end(const struct mp_registers *registers)
{
    return registers->value[MP_RCX];
}

/* The loader's last steps are to add to the stack pointer and to jump through r11. */
static bool may_follow_lazy_binding(const struct mp_registers *registers)
{
    const uint64_t *value = registers->value;
    const uint64_t flags = MP_FLAG_CARRY | MP_FLAG_PARITY | MP_FLAG_ZERO | MP_FLAG_SIGN;
    return value[MP_R11] == value[MP_RIP] &&
           (value[MP_RFLAGS] & flags) ==
               (__builtin_parity(value[MP_RSP] & 0xff) ? 0 : MP_FLAG_PARITY);
}

/* The thread pointer is the start of the descriptor, whose first and third words point to it. */
static uint64_t find_thread_pointer(const uint64_t *words, size_t count, uint64_t start)
{
    for (size_t i = count - 2; i-- > 0;) {
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    }
    return 0;
}

const struct mp_arch mp_arch = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .user_space_end = UINT64_C(1) << 47,
    .callee_saved = 1 << MP_RBX | 1 << MP_RBP | 1 << MP_RSP | 1 << MP_R12 | 1 << MP_R13 |
                    1 << MP_R14 | 1 << MP_R15,
    .stub_scratch = 1 << MP_R10 | 1 << MP_R11,
    .call_push_bytes = 8,
    .red_zone_bytes = 128,
    .result_register = MP_RAX,
    .argument_registers = {MP_RDI, MP_RSI},
    /* clang-format off */
    .perf_register = {
        [MP_RAX] = 0,  [MP_RBX] = 1,  [MP_RCX] = 2,  [MP_RDX] = 3,  [MP_RSI] = 4, [MP_RDI] = 5,
        [MP_RBP] = 6,  [MP_RSP] = 7,  [MP_RIP] = 8,  [MP_RFLAGS] = 9,
        [MP_R8] = 16,  [MP_R9] = 17,  [MP_R10] = 18, [MP_R11] = 19,
        [MP_R12] = 20, [MP_R13] = 21, [MP_R14] = 22, [MP_R15] = 23,
    },
    /* clang-format on */
    .perf_register_mask = 0xff03ff,
    .system_call_end = system_call_end,
    .may_follow_lazy_binding = may_follow_lazy_binding,
    .find_thread_pointer = find_thread_pointer,
};
