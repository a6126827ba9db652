/* definitions.h: finds a function's DIE by its name, and the function that a call names. Folded
 * code needs both, since its address does not identify a function. The caller owns an
 * mp_definitions. Use from one thread at a time. */
#pragma once

#include "binary/symbol/scopes.h"
#include "binary/symbol/symtab.h"

struct mp_definitions;

/* Borrows all. */
struct mp_definitions *mp_definitions_open(struct mp_debug *debug, const struct mp_symtab *symtab,
                                           struct mp_scopes *scopes);
void mp_definitions_close(struct mp_definitions *definitions); /* accepts NULL */

/* Fills the empty array with the Dwarf_Die of each definition that the symbol may stand for. There
 * are several only if functions without linker names have the same name. Definitions whose code is
 * not at `address` are left out. Units are read only until one is found. */
void mp_definitions_find(struct mp_definitions *definitions, const struct mp_code_name *symbol,
                         uint64_t address, GArray *found);

/* The function that a call names in the source, given the last byte of the call. It may be only a
 * declaration. False for an indirect call, and where the compiler did not say. */
bool mp_definitions_callee(struct mp_definitions *definitions, Dwarf_Die *caller, uint64_t address,
                           Dwarf_Die *callee);
