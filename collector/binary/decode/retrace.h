/* retrace.h: rules out an instruction as the last one before a sample, by the paths that lead to
 * it.
 *
 * A backward slice ends at the first join or call. This goes on along every way into a join, and
 * through calls to leaf functions, until each path contradicts the sample's registers, flags or
 * stack. A path that cannot be followed to a contradiction counts as possible. Keeps no state. */
#pragma once

#include "binary/decode/mapped_code.h"

/* False only if no path can have ended with this step. */
bool mp_retrace_allows(struct mp_sample_code *code, const struct mp_step *last);
