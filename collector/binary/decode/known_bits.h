/* known_bits.h: arithmetic on 64-bit values of which only some bits are known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is a value of which nothing is known. */
struct mp_bits {
    uint64_t value; /* zero where not known */
    uint64_t known;
};

static inline struct mp_bits mp_bits_of(uint64_t value)
{
    return (struct mp_bits){value, UINT64_MAX};
}

static inline bool mp_bits_are_known(struct mp_bits bits)
{
    return bits.known == UINT64_MAX;
}

static inline uint64_t mp_bits_greatest(struct mp_bits bits)
{
    return bits.value | ~bits.known;
}

static inline uint64_t mp_bits_mask(unsigned size_bytes)
{
    return size_bytes >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * size_bytes) - 1;
}

/* Forgets the bits outside the mask. */
static inline struct mp_bits mp_bits_keep(struct mp_bits bits, uint64_t mask)
{
    return (struct mp_bits){bits.value & mask, bits.known & mask};
}

static inline struct mp_bits mp_bits_zero_extend(struct mp_bits bits, unsigned size_bytes)
{
    uint64_t mask = mp_bits_mask(size_bytes);
    return (struct mp_bits){bits.value & mask, bits.known | ~mask};
}

static inline struct mp_bits mp_bits_shift_left(struct mp_bits bits, unsigned count)
{
    return (struct mp_bits){bits.value << count, ~(~bits.known << count)};
}

static inline struct mp_bits mp_bits_shift_right(struct mp_bits bits, unsigned count)
{
    return (struct mp_bits){bits.value >> count, ~(~bits.known >> count)};
}

static inline struct mp_bits mp_bits_shift_signed(struct mp_bits bits, unsigned count)
{
    return (struct mp_bits){(uint64_t)((int64_t)bits.value >> count),
                            (uint64_t)((int64_t)bits.known >> count)};
}

static inline struct mp_bits mp_bits_sign_extend(struct mp_bits bits, unsigned size_bytes)
{
    unsigned spare = (64 - 8 * size_bytes) % 64;
    return mp_bits_shift_signed(mp_bits_shift_left(bits, spare), spare);
}

/* A bit of a sum is known where both inputs are, and the carry is the same at either extreme. */
static inline struct mp_bits mp_bits_add(struct mp_bits a, struct mp_bits b)
{
    uint64_t least = a.value + b.value, greatest = mp_bits_greatest(a) + mp_bits_greatest(b);
    return mp_bits_keep(mp_bits_of(least), a.known & b.known & ~(least ^ greatest));
}

static inline struct mp_bits mp_bits_subtract(struct mp_bits a, struct mp_bits b)
{
    uint64_t least = a.value - mp_bits_greatest(b), greatest = mp_bits_greatest(a) - b.value;
    return mp_bits_keep(mp_bits_of(least), a.known & b.known & ~(least ^ greatest));
}

static inline struct mp_bits mp_bits_multiply(struct mp_bits a, struct mp_bits b)
{
    uint64_t both = a.known & b.known;
    return mp_bits_keep(mp_bits_of(a.value * b.value), both & ~(both + 1));
}

static inline struct mp_bits mp_bits_and(struct mp_bits a, struct mp_bits b)
{
    uint64_t ones = a.value & b.value;
    return (struct mp_bits){ones, ones | ~mp_bits_greatest(a) | ~mp_bits_greatest(b)};
}

static inline struct mp_bits mp_bits_or(struct mp_bits a, struct mp_bits b)
{
    uint64_t ones = a.value | b.value;
    return (struct mp_bits){ones, ones | (a.known & b.known)};
}

static inline struct mp_bits mp_bits_xor(struct mp_bits a, struct mp_bits b)
{
    return mp_bits_keep(mp_bits_of(a.value ^ b.value), a.known & b.known);
}

/* What holds whichever of the two it is. */
static inline struct mp_bits mp_bits_either(struct mp_bits a, struct mp_bits b)
{
    return mp_bits_keep(a, b.known & ~(a.value ^ b.value));
}

/* Adds what `other` knows to *bits. If the two contradict each other, changes nothing and fails. */
static inline bool mp_bits_learn(struct mp_bits *bits, struct mp_bits other)
{
    if ((bits->value ^ other.value) & bits->known & other.known)
        return false;
    bits->value |= other.value;
    bits->known |= other.known;
    return true;
}
