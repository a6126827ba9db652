/* split_units.h: finds and reads the units of a module that was built with -gsplit-dwarf, each on
 * first use. The caller owns an mp_split_units, and results live until close.
 * Use from one thread at a time. */
#pragma once

#include "binary/elf/dwarf_sections.h"
#include "binary/symbol/debug_places.h"
#include "util/credentials.h"

#include <elfutils/libdw.h>

struct mp_split_units;

/* All is borrowed until close. */
struct mp_split_module {
    const char *path;       /* of the binary */
    const char *dwarf_path; /* of the file with the skeletons, which may be the same */
    const struct mp_dwarf_sections *sections; /* of that file */
    const struct mp_credentials *owner;
    const struct mp_debug_search *search;
};

struct mp_split_units *mp_split_units_open(const struct mp_split_module *module);
void mp_split_units_close(struct mp_split_units *units); /* accepts NULL */

/* Replaces a skeleton with its whole unit, if that can be found. Leaves other units alone. */
void mp_split_units_complete(struct mp_split_units *units, Dwarf_Die *unit);
/* The type with a signature, in the packages from which units have come. */
bool mp_split_units_type(struct mp_split_units *units, uint64_t signature, Dwarf_Die *type);
/* Names the first file that was needed and could not be used, with the remedy; NULL for none. */
const char *mp_split_units_problem(const struct mp_split_units *units);
