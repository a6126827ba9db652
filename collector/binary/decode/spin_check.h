/* spin_check.h: where the sampled registers take the code next. That tells a round of a spin-wait
 * from a first look that finds nothing to wait for. */
#ifndef MP_SPIN_CHECK_H
#define MP_SPIN_CHECK_H

#include "binary/decode/mapped_code.h"

/* The run-time address up to which the registers decide the way: the next access, pause or open
 * branch. 0 unless they decided a conditional jump on the way, or one ran last. */
uint64_t mp_spin_check(const struct mp_snapshot *snapshot,
                       const struct mp_mapped_instruction *sampled, bool follows_branch);

#endif
