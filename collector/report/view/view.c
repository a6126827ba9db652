#include "report/view/view.h"

#include "report/view/ranking.h"

#include <string.h>

const struct mp_view *const mp_views[] = {
    &mp_objects_view,   &mp_regions_view, &mp_functions_view,
    &mp_stacks_view,    &mp_lines_view,   &mp_allocations_view,
    &mp_fields_view,    &mp_sharing_view, &mp_threads_view,
    &mp_processes_view, &mp_sched_view,   &mp_samples_view,
    &mp_levels_view,    &mp_latency_view, &mp_numa_view,
    &mp_flow_view,      &mp_pages_view,   &mp_footprint_view,
    &mp_arenas_view,    &mp_advice_view,  NULL,
};

const struct mp_view *mp_view_find(const char *name)
{
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        if (strcmp((*view)->name, name) == 0)
            return *view;
    }
    return NULL;
}

bool mp_view_render(const struct mp_view *view, struct mp_query *query,
                    const struct mp_view_options *options, struct mp_sink *sink,
                    struct mp_error *err)
{
    return view->ranking ? mp_ranking_render(view->ranking, query, options, sink, err)
                         : view->render(query, options, sink, err);
}
