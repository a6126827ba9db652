/* bounds.h: where an ELF file's functions and variables start and end, by link address.
 * Each table is read on first use. Use from one thread at a time. */
#ifndef MP_BOUNDS_H
#define MP_BOUNDS_H

#include "binary/elf/eh_frame.h"

#include <stdbool.h>

struct mp_bounds;

struct mp_bounds *mp_bounds_open(Elf *elf);     /* borrows elf */
void mp_bounds_close(struct mp_bounds *bounds); /* accepts NULL */

/* From .eh_frame, or else from the symbols. NULL if neither covers the address. */
const struct mp_extent *mp_bounds_function(struct mp_bounds *bounds, uint64_t address);
/* The first variable that starts at or after the address; NULL if there is none. */
const struct mp_extent *mp_bounds_next_variable(struct mp_bounds *bounds, uint64_t address);

#endif
