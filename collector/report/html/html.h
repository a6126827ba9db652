/* html.h: a whole capture as one self-contained web page. Keeps no state. */
#pragma once

#include "report/query/query.h"

enum { MP_HTML_DEFAULT_TOP = 200 };

struct mp_html_options {
    uint64_t top; /* the rows that a table shows at first; with 0, the page holds them all */
    bool show_arguments, omits_source;
};

/* The caller frees the page. On failure: NULL, with *err filled. */
char *mp_html_render(struct mp_query *query, const struct mp_html_options *options,
                     struct mp_error *err);
