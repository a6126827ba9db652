#include "report/analysis/top_n.h"

#include <criterion/criterion.h>

enum { ITEMS = 500 };

/* The thousands rank an item, and the rest tells when it was offered. */
static int by_rank(const void *a, const void *b)
{
    return *(const int *)a / 1000 - *(const int *)b / 1000;
}

Test(top_n, keeps_what_a_stable_sort_would_put_first)
{
    static const unsigned limits[] = {0, 1, 7, ITEMS - 1, ITEMS, ITEMS + 1};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autoptr(GArray) all = g_array_new(false, false, sizeof(int));
        g_autoptr(GArray) kept = g_array_new(false, false, sizeof(int));
        struct mp_top_n list = {.items = kept, .limit = limits[i], .compare = by_rank};
        for (int order = 0; order < ITEMS; order++) {
            int item = g_rand_int_range(random, 0, 40) * 1000 + order;
            g_array_append_val(all, item);
            mp_top_n_offer(&list, &item);
        }
        g_array_sort(all, by_rank);
        unsigned count = limits[i] ? MIN(limits[i], ITEMS) : ITEMS;
        cr_assert_eq(mp_top_n_close(&list), ITEMS - count);
        cr_assert_eq(kept->len, count);
        cr_assert_arr_eq(kept->data, all->data, count * sizeof(int));
    }
}
