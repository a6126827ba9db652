/* number_map.h: a hash table from 64-bit numbers to words, for look-ups that are made for every
 * sample. A GHashTable is several times slower, and hashes only the lower half of such a key.
 * The caller owns it. Use from one thread at a time. */
#pragma once

#include "util/hash.h"

#include <glib.h>

struct mp_number_slot {
    uint64_t key;
    uintptr_t value; /* 0 for a free slot */
};

struct mp_number_map {
    struct mp_number_slot *slots;
    unsigned bits;
    size_t count;
};

struct mp_number_map *mp_number_map_new(void);
void mp_number_map_free(struct mp_number_map *map);

static inline void mp_number_map_cleanup(struct mp_number_map **map)
{
    mp_number_map_free(*map);
}
#define MP_AUTO_NUMBER_MAP __attribute__((cleanup(mp_number_map_cleanup)))

/* The key's slot, or the free one where it belongs. */
static inline struct mp_number_slot *mp_number_map_slot(const struct mp_number_map *map,
                                                        uint64_t key)
{
    size_t index = mp_hash_bits(key ^ key >> 29, map->bits), mask = ((size_t)1 << map->bits) - 1;
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

/* 0 if the key is missing. */
static inline uintptr_t mp_number_map_get(const struct mp_number_map *map, uint64_t key)
{
    return map->count ? mp_number_map_slot(map, key)->value : 0;
}

/* The value must not be 0. Returns the one that it replaces, or 0. */
uintptr_t mp_number_map_set(struct mp_number_map *map, uint64_t key, uintptr_t value);

static inline uint64_t mp_pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
