/* rounds.h: decides which variant runs when, and gives each its verdict. */
#pragma once

#include "try/stopwatch.h"

/* Checks and screens the trial's variants, and confirms the promising ones on fresh runs. Leaves
 * time for a combination of the winners. */
bool mp_rounds_compare(struct mp_stopwatch *watch, struct mp_error *err);
/* For a variant that was added afterwards. */
bool mp_rounds_add(struct mp_stopwatch *watch, struct mp_variant *variant, struct mp_error *err);
