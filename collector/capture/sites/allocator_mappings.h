/* allocator_mappings.h: finds the mappings that a program's own allocator carves up. Such a mapping
 * holds everyone's blocks, so the caller who happened to need a fresh one must not give it its
 * name. */
#ifndef MP_ALLOCATOR_MAPPINGS_H
#define MP_ALLOCATOR_MAPPINGS_H

#include "capture/sites/alloc_stacks.h"

/* Maps each such struct mp_object to its allocator's struct mp_function. The caller owns it. */
GHashTable *mp_allocator_mappings_find(const struct mp_profile *profile, struct mp_traces *traces);

#endif
