/* global_variables.h: finds the DIE of a global or static variable by its address. The caller owns
 * an mp_globals. Use from one thread at a time. */
#pragma once

#include "binary/symbol/scopes.h"

struct mp_globals;

struct mp_globals *mp_globals_open(struct mp_debug *debug,
                                   struct mp_scopes *scopes); /* borrows both */
void mp_globals_close(struct mp_globals *globals);            /* accepts NULL */
/* The variable that starts at a link address, or at an offset in the TLS block. It is first looked
 * for in the unit of the code at `user`, which may be 0. */
bool mp_globals_find(struct mp_globals *globals, uint64_t address, bool thread_local, uint64_t user,
                     Dwarf_Die *variable);
