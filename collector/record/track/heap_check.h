/* heap_check.h: checks an inexact address against the live heap blocks. It uses a witness: a second
 * address, which the same instruction is about to access.
 *
 * For the resolution `object`, the witness has the same base, and so must lie in the same block.
 * For an estimate, the witness is from the execution after the estimated one. If those two lie in
 * different kinds of block, the sampled execution may have been in either. */
#pragma once

#include "binary/decode/resolve.h"
#include "record/track/block_map.h"

/* Makes the access unknown if its witness contradicts it. */
void mp_heap_check(const struct mp_blocks *blocks, struct mp_resolved *resolved);
