/* effective_address.h: the best address that can be found for one access in a backward slice.
 * Keeps no state. */
#pragma once

#include "binary/decode/backward_slice.h"
#include "binary/decode/resolve.h"

/* Sets the address and resolution of the access and its witness, or the reason why there is none.
 * The slice may be left holding estimates. */
void mp_effective_address(struct mp_slice *slice, size_t step,
                          const struct mp_mapped_instruction *sampled,
                          struct mp_resolved *resolved);
