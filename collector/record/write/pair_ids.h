/* pair_ids.h: gives each distinct pair of numbers an id, from 1 up, in about 20 bytes a pair. Every
 * frame of every stack is looked up here, and a GHashTable would cost an allocation and more cache
 * misses. Use from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct __attribute__((packed, aligned(4))) mp_pair {
    uint32_t first;
    uint64_t second;
};

/* All zero is empty. */
struct mp_pair_ids {
    struct mp_pair *by_id;
    uint32_t *slots; /* ids, by hash */
    uint32_t count, slot_count;
};

uint32_t mp_pair_ids_intern(struct mp_pair_ids *pairs, uint32_t first, uint64_t second,
                            bool *is_new);
void mp_pair_ids_free(struct mp_pair_ids *pairs);
