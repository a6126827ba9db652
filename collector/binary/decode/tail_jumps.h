/* tail_jumps.h: the jumps by which a function may hand over to another one, by link address. The
 * image owns the results. Use from one thread at a time. */
#pragma once

#include "binary/decode/linkage.h"

#include <glib.h>

struct mp_tail_jump {
    uint64_t last_byte;
    struct mp_destination to;
    bool is_in_body; /* not in a cold part, and not all that a thunk does */
};

struct mp_tail_jumps {
    GArray *jumps; /* struct mp_tail_jump */
    GArray *parts; /* struct mp_extent: the function itself, then its cold parts */
};

/* NULL unless a function starts at the address, and all of it can be decoded. */
const struct mp_tail_jumps *mp_tail_jumps_of(struct mp_image *image, uint64_t start);
/* Whether the address is in any part of the function. */
bool mp_tail_jumps_covers(const struct mp_tail_jumps *function, uint64_t address);
