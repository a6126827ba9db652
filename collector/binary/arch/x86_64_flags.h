/* x86_64_flags.h: the bits of rflags, and condition codes. Only for the x86_64_* files. */
#pragma once

enum mp_flag {
    MP_FLAG_CARRY = 1 << 0,
    MP_FLAG_PARITY = 1 << 2,
    MP_FLAG_ADJUST = 1 << 4,
    MP_FLAG_ZERO = 1 << 6,
    MP_FLAG_SIGN = 1 << 7,
    MP_FLAG_DIRECTION = 1 << 10,
    MP_FLAG_OVERFLOW = 1 << 11,
};

enum { MP_CONDITION_OTHER = 16 }; /* the values below it are the condition codes of the opcodes */
