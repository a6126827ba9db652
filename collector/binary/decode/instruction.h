/* instruction.h: one x86-64 instruction, reduced to what finding an address needs.
 * This is the only module that sees the decoder. */
#ifndef MP_INSTRUCTION_H
#define MP_INSTRUCTION_H

#include "memprof_arch.h"
#include "util/access.h"

#include <stddef.h>

enum {
    MP_MAX_INSTRUCTION_BYTES = 15,
    MP_CODE_PAGE_BYTES = 4096,
    MP_CALLEE_SAVED = 1 << MP_RBX | 1 << MP_RBP | 1 << MP_RSP | 1 << MP_R12 | 1 << MP_R13 |
                      1 << MP_R14 | 1 << MP_R15,
};

enum mp_flag {
    MP_FLAG_CARRY = 1 << 0,
    MP_FLAG_PARITY = 1 << 2,
    MP_FLAG_ADJUST = 1 << 4,
    MP_FLAG_ZERO = 1 << 6,
    MP_FLAG_SIGN = 1 << 7,
    MP_FLAG_DIRECTION = 1 << 10,
    MP_FLAG_OVERFLOW = 1 << 11,
};

enum mp_operation {
    MP_OP_OTHER, /* leaves unknown values in whatever it writes */
    MP_OP_NOP,
    /* result = left */
    MP_OP_MOVE,
    MP_OP_SIGN_EXTEND,
    MP_OP_LOAD_ADDRESS,
    /* result = left OP right; a comparison has no result */
    MP_OP_ADD,
    MP_OP_SUBTRACT,
    MP_OP_MULTIPLY,
    MP_OP_AND,
    MP_OP_OR,
    MP_OP_XOR,
    MP_OP_SHIFT_LEFT,
    MP_OP_SHIFT_RIGHT,
    MP_OP_SHIFT_SIGNED,
    MP_OP_MOVE_IF, /* result = condition ? right : left */
    MP_OP_SET_IF,
    MP_OP_PUSH,
    MP_OP_POP,
    MP_OP_LEAVE,
    MP_OP_STRING,
    MP_OP_SYSTEM_CALL,
    /* These go to `target`, or else to the value of `left`. */
    MP_OP_JUMP,
    MP_OP_JUMP_IF,
    MP_OP_CALL,
    MP_OP_RETURN,
    MP_OP_TRAP,
};

enum mp_operand_kind {
    MP_OPERAND_NONE,
    MP_OPERAND_REGISTER, /* the low bytes of a general register */
    MP_OPERAND_MEMORY,
    MP_OPERAND_IMMEDIATE,
    MP_OPERAND_OTHER,
};

struct mp_operand {
    uint8_t kind, number, size_bytes;
};

enum mp_addressing {
    MP_ADDRESSING_FLAT,
    MP_ADDRESSING_THREAD,     /* from the thread pointer */
    MP_ADDRESSING_OTHER_BASE, /* from gs, which no sample records */
    MP_ADDRESSING_VECTOR,
    MP_ADDRESSING_IRREGULAR, /* xlat and bit strings add a term of their own */
};

/* The address is taken from the registers as they were before the instruction. */
struct mp_memory_operand {
    int64_t displacement;
    int8_t base, index; /* enum mp_register, or MP_NO_REGISTER; a base of MP_RIP is the end */
    uint8_t scale;
    uint8_t addressing;
    uint8_t direction; /* 0 if the instruction waits on no data */
    bool is_32_bit;
    uint16_t size_bytes;
};

enum { MP_CONDITION_OTHER = 16 }; /* below this, the condition codes of the instruction set */

struct mp_instruction {
    uint64_t address;
    uint64_t target; /* of a direct branch; otherwise 0 */
    uint64_t immediate;
    struct mp_memory_operand memory; /* the explicit operand in preference to the stack */
    struct mp_operand result, left, right;
    uint16_t written_registers, written_flags;
    uint8_t length, operation, condition;
    bool locked, repeated, pauses;
    bool fuses; /* may retire as one with a conditional jump that follows */
};

bool mp_instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                           struct mp_instruction *instruction);
/* Whether some tail of the bytes is a call instruction. */
bool mp_instruction_call_ends(const uint8_t *bytes, size_t size);

static inline uint64_t mp_instruction_end(const struct mp_instruction *instruction)
{
    return instruction->address + instruction->length;
}

static inline bool mp_instruction_falls_through(const struct mp_instruction *instruction)
{
    return instruction->operation != MP_OP_JUMP && instruction->operation != MP_OP_RETURN &&
           instruction->operation != MP_OP_TRAP;
}

#endif
