/* export.h: a capture's samples in the formats that other tools read. Use an export from one thread
 * at a time. */
#pragma once

#include "report/query/query.h"

#include <stdio.h>

/* The sum of the samples that agree in everything that an export shows. */
struct mp_export_group {
    const struct mp_stack *stack;
    const struct mp_thread *thread;
    const struct mp_alloc_site *site; /* NULL unless they fell on an object */
    const char *field;                /* "type.field", interned; may be NULL */
    enum mp_resolution resolution;
    uint64_t samples, latency_cycles;
};

struct mp_export {
    struct mp_query *query;
    bool by_latency;     /* for a format that has room for only one weight */
    bool show_arguments; /* of the recorded command */
    GPtrArray *groups;   /* in the order of their first samples */
};

/* Sets export->groups, which borrow from the query. The caller unrefs them, even after a failure.
 * Fails if by_latency is set and the samples have no latency. */
bool mp_export_group_samples(struct mp_export *export, struct mp_error *err);

/* Write errors are left in the stream. */
void mp_export_pprof(const struct mp_export *export, FILE *out);
void mp_export_folded(const struct mp_export *export, FILE *out);
