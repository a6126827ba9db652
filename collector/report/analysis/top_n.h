/* top_n.h: the first few of many items, in memory that does not grow with the rest. The caller
 * owns the array. Use from one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_top_n {
    GArray *items;  /* starts empty */
    uint64_t limit; /* 0 for none, which may be replaced by a limit at any time */
    GCompareFunc compare;

    /* These start zeroed. */
    uint64_t offered;
    bool is_cut; /* a new item must sort before the one at the limit */
};

void mp_top_n_offer(struct mp_top_n *list, const void *item);
/* Sorts the items; equal ones stay in the order of their offers. Returns how many were left out. */
uint64_t mp_top_n_close(struct mp_top_n *list);
