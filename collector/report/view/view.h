/* view.h: the table of views. A view reads a query and writes one table to a sink. It keeps no
 * state between calls. */
#pragma once

#include "report/output/table.h"
#include "report/query/query.h"

enum mp_tree { MP_TREE_NONE, MP_TREE_TOP_DOWN, MP_TREE_BOTTOM_UP };

struct mp_view_options {
    uint64_t top; /* the most rows to give; 0 for all */
    bool by_block;
    enum mp_tree tree;
    size_t order; /* an index into the view's orders */
    size_t unit;  /* an index into the view's units */
};

/* What a view is called with. All of it is borrowed. */
struct mp_view_request {
    struct mp_query *query;
    const struct mp_view_options *options;
    struct mp_sink *sink;
    struct mp_error *err;
};

struct mp_view {
    const char *name, *summary;
    const char *const *units; /* what --by takes, the default first; NULL-terminated, or NULL */
    /* One of these two is set. */
    const struct mp_ranking *ranking;
    bool (*render)(const struct mp_view_request *request);
    const char *const *orders; /* what --sort takes, the default first; NULL-terminated, or NULL */
    /* What it reads that waiting may not. Storing those at once spares a pass through the capture.
     */
    uint32_t further_fields;
    bool shows_code;   /* and so is no table in an HTML report */
    bool lists_events; /* its rows grow with the run's length, and not with the program's size */
};

/* A new view is a row here, and a file view_NAME.c that defines mp_NAME_view. */
/* clang-format off */
#define MP_VIEWS(VIEW) \
    VIEW(objects)      \
    VIEW(regions)      \
    VIEW(functions)    \
    VIEW(stacks)       \
    VIEW(lines)        \
    VIEW(source)       \
    VIEW(allocations)  \
    VIEW(fields)       \
    VIEW(sharing)      \
    VIEW(threads)      \
    VIEW(processes)    \
    VIEW(sched)        \
    VIEW(samples)      \
    VIEW(levels)       \
    VIEW(latency)      \
    VIEW(numa)         \
    VIEW(flow)         \
    VIEW(pages)        \
    VIEW(footprint)    \
    VIEW(arenas)       \
    VIEW(advice)
/* clang-format on */

#define MP_DECLARE_VIEW(name) extern const struct mp_view mp_##name##_view;
MP_VIEWS(MP_DECLARE_VIEW)

/* NULL-terminated. The first is the default. */
extern const struct mp_view *const mp_views[];

const struct mp_view *mp_view_find(const char *name); /* NULL if there is none */
bool mp_view_render(const struct mp_view *view, struct mp_query *query,
                    const struct mp_view_options *options, struct mp_sink *sink,
                    struct mp_error *err);

/* How many of a view's rows to give. */
static inline uint64_t mp_view_limit(const struct mp_view_options *options, uint64_t rows)
{
    return options->top ? MIN(options->top, rows) : rows;
}
