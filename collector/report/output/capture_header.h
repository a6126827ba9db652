/* capture_header.h: what a report says about its capture, around the rows: what was measured, and
 * how far to trust it. These keep no state. */
#pragma once

#include "report/analysis/waiting.h"
#include "report/output/formats.h"

/* What is sure and large enough to open a report with. The rest is zero. */
struct mp_headline {
    struct mp_waiting_figure waiting;
    const struct mp_alloc_site *most_faulted;
};
struct mp_headline mp_headline_of(const struct mp_query *query);

/* For opening a format. The document borrows the query. */
struct mp_document mp_capture_document(const struct mp_query *query);

/* Parts of the meta object that the HTML report has too. The caller owns the JSON. */
json_t *mp_json_facts(const GArray *facts, json_t *(*convert)(const char *text));
json_t *mp_json_resolutions(const struct mp_query *query);
const char *mp_sample_meaning(const struct mp_query *query); /* NULL if the capture does not say */

/* The recorded command, for files that users share. Its arguments may hold passwords, so they are
 * included only on request. The caller frees it. NULL where the capture does not say. */
char *mp_command_line(const struct mp_profile *profile, bool show_arguments);
