#include "report/view/view.h"

#include "report/view/ranking.h"

#include <string.h>

#define VIEW_ROW(name) &mp_##name##_view,
const struct mp_view *const mp_views[] = {MP_VIEWS(VIEW_ROW) NULL};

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
    struct mp_view_request request = {query, options, sink, err};
    /* Programs get the run's waiting with every view. */
    if (!sink->for_people) {
        mp_query_keep(query, mp_query_available(query, view->further_fields));
        if (!mp_waiting_of(query, err))
            return false;
    }
    return view->ranking ? mp_ranking_render(view->ranking, &request) : view->render(&request);
}
