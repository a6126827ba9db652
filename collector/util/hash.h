/* hash.h: hashes that are the same in every run, so that ids may be made from them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MP_TEXT_HASH_START UINT64_C(0xcbf29ce484222325)

/* Adds the text and its end to a hash, by FNV-1a. */
static inline uint64_t mp_text_hash(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

/* Spreads a key over a table of 2^bits slots. */
static inline size_t mp_hash_bits(uint64_t key, unsigned bits)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return key * golden_ratio >> (64 - bits);
}
