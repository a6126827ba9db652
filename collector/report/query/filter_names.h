/* filter_names.h: the names by which a filter may refer to the things in a profile. A list borrows
 * the profile and the sites. Use from one thread. */
#pragma once

#include "capture/sites/sites.h"
#include "report/query/criteria.h"
#include "report/query/name_lookup.h"

/* For a criterion that takes names. The list is in the order of the profile's processes,
 * threads, functions or marks; of the sites' ids, less one; or of enum mp_level. */
struct mp_name_list mp_filter_names_for(enum mp_criterion criterion,
                                        const struct mp_profile *profile,
                                        const struct mp_sites *sites);
