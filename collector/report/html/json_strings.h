/* json_strings.h: the profiled program's text as JSON strings that are safe to show. The caller
 * owns each result. These keep no state. */
#pragma once

#include "capture/profile.h"

#include <jansson.h>

/* Control characters are escaped, as for a terminal. NULL gives null. */
json_t *mp_html_text(const char *text);
/* The same for a name. A long one loses its template arguments, and is cut if still too long. */
json_t *mp_html_symbol(const char *name);
/* "file.c:12", or else the module's name, or else null. */
json_t *mp_html_source_line(const struct mp_frame *frame);
json_t *mp_html_thread(const struct mp_thread *thread);
json_t *mp_html_address(uint64_t address);
