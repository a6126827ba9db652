/* unit_index.h: finds the functions and inlined calls at an address in one unit, and what a
 * declaration lies in. Most of a unit is about other code, so at first it reads only an outline:
 * the functions and types directly in the unit or its namespaces. The caller owns an mp_unit_index,
 * and results live until close. Use from one thread at a time. */
#pragma once

#include "binary/symbol/die.h"

#define MP_NO_SCOPE SIZE_MAX

/* A function's code, or one inlined copy of it. */
struct mp_code_scope {
    Dwarf_Die die;
    size_t caller; /* the scope into which it was inlined; always a lower index */
};

struct mp_code_scopes {
    GArray *all;   /* struct mp_code_scope */
    GArray *spans; /* their values index all */
};

struct mp_unit_index;

/* language is a DW_LANG_ number. */
struct mp_unit_index *mp_unit_index_open(const Dwarf_Die *unit, int language);
void mp_unit_index_close(struct mp_unit_index *index);

/* The first has at least the scopes at a link address, and the second all of the unit's. */
const struct mp_code_scopes *mp_unit_index_scopes_at(struct mp_unit_index *index, uint64_t address);
const struct mp_code_scopes *mp_unit_index_scopes(struct mp_unit_index *index);
/* Whether the unit's line for an address can be trusted. Ask for its scopes first. */
bool mp_unit_index_trusts_line(const struct mp_unit_index *index, uint64_t address);

/* Moves to the namespace, type or function around a declaration. False if there is none, or the
 * declaration's name needs none. */
bool mp_unit_index_go_to_parent(struct mp_unit_index *index, Dwarf_Die *die);

bool mp_dwarf_language_is_fortran(int language);
bool mp_dwarf_language_qualifies_names(int language);
bool mp_dwarf_tag_is_qualifier(int tag);
