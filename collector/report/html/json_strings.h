/* json_strings.h: the profiled program's text as JSON strings that are safe to show. The caller
 * owns each result. These keep no state. */
#pragma once

#include "capture/profile.h"
#include "report/output/table.h"

#include <jansson.h>

/* Control characters are escaped, as for a terminal. NULL gives null. */
json_t *mp_html_text(const char *text);
json_t *mp_html_cut_text(const char *text, long max_characters);
/* The same for a name. A long one loses its template arguments, and is cut if still too long. */
json_t *mp_html_symbol(const char *name);
/* "file.c:12", or else the module's name, or else null. */
json_t *mp_html_source_line(const struct mp_frame *frame);
/* The same for frames of one function and line, and for no others. */
json_t *mp_html_line_id(const struct mp_frame *frame);
json_t *mp_html_thread(const struct mp_thread *thread);
json_t *mp_html_address(uint64_t address);

/* What stands before a cell's figure: 'u' for an upper bound, 'l' for a lower one, 'e' for an
 * estimate, or 0. */
char mp_html_mark(const struct mp_cell *cell);
/* Where a percentage is unsure, its range in words, which the caller frees; or else NULL. */
char *mp_html_range(const struct mp_cell *cell);
/* A percentage with both of those; see Percentage in page/data.d.ts. */
json_t *mp_html_percent(const struct mp_cell *cell);

void mp_html_free_json(void *json); /* json_decref, as a GDestroyNotify */
