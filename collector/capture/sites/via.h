/* via.h: says through what a site's line allocated: a container, or a library's function. */
#pragma once

#include "capture/sites/alloc_stacks.h"

/* The caller frees each result, which may be NULL. */

/* "std::map", or "std::string in std::map" for the copy of a key. Only for standard containers. */
char *mp_via_container(const struct mp_traces *traces, const struct mp_trace *trace);
/* That, a home-made container, or a call such as "strdup". */
char *mp_via_describe(const struct mp_traces *traces, const struct mp_trace *trace);
