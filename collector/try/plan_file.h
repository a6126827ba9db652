/* plan_file.h: writes the plan for libmemprof-try.so, and reads back what the library did. */
#pragma once

#include "try/proposal.h"

bool mp_plan_file_write(const char *path, const GPtrArray *proposals, struct mp_error *err);
/* The set of enum mp_try_action that any run has carried out so far. */
uint32_t mp_plan_file_applied(const char *path);
