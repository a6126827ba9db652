/* instruction.h: one machine instruction, reduced to what finding an address needs. The form is the
 * same for every architecture; mp_instruction_decode in binary/arch.h fills it in. Plain values. */
#pragma once

#include "binary/arch.h"
#include "util/access.h"

/* The longest instruction and the smallest page of any architecture. */
enum { MP_MAX_INSTRUCTION_BYTES = 15, MP_CODE_PAGE_BYTES = 4096 };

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
    MP_OP_LEAVE,  /* copies the frame pointer to the stack pointer, and pops it */
    MP_OP_STRING, /* accesses memory through registers that it then advances */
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
    MP_ADDRESSING_THREAD,     /* from the thread pointer, where the word points to itself */
    MP_ADDRESSING_OTHER_BASE, /* from a base that no sample records */
    MP_ADDRESSING_VECTOR,
    MP_ADDRESSING_IRREGULAR, /* the instruction adds a term of its own */
};

/* The address is taken from the registers as they were before the instruction. */
struct mp_memory_operand {
    int64_t displacement;
    /* enum mp_register, or MP_NO_REGISTER. A base of MP_PC stands for the instruction's end. */
    int8_t base, index;
    uint8_t scale;
    uint8_t addressing;
    uint8_t direction; /* 0 if the instruction waits on no data */
    bool is_32_bit;
    uint16_t size_bytes;
};

struct mp_instruction {
    uint64_t address;
    uint64_t target; /* of a direct branch; otherwise 0 */
    uint64_t immediate;
    struct mp_memory_operand memory; /* the explicit operand in preference to the stack */
    struct mp_operand result, left, right;
    uint64_t written_registers; /* a bit for each general register */
    uint16_t written_flags;
    uint8_t length, operation;
    uint8_t condition; /* in the architecture's own numbering */
    bool locked, repeated, pauses;
    uint8_t element_bytes; /* of the vectors that it computes with; 0 for other instructions */
    bool only_moves;       /* a move of any kind of register, or a string move or store */
    bool fetches_and_adds;
    bool fuses; /* may retire as one with a conditional jump that follows */
};

static inline uint64_t mp_instruction_end(const struct mp_instruction *instruction)
{
    return instruction->address + instruction->length;
}

static inline bool mp_instruction_falls_through(const struct mp_instruction *instruction)
{
    return instruction->operation != MP_OP_JUMP && instruction->operation != MP_OP_RETURN &&
           instruction->operation != MP_OP_TRAP;
}

/* Fills in what the instruction tells of an access, and keeps a size or direction already known. */
static inline void mp_instruction_describe(const struct mp_instruction *instruction,
                                           struct mp_access *access)
{
    const struct mp_memory_operand *memory = &instruction->memory;
    if (!access->size_bytes)
        access->size_bytes = memory->size_bytes;
    if (!access->direction)
        access->direction = memory->direction;
    access->locked |= instruction->locked;
    access->base_register = memory->base;
    access->displacement = memory->displacement;
}
