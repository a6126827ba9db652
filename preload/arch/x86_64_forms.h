/* x86_64_forms.h: what the tracer knows about each form of instruction. Zydis cannot go into the
 * target, so scripts/x86_64_make_forms.c asks it about every opcode at build time. Constants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mp_action {
    MP_ACTION_STOP,   /* not valid, or not safe */
    MP_ACTION_LOCKED, /* its line is timed, and then the trace stops */
    /* The CPU runs these itself, on a copy of their memory operand. */
    MP_ACTION_NATIVE,
    MP_ACTION_DIVIDE,
    MP_ACTION_DIVIDE_SIGNED,
    /* The rest would move the real instruction or stack pointer, or use the real address. */
    MP_ACTION_NOTHING,
    MP_ACTION_PREFETCH,
    MP_ACTION_LOAD_ADDRESS,
    MP_ACTION_PUSH,
    MP_ACTION_POP,
    MP_ACTION_LEAVE,
    MP_ACTION_JUMP,
    MP_ACTION_JUMP_IF,
    MP_ACTION_CALL,
    MP_ACTION_RETURN,
    MP_ACTION_COPY_STRING,
    MP_ACTION_FILL_STRING,
};

/* Sets of instructions that CPUs have whole or not at all. */
enum mp_feature {
    MP_FEATURE_BASE,
    MP_FEATURE_SSE4,
    MP_FEATURE_AES,
    MP_FEATURE_AVX,
    MP_FEATURE_AVX2,
    MP_FEATURE_ADX,
    MP_FEATURE_SHA,
    MP_FEATURE_AVX512,
    MP_FEATURE_AVX512_VBMI2,
    MP_FEATURE_COUNT
};

/* The fields of a prefix that some forms reserve. Using such a field raises SIGILL. */
enum mp_prefix_field {
    MP_USES_R = 1 << 0,
    MP_USES_X = 1 << 1,
    MP_USES_B = 1 << 2,
    MP_USES_HIGH_R = 1 << 3,  /* EVEX.R' */
    MP_USES_V = 1 << 4,       /* the low three bits of vvvv */
    MP_USES_UPPER_V = 1 << 5, /* its fourth */
    MP_USES_HIGH_V = 1 << 6,  /* EVEX.V' */
    MP_USES_MASK = 1 << 7,
    MP_USES_ZEROING = 1 << 8,
    MP_USES_LAST = MP_USES_ZEROING,
};

struct mp_form {
    uint16_t allowed_fields; /* enum mp_prefix_field */
    uint8_t action, feature;
    uint8_t operand_bytes; /* of the memory operand, if there is one */
    uint8_t access;        /* what it does to that operand: enum mp_step_flag */
    uint8_t immediate_bytes;
    uint8_t displacement_scale; /* EVEX multiplies a one-byte displacement */
    bool has_modrm;
};

/* A row holds the 256 opcodes of one opcode map, under one combination of the prefix fields that
 * select an instruction. Maps count from 0; `repeat` is 0, or 1 for F3 and 2 for F2. */
enum {
    MP_FIRST_VEX_ROW = 4 * 12,
    MP_FIRST_EVEX_ROW = MP_FIRST_VEX_ROW + 3 * 16,
    MP_FORM_ROWS = MP_FIRST_EVEX_ROW + 3 * 64,
};

static inline unsigned mp_legacy_row(unsigned map, unsigned repeat, bool is_16_bit, bool w)
{
    return map * 12 + repeat * 4 + is_16_bit * 2 + w;
}

static inline unsigned mp_vex_row(unsigned map, unsigned pp, bool w, bool l)
{
    return MP_FIRST_VEX_ROW + (map - 1) * 16 + pp * 4 + w * 2 + l;
}

/* llb is the vector length and the broadcast bit, as they lie in the prefix. */
static inline unsigned mp_evex_row(unsigned map, unsigned pp, bool w, unsigned llb)
{
    return MP_FIRST_EVEX_ROW + (map - 1) * 64 + pp * 16 + w * 8 + llb;
}

/* An opcode has a form for each ModRM.reg: eight with a memory operand, then eight without. */
enum { MP_GROUP_FORMS = 16 };

extern const uint16_t mp_opcode_groups[MP_FORM_ROWS][256] __attribute__((visibility("hidden")));
extern const uint16_t mp_group_forms[][MP_GROUP_FORMS] __attribute__((visibility("hidden")));
extern const struct mp_form mp_forms[] __attribute__((visibility("hidden")));
