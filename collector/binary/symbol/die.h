/* die.h: moves among DWARF's debugging information entries (DIEs), which may be damaged. The Dwarf
 * owns all results. Use one Dwarf from one thread at a time. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

/* Moves to the DIE that an attribute refers to. False, without moving, if there is none. */
bool mp_die_follow(Dwarf_Die *die, unsigned attribute);
/* Equal for all the inlined copies and clones of one function or variable. */
void *mp_die_origin(Dwarf_Die die);
/* A copy to keep in a table. The caller frees it with g_free. */
Dwarf_Die *mp_die_copy(const Dwarf_Die *die);
/* NULL unless the DIE has a C++ or Rust linker name. */
const char *mp_die_mangled_name(Dwarf_Die *die);

/* Adds the DIE's live code to spans (see spans.h). False if it has none. */
bool mp_die_add_ranges(Dwarf_Die *die, GArray *spans, size_t value);

/* Moves to the next sibling; false after the last. *end says where the DIE's children end, so that
 * they need not be parsed again, and may be NULL. After the last sibling, it is set to what the
 * parent needs, and otherwise to NULL. */
bool mp_die_next(Dwarf_Die *die, uint8_t **end);

/* Returns whether to visit the DIE's children too. */
typedef bool mp_die_visitor(void *context, Dwarf_Die *die, int tag);
/* Visits what lies inside a DIE, in order, down to a fixed depth. */
void mp_die_walk(Dwarf_Die *parent, mp_die_visitor *visit, void *context);

/* A position in the list of compilation units. Set dwarf, and leave the rest zero. */
struct mp_unit_list {
    Dwarf *dwarf;
    Dwarf_CU *last;
    bool has_ended;
};

bool mp_unit_list_next(struct mp_unit_list *list, Dwarf_Die *unit); /* false after the last */
