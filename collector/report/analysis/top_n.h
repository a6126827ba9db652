/* top_n.h: the first few of many items, in memory that does not grow with the rest. */
#ifndef MP_TOP_N_H
#define MP_TOP_N_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_shortlist {
    GArray *items;  /* starts empty */
    uint64_t limit; /* 0 for none */
    GCompareFunc compare;

    /* These start zeroed. */
    uint64_t offered;
    bool is_cut; /* the item at the limit is the one to beat */
};

void mp_shortlist_offer(struct mp_shortlist *list, const void *item);
/* Sorts the items; equal ones stay in the order of their offers. Returns how many were left out. */
uint64_t mp_shortlist_close(struct mp_shortlist *list);

#endif
