/* scopes.h: the functions, inlined calls and source lines at a link address, from DWARF. Each
 * compilation unit is indexed on first use. The caller owns an mp_scopes, and its strings live
 * until close. Use from one thread at a time. */
#pragma once

#include "binary/symbol/unit_table.h"

#include <glib.h>

struct mp_scopes;

struct mp_source_frame {
    const char *function;
    const char *file; /* NULL where not known */
    unsigned line;    /* 0 where not known */
};

/* Borrows debug, which must have DWARF. */
struct mp_scopes *mp_scopes_open(struct mp_debug *debug);
void mp_scopes_close(struct mp_scopes *scopes); /* accepts NULL */

struct mp_unit_table *mp_scopes_units(const struct mp_scopes *scopes);
/* See mp_unit_table_follow. */
bool mp_scopes_follow(struct mp_scopes *scopes, Dwarf_Attribute *reference, Dwarf_Die *die);

/* Appends struct mp_source_frame, innermost first; none if no unit covers the address. The last
 * frame's function is NULL where the DWARF does not name it. */
void mp_scopes_frames(struct mp_scopes *scopes, uint64_t address, GArray *frames);
/* Whether the code is in a language whose linker names are not those of the source. */
bool mp_scopes_is_fortran(struct mp_scopes *scopes, uint64_t address);
/* The function that holds the code, whatever was inlined into it. */
bool mp_scopes_function(struct mp_scopes *scopes, uint64_t address, Dwarf_Die *function);
/* The compilation unit of that function. */
bool mp_scopes_unit(struct mp_scopes *scopes, uint64_t address, Dwarf_Die *unit);
/* For folded code: finds the DIE that describes the code at the address as the given function's.
 * False if the linker or the compiler left none. */
bool mp_scopes_code_of(struct mp_scopes *scopes, Dwarf_Die *function, uint64_t address,
                       Dwarf_Die *code);
/* As mp_scopes_frames, for such a DIE. */
void mp_scopes_frames_in(struct mp_scopes *scopes, Dwarf_Die *code, uint64_t address,
                         GArray *frames);
/* Qualified; NULL if it has no name. */
const char *mp_scopes_function_name(struct mp_scopes *scopes, Dwarf_Die function);
/* The absolute path of a file in the list of a unit; NULL if there is none. */
const char *mp_scopes_file(struct mp_scopes *scopes, Dwarf_Die *unit, uint64_t number);
/* A file name from the unit of a DIE, made absolute. Accepts NULL. */
const char *mp_scopes_path(struct mp_scopes *scopes, Dwarf_Die *die, const char *file);
/* As its language writes it: "struct node", "app::Node". NULL if it has no name; otherwise the
 * caller frees it with g_free. */
char *mp_scopes_type_name(struct mp_scopes *scopes, Dwarf_Die *type);
