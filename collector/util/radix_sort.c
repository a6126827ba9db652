#include "util/radix_sort.h"

#include <glib.h>
#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_ITEMS = 48 };

static void insertion_sort(struct mp_keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct mp_keyed item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void sort_by_digit(const struct mp_keyed *from, struct mp_keyed *to, size_t count,
                          unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void mp_sort_keyed(struct mp_keyed *items, size_t count)
{
    if (count <= FEW_ITEMS) {
        insertion_sort(items, count);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].key ^ items[0].key;
    g_autofree struct mp_keyed *spare = g_new(struct mp_keyed, count);
    struct mp_keyed *sorted = items;
    while (varying) {
        unsigned shift = __builtin_ctzll(varying);
        struct mp_keyed *other = sorted == items ? spare : items;
        sort_by_digit(sorted, other, count, shift);
        sorted = other;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    if (sorted != items)
        memcpy(items, sorted, count * sizeof *items);
}
