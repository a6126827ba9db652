/* listing.h: writes an array of items as a table, with --top and the notes that all views share.
 * A view only says which cells an item has. A listing borrows all that it is given.
 * Use from the query's thread. */
#pragma once

#include "report/analysis/traffic.h"
#include "report/query/group_by.h"
#include "report/view/view.h"

#define MP_NO_OBJECTS_NOTE "No sample fell on an object."

struct mp_row {
    const struct mp_listing *listing;
    const struct mp_view_request *request;
    struct mp_query *query;
    union {
        const void *item;
        const struct mp_group_totals *group; /* in a ranking */
    };
    void *context;
    bool for_people; /* otherwise nobody reads the asides */
    bool failed;     /* describe sets this, and fills request->err, to end the table */

    /* For listing.c alone. */
    struct mp_cell cells[MP_MAX_COLUMNS];
    GPtrArray *texts, *lists;
    guint used_lists;
};

/* The cells arrive as not known. */
typedef void mp_row_describer(struct mp_row *row, struct mp_cell *cells);

struct mp_listing {
    const struct mp_column *columns;
    size_t column_count;
    const GArray *items;
    mp_row_describer *describe;
    void *context;
    const char *note;                /* may be NULL */
    const char *if_empty;            /* replaces the note if there are no items; may be NULL */
    bool needs_no_samples;           /* otherwise a lack of samples replaces either note */
    uint64_t hidden_columns;         /* from people: a bit for each */
    uint64_t omitted;                /* items that the analysis has left out */
    mp_row_describer *describe_last; /* for one more row, after the items; may be NULL */
};

bool mp_listing_render(const struct mp_listing *listing, const struct mp_view_request *request);

/* Writes the cells and clears them, for an item that takes several rows. */
void mp_row_next(struct mp_row *row);
/* The text, and the empty list, last until the row has been written. */
struct mp_cell mp_row_text(struct mp_row *row, const char *format, ...) G_GNUC_PRINTF(2, 3);
GPtrArray *mp_row_list(struct mp_row *row);

/* A view lists its columns once, each as COLUMN(INDEX, key, title, type). MP_DEFINE_COLUMNS turns
 * that list into the array `columns`, and an enum of the indexes that ends with COLUMNS. */
#define MP_COLUMN_INDEX(index, key, title, type) index,
#define MP_COLUMN_ENTRY(index, key, title, type) {key, title, type},
#define MP_DEFINE_COLUMNS(LIST)                                                                    \
    enum { LIST(MP_COLUMN_INDEX) COLUMNS };                                                        \
    static const struct mp_column columns[COLUMNS] = {LIST(MP_COLUMN_ENTRY)}

/* The two columns that most tables begin with, and their cells. */
#define MP_WEIGHT_COLUMNS(COLUMN, samples_title)                                                   \
    COLUMN(SHARE, "percent", "share", MP_CELL_PERCENT)                                             \
    COLUMN(SAMPLES, "samples", samples_title, MP_CELL_COUNT)
enum { MP_SHARE_COLUMN, MP_SAMPLES_COLUMN, MP_WEIGHT_COLUMN_COUNT };
void mp_row_set_weight(struct mp_row *row, const struct mp_weight *weight);

struct mp_cell mp_remote_cell(const struct mp_numa_weight *weight);
struct mp_cell mp_site_cell(const struct mp_alloc_site *site);
/* Without an aside, for a table whose subject is something else. Both accept NULL. */
struct mp_cell mp_compact_site_cell(struct mp_row *row, const struct mp_alloc_site *site);
struct mp_cell mp_function_cell(const struct mp_row *row, const struct mp_function *function);
struct mp_cell mp_tid_cell(const struct mp_thread *thread); /* accepts NULL */
struct mp_cell mp_node_cell(int node);
/* Appends lead and text to a list of remarks, unless text is NULL. */
void mp_aside_append(GString *aside, const char *lead, const char *text);

/* Why a view would be empty because there are no samples to look at; NULL if there are some. */
const char *mp_why_no_samples(const struct mp_query *query);
/* Appends how many samples an analysis could not use, unless count is 0. Without that, finding
 * nothing in the others would look like an all-clear. */
void mp_note_left_out(GString *note, const struct mp_query *query, uint64_t count);
/* A note, which the caller frees; NULL if all stacks are whole. */
char *mp_note_cut_stacks(const struct mp_query *query);
