/* variable_units.h: tells which units may define a variable at an address. DWARF has no index for
 * that, and parsing every unit is slow. So this searches the raw bytes for addresses, which may
 * suggest too many units but misses none. The caller owns an mp_variable_units.
 * Use from one thread at a time. */
#pragma once

#include "binary/symbol/debug_files.h"

#include <glib.h>

struct mp_variable_units;

/* Borrows debug. Open it early: it then searches compressed units while others inflate them. */
struct mp_variable_units *mp_variable_units_open(struct mp_debug *debug);
void mp_variable_units_close(struct mp_variable_units *units); /* accepts NULL */

/* Returns whether the search is over. The unit may be a skeleton. */
typedef bool mp_unit_visitor(void *context, Dwarf_Die *unit);
/* Visits the units that may locate a variable by a number, which is a link address or an offset in
 * the TLS block. Returns what the last visit did. */
bool mp_variable_units_visit(struct mp_variable_units *units, uint64_t number, bool thread_local,
                             mp_unit_visitor *visit, void *context);
