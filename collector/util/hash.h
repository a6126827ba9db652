/* text_hash.h: a hash of names that is the same in every run, so that ids may be made from it. */
#ifndef MP_TEXT_HASH_H
#define MP_TEXT_HASH_H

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

#endif
