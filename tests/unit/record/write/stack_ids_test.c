#include "record/write/stack_ids.h"

#include <criterion/criterion.h>

Test(stack_ids, equal_links_get_equal_ids_and_new_ones_the_next)
{
    struct mp_stack_ids stacks = {0};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        uint32_t id = g_rand_boolean(random) ? 0 : UINT32_MAX;
        for (int depth = g_rand_int_range(random, 1, 20); depth > 0; depth--) {
            struct mp_stack_link link = {id, g_rand_int_range(random, 1, 4)};
            void *key = GSIZE_TO_POINTER(mp_pair_key(link.location_id, link.caller_id));
            bool is_new, was_known = g_hash_table_contains(known, key);
            if (!was_known)
                g_hash_table_insert(known, key, GUINT_TO_POINTER(g_hash_table_size(known) + 1));
            id = mp_stack_ids_intern(&stacks, link, &is_new);
            if (is_new == was_known || id != GPOINTER_TO_UINT(g_hash_table_lookup(known, key)))
                cr_assert_fail("round %d gave id %u", round, id);
        }
    }
    cr_expect_eq(stacks.count, g_hash_table_size(known));
    mp_stack_ids_free(&stacks);
}
