/* unit_table.h: a module's compilation units, wherever they are stored. The caller owns an
 * mp_unit_table, and its DIEs live as long as its arguments. Use from one thread at a time. */
#pragma once

#include "binary/symbol/debug_files.h"
#include "binary/symbol/die.h"

struct mp_unit_table;

/* Borrows debug, which must have DWARF. Units are listed only as far as look-ups need. */
struct mp_unit_table *mp_unit_table_open(struct mp_debug *debug);
void mp_unit_table_close(struct mp_unit_table *table);

/* These give a skeleton only if the rest of its unit cannot be found. */

/* The unit with the code at a link address. */
bool mp_unit_table_find(struct mp_unit_table *table, uint64_t address, Dwarf_Die *unit);
/* As mp_unit_list_next. */
bool mp_unit_table_next(struct mp_unit_table *table, struct mp_unit_list *list, Dwarf_Die *unit);

/* A DW_LANG_ number; -1 where not known. */
int mp_unit_table_language(struct mp_unit_table *table, Dwarf_Die *unit);
/* Moves to the DIE that an attribute refers to, even if that is in a package's type unit. False,
 * without moving, if there is none or reference is NULL. */
bool mp_unit_table_follow(struct mp_unit_table *table, Dwarf_Attribute *reference, Dwarf_Die *die);
