/* local_variables.h: where DWARF says that a function's variables are. It keeps no state. Use one
 * Dwarf from one thread at a time. */
#pragma once

#include "binary/symbol/scopes.h"

enum { MP_BASE_CFA = -2 }; /* in place of a register: the canonical frame address */

enum mp_variable_kind {
    MP_VARIABLE_VALUE,    /* the variable's value is base + offset */
    MP_VARIABLE_MEMORY,   /* it lies at base + offset */
    MP_VARIABLE_INDIRECT, /* its address lies at base + offset */
};

/* The place of a local variable, or of the part of it that starts at piece_offset. */
struct mp_variable_place {
    Dwarf_Die variable;
    enum mp_variable_kind kind;
    int base; /* a register's DWARF number, or MP_BASE_CFA */
    int64_t offset;
    uint64_t piece_offset, piece_bytes; /* both 0 for the whole */
};

/* Lists the variables in scope just before the instruction at a link address, with those of
 * inlined calls. The caller owns the array of struct mp_variable_place; it is empty if function is
 * NULL. */
GArray *mp_variables_in(Dwarf_Die *function, uint64_t address);

/* A register that holds a variable, or a part of one, from start up to end. */
struct mp_register_range {
    struct mp_variable_place place;
    uint64_t start, end;
};

/* Lists these for a whole function. Optimised code goes on using a value after its variable's scope
 * has ended, and the DWARF often still follows it there. The caller owns the array. */
GArray *mp_register_ranges_in(Dwarf_Die *function);
