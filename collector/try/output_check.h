/* output_check.h: compares what a changed program wrote to one stream with what the plain runs
 * agree on. If they agree on all of it, it must be the same. Otherwise it must have the lines that
 * they all had. Numbers that are plainly times or rates never count, since a faster program is
 * meant to print other ones. Use from one thread. */
#pragma once

#include "try/run_output.h"

#include <stdbool.h>

struct mp_output_check;

/* Lines that match one of the GRegex are left out, and so are the metric's figures, unless that is
 * NULL. Both are borrowed. */
struct mp_output_check *mp_output_check_new(const GPtrArray *ignored, const GRegex *metric);
void mp_output_check_free(struct mp_output_check *check);

/* False if this run shows that the middle of a long output cannot be compared. */
bool mp_output_check_learn(struct mp_output_check *check, const struct mp_run_output *plain);
/* How it differs, as the end of a sentence; NULL if it does not. The caller frees it. */
char *mp_output_check_compare(const struct mp_output_check *check,
                              const struct mp_run_output *changed);
