/* effective_address.h: the best address that can be had for one access on a trail. */
#ifndef MP_EFFECTIVE_ADDRESS_H
#define MP_EFFECTIVE_ADDRESS_H

#include "binary/decode/backward_slice.h"
#include "binary/decode/resolve.h"

/* Sets the address and resolution of the access and its witness, or the reason why there is none.
 * The trail may be left holding estimates. */
void mp_effective_address(struct mp_slice *trail, size_t step,
                          const struct mp_mapped_instruction *sampled,
                          struct mp_resolved *resolved);

#endif
