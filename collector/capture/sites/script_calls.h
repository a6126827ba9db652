/* script_calls.h: names the library call through which a script's line allocated. */
#pragma once

#include "capture/sites/alloc_stacks.h"

/* "numpy.ones", "import pandas" or "sqlite3_step", for a trace whose origin is in a script. The
 * caller frees the result; NULL if the interpreter itself allocated. */
char *mp_script_call_describe(const struct mp_trace *trace);
