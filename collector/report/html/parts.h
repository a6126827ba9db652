/* parts.h: the parts of the page's data, which page/data.d.ts describes.
 *
 * Samples are binned, and every list has a limit, so the page does not grow with the capture.
 * The caller owns each result; NULL is a failure, with *err filled. These keep no state.
 */
#pragma once

#include "report/analysis/sharing.h"
#include "report/html/html.h"
#include "report/html/overview.h"

#include <jansson.h>

/* These three may run on another thread. */
json_t *mp_html_objects(const struct mp_html_overview *overview, struct mp_error *err);
json_t *mp_html_details(const struct mp_html_overview *overview, struct mp_error *err);
json_t *mp_html_flame(const struct mp_html_overview *overview, struct mp_error *err);

json_t *mp_html_layouts(const struct mp_html_overview *overview, struct mp_error *err);
json_t *mp_html_contended(const struct mp_html_overview *overview, struct mp_error *err);
json_t *mp_html_shared_line(const struct mp_html_overview *overview,
                            const struct mp_shared_line *line);
json_t *mp_html_code(const struct mp_html_overview *overview, const struct mp_html_options *options,
                     struct mp_error *err);
json_t *mp_html_advice(const struct mp_html_overview *overview,
                       const struct mp_html_options *options);
/* A view that fails gets the error as its note, and no rows. */
json_t *mp_html_tables(const struct mp_html_overview *overview,
                       const struct mp_html_options *options);
json_t *mp_html_recording(const struct mp_html_overview *overview,
                          const struct mp_html_options *options);
