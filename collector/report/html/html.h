/* html.h: a whole capture as one self-contained web page. Keeps no state. */
#pragma once

#include "report/query/query.h"

enum { MP_HTML_DEFAULT_TOP = 200 };

/* The caller frees the page. top is the most rows in a view's table, or 0 for as many as fit.
 * On failure: NULL, with *err filled. */
char *mp_html_render(struct mp_query *query, uint64_t top, bool show_arguments,
                     struct mp_error *err);
