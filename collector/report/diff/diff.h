/* diff.h: what changed between the captures before a change and those after it. */
#ifndef MP_DIFF_H
#define MP_DIFF_H

#include "report/diff/match.h"
#include "report/query/query.h"

#include <stdio.h>

enum mp_metric {
    MP_METRIC_TIME, /* or what the source samples in its place */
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
};

struct mp_diff_request {
    const char *const *paths; /* those before, then those after, then NULL */
    size_t count[MP_SIDES];
    enum mp_metric metric; /* of the rows */
    struct mp_query_options query;
    bool for_gate; /* refuse captures whose losses could decide the verdict */
};

struct mp_diff {
    const struct mp_diff_request *request;
    char *source;
    struct {
        struct mp_metric_info measure;
        bool known; /* every capture has it */
        struct mp_change change;
    } totals[MP_METRICS];
    double significant_change; /* the part of the change in the metric's total that is no noise */
    bool allows_for_drift;     /* in the metric's noise */
    GArray *rows[MP_SECTIONS]; /* of struct mp_diff_row */
    GPtrArray *warnings;
};

/* Borrows the request until it is freed. NULL for captures that cannot be compared. */
struct mp_diff *mp_diff_compare(const struct mp_diff_request *request, struct mp_error *err);
void mp_diff_free(struct mp_diff *diff);

/* With one capture a side, the spread between runs can only be allowed for. */
static inline bool mp_diff_knows_spread(const struct mp_diff *diff)
{
    return diff->request->count[MP_BEFORE] + diff->request->count[MP_AFTER] > MP_SIDES;
}

/* These are in print.c. */

extern const char *const mp_section_names[MP_SECTIONS];

struct mp_diff_output_options {
    bool hidden[MP_SECTIONS];
    uint64_t top; /* the most rows in a section; 0 for all */
};

void mp_diff_print_text(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                        FILE *out);
void mp_diff_print_json(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                        FILE *out);
/* Has no place for the warnings. */
void mp_diff_print_csv(const struct mp_diff *diff, const struct mp_diff_output_options *layout,
                       FILE *out);
void mp_diff_print_warnings(const struct mp_diff *diff, FILE *out);

#endif
