/* proposer.h: turns a change and some sites into proposals, or says why this machine, the allocator
 * or the sites rule it out. These fail only if the capture cannot be read. */
#pragma once

#include "try/proposal.h"

/* All of it is borrowed. */
struct mp_proposer {
    struct mp_query *query;
    GPtrArray *proposals; /* no proposal is added twice */
    GArray *skipped;
};

/* The heaviest site comes first. */
bool mp_propose(struct mp_proposer *proposer, enum mp_change_kind change, const GPtrArray *sites,
                struct mp_error *err);
/* The setting that puts the site on huge pages with all the rest of its heap, if there is one. */
bool mp_propose_huge_heap(struct mp_proposer *proposer, const struct mp_alloc_site *site,
                          struct mp_error *err);
