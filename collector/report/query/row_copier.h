/* row_copier.h: adds the rows of captures to one database, giving them new ids.
 *
 * It follows the column names in schema.sql, so most new tables need nothing here: a column X_id
 * refers to the table X, any *_type_id to type, and parent_id and caller_id to their own; time_ns,
 * start_ns and end_ns are instants. A table whose equal rows must be joined needs a rule in
 * row_copier.c. The caller owns a copier. Use from one thread. */
#pragma once

#include "capture/reader.h"

#include <stdint.h>

struct mp_row_copier;

/* Borrows a blank capture until it is freed. */
struct mp_row_copier *mp_row_copier_new(struct mp_reader *target, struct mp_error *err);
void mp_row_copier_free(struct mp_row_copier *copier); /* accepts NULL */

/* What sets the captures of one host apart from those of others. */
struct mp_host_shift {
    uint64_t shift_ns; /* added to every instant */
    uint64_t salt;     /* added to numbers that are unique only within a host */
};

/* Where captures disagree about the machine, a CPU's node becomes -1. */
bool mp_row_copier_copy(struct mp_row_copier *copier, struct mp_reader *source,
                        struct mp_host_shift host, struct mp_error *err);
