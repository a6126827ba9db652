/* summary.h: what `memprof run` prints when the program has ended. It keeps no state. */
#pragma once

#include "util/error.h"

#include <stdio.h>

/* The header lines, the top objects, the warnings, the top advice, and where the capture is. */
bool mp_summary_print(const char *capture_path, FILE *out, struct mp_error *err);
