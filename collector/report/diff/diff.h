/* diff.h: what changed between the captures taken before a change and those taken after it. Use a
 * comparison from one thread at a time. */
#pragma once

#include "report/diff/match.h"
#include "report/query/query.h"

enum mp_metric {
    MP_METRIC_TIME, /* or latency, accesses or faults, if the source samples those */
    MP_METRIC_SYSTEM_TIME,
    MP_METRIC_ALLOCATIONS,
    MP_METRIC_BYTES,
    MP_METRICS
};
enum mp_unit { MP_UNIT_NS, MP_UNIT_BYTES, MP_UNIT_COUNT };
enum mp_section { MP_SECTION_OBJECTS, MP_SECTION_FUNCTIONS, MP_SECTIONS };

struct mp_metric_info {
    const char *key, *title;
    enum mp_unit unit;
    bool depends_on_speed; /* of the machine */
};

struct mp_diff_total {
    const struct mp_metric_info *info;
    bool known; /* every capture has it */
    struct mp_change change;
};

struct mp_diff_request {
    const char *const *paths; /* those before, then those after, then NULL */
    size_t count[MP_SIDES];
    enum mp_metric metric; /* of the rows */
    struct mp_query_options query;
    bool for_gate; /* for --fail-above: refuse captures whose losses could decide the verdict */
};

struct mp_diff {
    const struct mp_diff_request *request;
    const char *source; /* interned */
    struct mp_diff_total totals[MP_METRICS];
    struct mp_diff_total *total; /* the one for the request's metric */
    double significant_change;   /* the part of that total's change that noise cannot explain */
    bool allows_for_drift;       /* that total's noise covers a change in the machine's speed */
    GArray *rows[MP_SECTIONS];   /* of struct mp_diff_row */
    GPtrArray *warnings;
};

/* Borrows the request until it is freed. NULL for captures that cannot be compared. */
struct mp_diff *mp_diff_compare(const struct mp_diff_request *request, struct mp_error *err);
void mp_diff_free(struct mp_diff *diff);

/* Whether the spread between runs was measured. That takes a side with several captures. */
static inline bool mp_diff_knows_spread(const struct mp_diff *diff)
{
    return diff->request->count[MP_BEFORE] + diff->request->count[MP_AFTER] > MP_SIDES;
}

enum mp_gate_verdict {
    MP_GATE_PASSED,
    MP_GATE_UNSURE, /* the total grew by more than the limit, but noise could explain that */
    MP_GATE_FAILED,
};
/* Tests the total against a limit on its growth. Also gives the growth that is not noise. */
enum mp_gate_verdict mp_diff_gate(const struct mp_diff *diff, double limit_percent,
                                  double *significant_percent);
