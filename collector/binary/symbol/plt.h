/* plt.h: names for the linker's call stubs, which have no symbols. It keeps no state. Use its
 * arguments from one thread at a time. */
#pragma once

#include "binary/symbol/symtab.h"

/* "name@plt", to be freed with g_free; NULL unless the address is in a stub.
 * binary may be NULL. */
char *mp_plt_name(const struct mp_image *binary, struct mp_symtab *symtab, uint64_t address);
