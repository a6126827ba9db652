/* advice.h: what to change in a program, or why there is nothing to say. docs/advice.md gives the
 * rules with their reasons. Wrong advice is worse than none, so each rule stays silent in doubt. */
#ifndef MP_ADVICE_H
#define MP_ADVICE_H

#include "report/query/query.h"

struct mp_finding {
    const char *kind; /* "false sharing" */
    const struct mp_alloc_site *site;
    const char *code; /* the most sampled access: "function (file:line)" */
    const char *evidence, *change;
    uint64_t samples;
    double percent; /* at stake: a share as in every other view, and more than a fix can save */
};

struct mp_advice {
    GArray *findings;     /* struct mp_finding, heaviest first */
    const char *why_none; /* a clause; NULL if there are findings */

    /* Private. */
    GStringChunk *strings;
};

/* Borrows the query until it is freed. NULL on failure. */
struct mp_advice *mp_advice_find(struct mp_query *query, struct mp_error *err);
void mp_advice_free(struct mp_advice *advice); /* accepts NULL */

#endif
