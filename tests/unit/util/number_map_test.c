#include "util/number_map.h"

#include <criterion/criterion.h>

Test(number_map, keeps_every_key_while_it_grows)
{
    enum { KEYS = 5000 };
    MP_AUTO_NUMBER_MAP struct mp_number_map *map = mp_number_map_new();
    cr_assert_eq(mp_number_map_get(map, 0), 0);
    for (uint32_t i = 0; i < KEYS; i++)
        cr_assert_eq(mp_number_map_set(map, mp_pair_key(i, 0), i + 1), 0);
    cr_assert_eq(mp_number_map_set(map, mp_pair_key(0, 0), 1), 1);
    cr_assert_eq(map->count, KEYS);
    for (uint32_t i = 0; i < KEYS; i++) {
        cr_assert_eq(mp_number_map_get(map, mp_pair_key(i, 0)), i + 1);
        cr_assert_eq(mp_number_map_get(map, mp_pair_key(i, 1)), 0);
    }
}

/* As for the thousands of instructions that use one object. */
Test(number_map, keys_that_share_a_half_do_not_pile_up)
{
    enum { KEYS = 20000, MOST_IN_A_ROW = 200 };
    MP_AUTO_NUMBER_MAP struct mp_number_map *map = mp_number_map_new();
    for (uint32_t i = 0; i < KEYS; i++) {
        mp_number_map_set(map, mp_pair_key(i, 7), 1);
        mp_number_map_set(map, mp_pair_key(7, i), 1);
    }
    for (size_t i = 0, in_a_row = 0; i < (size_t)1 << map->bits; i++) {
        in_a_row = map->slots[i].value ? in_a_row + 1 : 0;
        cr_assert_lt(in_a_row, MOST_IN_A_ROW);
    }
}
