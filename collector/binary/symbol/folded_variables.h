/* folded_variables.h: the variables of code that several functions share. It keeps no state. Use
 * its arguments from one thread at a time. */
#pragma once

#include "binary/symbol/dwarf_types.h"
#include "binary/symbol/folded_code.h"

/* As mp_variables_in, taking the code as that of one of the functions. */
GArray *mp_folded_variables(struct mp_scopes *scopes, struct mp_types *types,
                            const struct mp_folded_function *folded, uint64_t address);
