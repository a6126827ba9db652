/* skeleton.h: joins a skeleton, which is what a binary keeps of a unit of split DWARF, to the rest
 * of the unit. Use one Dwarf from one thread at a time.
 *
 * libdw joins them only by opening the path in the skeleton itself: with our rights, and even if it
 * is a FIFO. So it must never be asked for the "subdie" of a binary's unit. It gets a copy of the
 * skeleton instead, whose path is that of a descriptor of ours. */
#pragma once

#include "binary/elf/dwarf_sections.h"

#include <elfutils/libdw.h>

/* The strings belong to the unit's Dwarf. */
struct mp_skeleton {
    Dwarf_Die die;
    uint64_t id;
    const char *file;   /* the .dwo, as the compiler named it */
    const char *folder; /* in which the compiler ran; may be NULL */
};

/* False for an ordinary unit. */
bool mp_skeleton_read(Dwarf_Die *unit, struct mp_skeleton *skeleton);

struct mp_joined_unit;

/* Borrows the sections that hold the skeleton until close. fd is a .dwo file that will not
 * change; it is not retained. NULL if it has no unit with the skeleton's id. Otherwise *unit is
 * that unit, which lives until close. */
struct mp_joined_unit *mp_joined_unit_open(const struct mp_skeleton *skeleton,
                                           const struct mp_dwarf_sections *sections, int fd,
                                           Dwarf_Die *unit);
void mp_joined_unit_close(struct mp_joined_unit *joined); /* accepts NULL */
