/* huge_pages.h: how much of a site was on huge pages while it was recorded. It keeps no state. */
#pragma once

#include "report/query/query.h"

/* Sets *percent to the most that was seen, or to -1 where the capture does not say. */
bool mp_huge_page_percent(const struct mp_query *query, const struct mp_alloc_site *site,
                          double *percent, struct mp_error *err);
