/* drift.h: allows for what one run a side cannot show: a machine's speed differs between runs. */
#ifndef MP_DRIFT_H
#define MP_DRIFT_H

#include "report/diff/match.h"

/* Each widens a noise that so far is that of sampling alone. */

void mp_drift_allow(struct mp_change *change);
/* For a total, and the tables of struct mp_diff_row that divide it. Returns the part of the total's
 * change that the machine cannot have caused. */
double mp_drift_allow_in_tables(struct mp_change *total, GArray *const *tables, size_t count);

#endif
