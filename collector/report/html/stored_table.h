/* stored_table.h: a sink that stores a view's rows, and gives the page those that it needs.
 *
 * Of a long table those are the first rows, and the first under every order that a column gives.
 * The others are added up. So the top of the table is true however it is sorted. The caller owns a
 * table. Use from one thread. */
#pragma once

#include "report/html/string_pool.h"
#include "report/output/table.h"

struct mp_row_limits {
    uint64_t first;    /* rows to keep in the view's order */
    uint64_t sorted;   /* and in each other order */
    uint64_t unsorted; /* in place of both, if the view left rows out */
};

struct mp_stored_table;

/* Borrows the pool. */
struct mp_stored_table *mp_stored_table_new(struct mp_string_pool *pool, bool for_people);
void mp_stored_table_free(struct mp_stored_table *table);
struct mp_sink *mp_stored_table_sink(struct mp_stored_table *table);

/* Once the sink has ended: a View as in page/data.d.ts, without its name and summary. The caller
 * owns it. */
json_t *mp_stored_table_json(struct mp_stored_table *table, struct mp_row_limits limits);
