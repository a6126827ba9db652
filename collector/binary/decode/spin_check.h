/* outlook.h: where the sampled registers take the code next. That tells a round of a spin-wait from
 * a first look that finds nothing to wait for. */
#ifndef MP_CODE_OUTLOOK_H
#define MP_CODE_OUTLOOK_H

#include "code/site.h"

/* The run-time address up to which the registers decide the way: the next access, pause or open
 * branch. 0 unless they decided a conditional jump on the way, or one ran last. */
uint64_t mp_outlook(const struct mp_snapshot *snapshot, const struct mp_site *sampled,
                    bool follows_branch);

#endif
