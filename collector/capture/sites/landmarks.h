/* landmarks.h: places the code that has no name, as in a stripped library, under its nearest caller
 * that the same file exports. Use from one thread at a time. */
#pragma once

#include "capture/profile.h"

/* Maps each such function to "lzma_code", or to "lzma_code and others" if much of the profile's
 * stacks reach it another way. The caller owns the table, which owns the texts. */
GHashTable *mp_landmarks_find(const struct mp_profile *profile);
