/* twin_variables.h: the variables of code that several functions share. */
#ifndef MP_TWIN_VARIABLES_H
#define MP_TWIN_VARIABLES_H

#include "binary/symbol/dwarf_types.h"
#include "binary/symbol/folds.h"

/* As mp_variables_in, for the code as that of one twin. */
GArray *mp_twin_variables(struct mp_scopes *scopes, struct mp_types *types,
                          const struct mp_twin *twin, uint64_t address);

#endif
