/* name_lookup.h: finds things by the names that a user typed, and suggests similar ones after a
 * typo. It keeps no state. */
#pragma once

#include "capture/sites/sites.h"
#include "report/query/criteria.h"

/* For a criterion that takes names. Returns a flag for each thing, which the caller frees: whether
 * a name of it equals one of the patterns or, where none does, matches it as a shell pattern. The
 * flags are in the order of the profile's processes, threads, functions or marks; of the sites'
 * ids, less one; or of enum mp_level. NULL if a pattern finds nothing. */
bool *mp_name_lookup(enum mp_criterion criterion, const struct mp_profile *profile,
                     const struct mp_sites *sites, char *const *patterns, struct mp_error *err);
