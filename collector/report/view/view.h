/* view.h: the table of views. A new view is one file and one row in view.c. */
#ifndef MP_VIEW_H
#define MP_VIEW_H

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

struct mp_view {
    const char *name, *summary;
    const char *const *units; /* what --by takes, the default first; NULL-terminated, or NULL */
    /* One of these two is set. */
    const struct mp_ranking *ranking;
    bool (*render)(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err);
    const char *const *orders; /* what --sort takes, the default first; NULL-terminated, or NULL */
};

extern const struct mp_view mp_numa_view, mp_flow_view, mp_pages_view, mp_footprint_view,
    mp_arenas_view;
extern const struct mp_view mp_objects_view, mp_regions_view, mp_functions_view, mp_threads_view,
    mp_samples_view, mp_levels_view, mp_latency_view;
extern const struct mp_view mp_stacks_view, mp_lines_view, mp_allocations_view;
extern const struct mp_view mp_fields_view, mp_sharing_view, mp_advice_view;
extern const struct mp_view mp_processes_view, mp_sched_view;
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

#endif
