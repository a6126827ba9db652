/* local_variables.h: where DWARF says that variables are. Use from one thread at a time. */
#ifndef MP_LOCAL_VARIABLES_H
#define MP_LOCAL_VARIABLES_H

#include "binary/symbol/scopes.h"

enum { MP_BASE_CFA = -2 }; /* in place of a register: the canonical frame address */

enum mp_home_kind {
    MP_HOME_VALUE,    /* the variable's value is base + offset */
    MP_HOME_MEMORY,   /* it lies at base + offset */
    MP_HOME_INDIRECT, /* its address lies at base + offset */
};

/* The place of a local variable, or of the part of it that starts at piece_offset. */
struct mp_home {
    Dwarf_Die variable;
    enum mp_home_kind kind;
    int base; /* a register's DWARF number, or MP_BASE_CFA */
    int64_t offset;
    uint64_t piece_offset, piece_bytes; /* both 0 for the whole */
};

/* The struct mp_home of all variables in scope just before the instruction at a link address in
 * a function, those of inlined calls included. None if function is NULL. The caller owns the array.
 */
GArray *mp_variables_in(Dwarf_Die *function, uint64_t address);

struct mp_globals;

struct mp_globals *mp_globals_open(Dwarf *dwarf, struct mp_scopes *scopes); /* borrows both */
void mp_globals_close(struct mp_globals *globals);                          /* accepts NULL */
/* The variable that starts at a link address, or at an offset in the TLS block. Units are read only
 * until it is found, beginning with that of the code at `user`, which may be 0. */
bool mp_globals_find(struct mp_globals *globals, uint64_t address, bool thread_local, uint64_t user,
                     Dwarf_Die *variable);

#endif
