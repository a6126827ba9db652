/* recover.h: the best address that can be had for one access on a trail. */
#ifndef MP_CODE_RECOVER_H
#define MP_CODE_RECOVER_H

#include "code/resolve.h"
#include "code/trail.h"

/* Sets the address and resolution of the access and its witness, or the reason why there is none.
 * The trail may be left holding estimates. */
void mp_recover_address(struct mp_trail *trail, size_t step, const struct mp_site *sampled,
                        struct mp_resolved *resolved);

#endif
