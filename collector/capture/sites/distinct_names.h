/* distinct_names.h: makes the names of all sites differ, and words their details. */
#pragma once

#include "capture/sites/sites.h"

/* Sets each site's name and detail from its other members. The texts go into strings. */
void mp_distinct_names_apply(const GPtrArray *sites, GStringChunk *strings);
