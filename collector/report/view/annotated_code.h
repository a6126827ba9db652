/* annotated_code.h: prints hot lines or instructions for people, function by function and among
 * their neighbours. It borrows all that it is given. Use from the query's thread. */
#pragma once

#include "capture/profile.h"
#include "report/output/terminal.h"

/* Reorders the array of struct mp_hot_place. */
void mp_annotated_code_print(const struct mp_terminal *terminal, const struct mp_profile *profile,
                             GArray *hot);
