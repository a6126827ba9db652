/* listing.h: what the views share that list the rows of an analysis. */
#ifndef MP_LISTING_H
#define MP_LISTING_H

#include "report/query/site_index.h"
#include "report/view/view.h"

struct mp_listed_row {
    const struct mp_query *query;
    const void *item;
    struct mp_cell *cells; /* they arrive as not known */
    GStringChunk *texts;
};

struct mp_listing {
    const struct mp_column *columns;
    size_t column_count;
    GArray *items;
    void (*describe)(const struct mp_listed_row *row);
    const char *note;     /* may be NULL */
    const char *if_empty; /* may be NULL, for a note that no sample fell on an object */
    uint64_t omitted;     /* items that the analysis has left out */
};

void mp_listing_render(const struct mp_listing *listing, const struct mp_query *query,
                       const struct mp_view_options *options, struct mp_sink *sink);

/* Sets the two cells that most rows begin with. */
void mp_listing_set_load(const struct mp_listed_row *row, const struct mp_sample_sum *load);
#define MP_LOAD_COLUMNS(samples_title)                                                             \
    {"percent", "share", MP_CELL_PERCENT},                                                         \
    {                                                                                              \
        "samples", samples_title, MP_CELL_COUNT                                                    \
    }
enum { MP_LOAD_COLUMN_COUNT = 2 };

/* A text that lasts until the row has been written. */
struct mp_cell mp_listing_text(const struct mp_listed_row *row, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
struct mp_cell mp_listing_remote_cell(const struct mp_sample_sum *load);
struct mp_cell mp_listing_site_cell(const struct mp_alloc_site *site);
struct mp_cell mp_listing_tid_cell(const struct mp_thread *thread); /* accepts NULL */
struct mp_cell mp_listing_node_cell(int node);

#endif
