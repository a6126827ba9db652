/* block_types.h: sums up the types that were read from the blocks of each allocation site. */
#pragma once

#include "capture/sites/sites.h"

/* Sets the type of each site that has such blocks to its commonest ones: "tuple, str, float".
 * of_object has a site for each of the profile's objects. The texts go into strings. */
void mp_block_types_apply(const struct mp_profile *profile, struct mp_alloc_site *const *of_object,
                          GStringChunk *strings);
