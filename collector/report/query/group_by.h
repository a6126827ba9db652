/* group_by.h: groups the selected samples by a key, and ranks the groups.
 * Use from the query's thread. */
#pragma once

#include "report/query/query.h"

#define MP_NO_GROUP UINT64_MAX
/* Marks a part id that is the location of a script's line, in place of its function. */
#define MP_SCRIPT_LINE_PART (UINT32_C(1) << 31)

struct mp_group_totals {
    uint64_t key;
    uint64_t latency_cycles; /* the sum */
    /* The id of the site with the most weight in the group, or of the accessor; 0 for none. */
    uint32_t part_id;
    uint32_t samples;
    uint32_t with_latency, with_address, computing, stores;
    uint32_t with_tlb, tlb_misses; /* if the grouping reads that field */
    /* If the grouping adds up waiting. The evidence is that of its typical waiting sample. */
    uint32_t evidence_lead;
    const void *evidence;
    struct mp_waiting_sum waiting;
};

/* What a group's part_id names. */
enum mp_group_part {
    MP_PART_SITE,
    MP_PART_ACCESSOR, /* see mp_sites_accessor */
    MP_PART_NONE,     /* which is quicker */
};

struct mp_grouping {
    uint32_t fields;                                    /* those that key_of reads */
    uint64_t (*key_of)(const struct mp_sample *sample); /* MP_NO_GROUP to leave the sample out */
    enum mp_group_part part;
    /* Replaces the keys after the scan, which joins groups. It is for keys that are too slow to
     * find for each sample. May be NULL. */
    uint64_t (*rekey)(const struct mp_query *query, const struct mp_group_totals *part,
                      void *context);
    void *context;
    /* See mp_waiting_extend. Both may be NULL. */
    const void *(*add_waiting)(const void *waiting, enum mp_waiting_subject subject,
                               const struct mp_sample *sample, struct mp_waiting_sum *sum);
    const void *waiting;
    enum mp_waiting_subject waiting_subject;
    const bool *stacks; /* which to take, by mp_stack_slot; NULL for all */
};

/* The fields that every grouping reads, besides its own. */
static inline uint32_t mp_group_fields(const struct mp_query *query)
{
    return MP_SITE_NEEDS |
           (query->kind == MP_SAMPLES_ACCESSES ? MP_NEED(LATENCY) | MP_NEED(DIRECTION) : 0);
}

/* An array of struct mp_group_totals, heaviest first, which the caller owns. NULL on failure. */
GArray *mp_group_by(struct mp_query *query, const struct mp_grouping *grouping,
                    struct mp_error *err);
/* Keeps the order of groups that wait equally. */
void mp_groups_sort_by_waiting(GArray *groups);
/* As mp_group_by, with site ids as keys. A sample may have an object without having an address. */
GArray *mp_group_by_site(struct mp_query *query, bool needs_address, struct mp_error *err);

/* A key for the sample's code, which rekey can turn into a function or a line. It is the location,
 * or for a script the whole stack, since a frame further out may stand for it. */
uint64_t mp_code_key(const struct mp_sample *sample);
/* A stack that has what the key says. */
struct mp_stack mp_code_key_stack(const struct mp_query *query, uint64_t key);

static inline double mp_group_percent(const struct mp_query *query,
                                      const struct mp_group_totals *group)
{
    return mp_query_percent(query, group->samples, group->latency_cycles);
}
