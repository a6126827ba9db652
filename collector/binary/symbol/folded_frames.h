/* folded_frames.h: the source lines of code that several functions share. It keeps no state. Use
 * its arguments from one thread at a time. */
#pragma once

#include "binary/symbol/folded_code.h"

/* Sets frames to those of the code, taken as that of one function. If folded is NULL, there is one
 * frame with all the names, which has a line only if they agree on it. scopes may be NULL. */
void mp_folded_frames(struct mp_scopes *scopes, const struct mp_folded_code *fold,
                      const struct mp_folded_function *folded, uint64_t address, GArray *frames);
