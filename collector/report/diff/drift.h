/* drift.h: widens the noise to cover drift: a difference in the machine's speed between runs, which
 * one run on each side cannot measure. These keep no state. */
#pragma once

#include "report/diff/match.h"

/* Both expect a noise that so far covers only sampling error. */

void mp_drift_allow(struct mp_change *change);
/* For a total, and the tables of struct mp_diff_row that break it down. Returns the part of the
 * total's change that drift cannot explain. */
double mp_drift_allow_in_tables(struct mp_change *total, GArray *const *tables, size_t count);
