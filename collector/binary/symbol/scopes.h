/* scopes.h: the functions, inlined calls and source lines at a link address, from DWARF. Each
 * compilation unit is indexed once, when first asked about. Use from one thread at a time. */
#ifndef MP_SCOPES_H
#define MP_SCOPES_H

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct mp_scopes;

struct mp_source_frame {
    const char *function;
    const char *file; /* NULL where not known */
    unsigned line;    /* 0 where not known */
};

struct mp_scopes *mp_scopes_open(Dwarf *dwarf); /* borrows dwarf */
void mp_scopes_close(struct mp_scopes *scopes); /* accepts NULL */

/* Appends struct mp_source_frame, innermost first; none if no unit covers the address. Strings live
 * until close. The last frame's function is NULL where the DWARF does not name it. */
void mp_scopes_frames(struct mp_scopes *scopes, uint64_t address, GArray *frames);
/* Whether the code is in a language whose linker names are not those of the source. */
bool mp_scopes_is_fortran(struct mp_scopes *scopes, uint64_t address);
/* The function that holds the code, whatever was inlined into it. */
bool mp_scopes_function(struct mp_scopes *scopes, uint64_t address, Dwarf_Die *function);
/* For an address that several functions share. The first finds the DIE that describes the code
 * there as that of the given function, and is false if the linker or compiler left none. The second
 * is mp_scopes_frames for such a DIE. */
bool mp_scopes_code_of(struct mp_scopes *scopes, Dwarf_Die *function, uint64_t address,
                       Dwarf_Die *code);
void mp_scopes_frames_in(struct mp_scopes *scopes, Dwarf_Die *code, uint64_t address,
                         GArray *frames);
/* Qualified; NULL if it has no name. Lives until close. */
const char *mp_scopes_function_name(struct mp_scopes *scopes, Dwarf_Die function);
/* A file name from the unit of a DIE, made absolute. Accepts NULL. Lives until close. */
const char *mp_scopes_path(struct mp_scopes *scopes, Dwarf_Die *die, const char *file);
/* As its language writes it: "struct node", "app::Node". NULL if it has no name; otherwise the
 * caller frees it with g_free. */
char *mp_scopes_type_name(struct mp_scopes *scopes, Dwarf_Die *type);

/* NULL unless the DIE has a C++ or Rust linker name. */
const char *mp_die_mangled_name(Dwarf_Die *die);
/* Moves to the DIE that an attribute refers to. False, without moving, if there is none. */
bool mp_die_follow(Dwarf_Die *die, unsigned attribute);
/* False after the last. A damaged link, which could lead backwards, ends the list too. */
bool mp_die_go_to_sibling(Dwarf_Die *die);

#endif
