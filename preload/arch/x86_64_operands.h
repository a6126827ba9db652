/* x86_64_operands.h: splits an instruction into its fields, by the table in x86_64_forms.h. Keeps
 * no state. */
#pragma once

#include "arch/x86_64_forms.h"

#include <stddef.h>

/* Registers have their numbers in the encoding here, not those of enum mp_register. */
enum { MP_AX, MP_CX, MP_DX, MP_BX, MP_STACK, MP_BP, MP_SI, MP_DI, MP_ZERO = 16 };

/* An instruction as the CPU can run it anywhere: without a segment, and with its memory operand at
 * a 32-bit distance from its end, which is left 0. */
struct mp_stub_code {
    union {
        uint8_t bytes[16]; /* the last is the length */
        uint64_t words[2];
    };
    uint8_t displacement_at; /* 0 without a memory operand */
};

struct mp_operands {
    const struct mp_form *form;
    int64_t displacement, immediate;
    uint8_t length, opcode;
    uint8_t action, access; /* the form's, unless a prefix changes them */
    uint8_t reg;            /* ModRM.reg */
    uint8_t base;           /* without a memory operand: the register in ModRM.rm or the opcode */
    uint8_t index, scale_bits;
    bool in_memory, is_relative, is_thread_local, is_repeated;
    struct mp_stub_code stub_code;
};

/* Reads 32 bytes, of which `size` are code. False if that is no instruction that a trace can run.
 */
bool mp_operands_decode(const uint8_t *code, size_t size, struct mp_operands *operands);
