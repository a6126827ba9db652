/* group_by.h: groups samples by a key, and ranks the groups. */
#ifndef MP_GROUP_BY_H
#define MP_GROUP_BY_H

#include "report/query/query.h"

struct mp_group {
    uint64_t key;
    uint32_t detail; /* such as an object's accessor; a tally keeps that with the most weight */
};

struct mp_group_totals {
    uint64_t key;
    uint64_t latency_cycles; /* the sum */
    uint32_t detail;         /* the heaviest other than 0, or else 0 */
    uint32_t samples;
    uint32_t with_latency, with_address, computing, stores;
    uint32_t with_tlb, tlb_misses; /* if the grouping reads that field */
};

struct mp_grouping {
    uint32_t fields; /* those that classify reads */
    /* Returns false to leave the sample out. The group arrives zeroed. */
    bool (*classify)(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group);
};

/* Joins groups once the scan is over, where the true key is too slow to find for each sample. */
struct mp_regrouping {
    uint64_t (*rekey)(const struct mp_group_totals *part,
                      void *context); /* NULL to keep the keys */
    void *context;
};

/* An array of struct mp_group_totals, heaviest first, which the caller owns. NULL on failure. */
GArray *mp_group_by(struct mp_query *query, const struct mp_grouping *grouping,
                    struct mp_error *err);
GArray *mp_group_by_regrouped(struct mp_query *query, const struct mp_grouping *grouping,
                              struct mp_regrouping regrouping, struct mp_error *err);
/* The share of all samples, or of all latency where the query weighs that. */
double mp_group_percent(const struct mp_query *query, const struct mp_group_totals *tally);

#endif
