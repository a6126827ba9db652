#include "util/number_map.h"

enum { FIRST_BITS = 3 };

struct mp_number_map *mp_number_map_new(void)
{
    struct mp_number_map *map = g_new(struct mp_number_map, 1);
    *map = (struct mp_number_map){g_new0(struct mp_number_slot, 1 << FIRST_BITS), FIRST_BITS, 0};
    return map;
}

void mp_number_map_free(struct mp_number_map *map)
{
    g_free(map->slots);
    g_free(map);
}

static void grow(struct mp_number_map *map)
{
    g_autofree struct mp_number_slot *old = map->slots;
    size_t old_size = (size_t)1 << map->bits++;
    map->slots = g_new0(struct mp_number_slot, 2 * old_size);
    for (size_t i = 0; i < old_size; i++) {
        if (old[i].value)
            *mp_number_map_slot(map, old[i].key) = old[i];
    }
}

uintptr_t mp_number_map_set(struct mp_number_map *map, uint64_t key, uintptr_t value)
{
    struct mp_number_slot *slot = mp_number_map_slot(map, key);
    uintptr_t replaced = slot->value;
    *slot = (struct mp_number_slot){key, value};
    if (!replaced && ++map->count >> (map->bits - 1))
        grow(map);
    return replaced;
}
