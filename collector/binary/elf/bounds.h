/* bounds.h: where an ELF file's functions and variables start and end, by link address.
 * Each table is read on first use, and the image owns it. Use from one thread at a time. */
#pragma once

#include "binary/elf/frame_table.h"

/* From .eh_frame, or else from the symbols. NULL if neither covers the address. */
const struct mp_extent *mp_bounds_function(struct mp_image *image, uint64_t address);
/* The first variable that starts at or after the address; NULL if there is none. */
const struct mp_extent *mp_bounds_next_variable(struct mp_image *image, uint64_t address);
