/* definitions.h: finds the DWARF of a function by its name, as is needed where its address does not
 * tell, and the function that a call names. Use from one thread at a time. */
#ifndef MP_DEFINITIONS_H
#define MP_DEFINITIONS_H

#include "binary/symbol/scopes.h"
#include "binary/symbol/symtab.h"

struct mp_definitions;

/* Borrows both. */
struct mp_definitions *mp_definitions_open(Dwarf *dwarf, struct mp_scopes *scopes);
void mp_definitions_close(struct mp_definitions *definitions); /* accepts NULL */

/* Appends the Dwarf_Die of each definition that the symbol may stand for, and returns how many:
 * several only for overloads and namesakes without linker names. Definitions that have other code
 * than that at `address` are left out. Units are read only until one is found. */
size_t mp_definitions_find(struct mp_definitions *definitions, const struct mp_code_name *symbol,
                           uint64_t address, GArray *found);

/* The function that the source names in the call that ends just after the address, which may be a
 * mere declaration. False for an indirect call, and where the compiler did not say. */
bool mp_definitions_callee(struct mp_definitions *definitions, Dwarf_Die *caller, uint64_t address,
                           Dwarf_Die *callee);

#endif
