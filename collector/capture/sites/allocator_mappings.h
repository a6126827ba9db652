/* allocator_mappings.h: finds the mappings that a program's own allocator divides into blocks. Such
 * a mapping holds blocks for all callers, so it must not be named after the caller that happened to
 * need a fresh one. */
#pragma once

#include "capture/sites/alloc_stacks.h"

/* Maps each such struct mp_object to its allocator's struct mp_function. The caller owns it. */
GHashTable *mp_allocator_mappings_find(const struct mp_profile *profile, struct mp_traces *traces);
