/* unsampled.h: the user time that no sample stands for. It keeps no state. */
#pragma once

#include "capture/profile.h"

#define MP_UNSAMPLED_NAME "[not sampled]"

/* In samples, for a capture that holds this many slices of time. 0 where the gap between them and
 * the kernel's count of user time could be noise, or the capture does not tell. */
uint64_t mp_unsampled_count(const struct mp_profile *profile, uint64_t samples);
