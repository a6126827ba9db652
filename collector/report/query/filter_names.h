/* filter_names.h: the names by which a filter may refer to the things in a profile. */
#ifndef MP_FILTER_NAMES_H
#define MP_FILTER_NAMES_H

#include "capture/sites/sites.h"
#include "report/query/criteria.h"
#include "report/query/name_lookup.h"

/* For a criterion that takes names. The candidates are in the order of the profile's processes,
 * threads, functions or marks; of the sites' ids, less one; or of enum mp_level. */
struct mp_candidates mp_aliases_for(enum mp_criterion criterion, const struct mp_profile *profile,
                                    const struct mp_sites *sites);

#endif
