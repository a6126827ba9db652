/* radix_sort.h: sorts by a 64-bit key. With millions of rows, a sort that compares would take most
 * of a report's time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct __attribute__((packed, aligned(4))) mp_keyed {
    uint64_t key;
    uint32_t index; /* of the row that has the key */
};

/* Lowest key first. Items with equal keys keep their order. */
void mp_sort_keyed(struct mp_keyed *items, size_t count);
