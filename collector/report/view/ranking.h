/* ranking.h: a listing whose items are groups of samples, heaviest first. It borrows all that it
 * is given. Use from the query's thread. */
#pragma once

#include "report/view/waiting_cells.h"

/* A ranking's columns begin with these, whose cells it fills itself. */
#define MP_RANKING_COLUMNS(COLUMN)                                                                 \
    MP_WEIGHT_COLUMNS(COLUMN, "samples")                                                           \
    COLUMN(MEAN_LATENCY, "mean_latency", "latency", MP_CELL_MEAN)                                  \
    COLUMN(STORES, "stores", "stores", MP_CELL_COUNT)

struct mp_ranking {
    struct mp_listing listing;   /* the ranking provides its items, note and hidden columns */
    struct mp_grouping grouping; /* its context is that of the rows too */
    /* If set, MP_WAITING_COLUMNS come next, and the ranking fills those too. As in mp_view. */
    const char *const *orders;
    enum mp_waiting_subject subject;
    /* May add groups without samples, before they are sorted by waiting. May be NULL. */
    void (*add_groups)(struct mp_query *query, GArray *groups, void *context);
    bool needs_latency; /* samples of time are shared out by their traces; faults give no rows */
    bool hides_samples; /* text output omits the column of samples */
    bool in_key_order;  /* for people; programs always get the heaviest row first */
    char *(*make_note)(const struct mp_query *query); /* for a table with rows; may be NULL */
};

bool mp_ranking_render(const struct mp_ranking *ranking, const struct mp_view_request *request);

/* The name of the site with the most weight in the group. */
struct mp_cell mp_main_object_cell(struct mp_row *row);
/* How much of a group's time was at memory accesses; not known unless samples weigh time. */
struct mp_cell mp_memory_cell(const struct mp_row *row);
