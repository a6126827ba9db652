/* ranking.h: what the views that rank groups of samples have in common. */
#ifndef MP_RANKING_H
#define MP_RANKING_H

#include "report/query/group_by.h"
#include "report/view/view.h"

struct mp_ranked_row {
    const struct mp_query *query;
    const struct mp_group_totals *tally;
    const GArray *tallies; /* all the rows, of which the first shown_count are given */
    size_t shown_count;
    GString *scratch; /* empty; for a text that must last until the row has been written */
    bool for_people;  /* otherwise asides go unread */
    void *context;    /* that of the regrouping */
};

struct mp_ranking {
    struct mp_grouping grouping;
    struct mp_regrouping regrouping;
    /* These follow the share, samples, mean latency and stores. */
    const struct mp_column *columns;
    size_t column_count;
    /* Sets one cell for each of the columns. The cells arrive as not known. */
    bool (*describe)(const struct mp_ranked_row *row, struct mp_cell *cells, struct mp_error *err);
    bool needs_hardware; /* its rows are not shares of time */
    bool hides_samples;  /* from people, to leave room for the names */
    bool in_key_order;   /* for people; programs always get the heaviest row first */
    const char *if_empty;
    char *(*make_note)(const struct mp_query *query); /* for a table with rows; may be NULL */
};

bool mp_ranking_render(const struct mp_ranking *ranking, struct mp_query *query,
                       const struct mp_view_options *options, struct mp_sink *sink,
                       struct mp_error *err);

/* Why a view would be empty because there are no samples to look at; NULL if there are some. */
const char *mp_ranking_why_no_samples(const struct mp_query *query);
/* A note, which the caller frees; NULL if all stacks are whole. */
char *mp_ranking_count_cut_stacks(const struct mp_query *query);
/* The id of the sample's site, or 0: a detail for views that name each row's main object. */
uint32_t mp_ranking_site_id(const struct mp_query *query, const struct mp_sample *sample);
/* The name of the site that is the row's detail. */
struct mp_cell mp_ranking_main_object_cell(const struct mp_ranked_row *row);
/* How much of a row's time was at memory accesses; not known unless samples weigh time. */
struct mp_cell mp_ranking_memory_cell(const struct mp_ranked_row *row);

#endif
