/* arena_summary.h: the part of the summary that looks inside large arenas. It keeps no state. */
#pragma once

#include "report/query/query.h"

#include <stdio.h>

/* Prints the functions that use the heaviest arena most. Nothing if that arena has few samples. */
bool mp_arena_summary_print(struct mp_query *query, FILE *out, struct mp_error *err);
