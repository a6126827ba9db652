/* cfi_filter.h: copies the CFI for one address into a form that libunwind reads safely and
 * correctly. It keeps no state, so any thread may use it.
 *
 * libunwind 1.6 trusts its input: a bad register number makes it read out of bounds, and a DWARF
 * expression can loop or raise SIGFPE. It also fails on valid input: .debug_frame in another
 * address space, version 4 CIEs, DW_CFA_val_offset and rules for vector registers. */
#pragma once

#include "binary/elf/frame_table.h"

#include <glib.h>

/* The result holds a search table of one entry, as in .eh_frame_hdr, then a CIE and an FDE. Offsets
 * count from its start. It describes one byte of code at address 0, which stands for the given link
 * address. The caller owns it. NULL if the CFI is damaged or not safe. */
GBytes *mp_cfi_filter(const struct mp_fde *fde, uint64_t address);
