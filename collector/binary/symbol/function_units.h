/* function_units.h: tells which units mention the mangled name of a function that may be folded:
 * one that shares its code with another, or may be a lone jump. As in variable_units.h, it searches
 * raw bytes, and may suggest too many. The caller owns an mp_function_units.
 * Use from one thread at a time. */
#pragma once

#include "binary/symbol/symtab.h"

struct mp_function_units;

/* Makes one pass over the strings and one over the units, and keeps neither in memory. */
struct mp_function_units *mp_function_units_open(struct mp_debug *debug,
                                                 const struct mp_symtab *symtab);
void mp_function_units_close(struct mp_function_units *units); /* accepts NULL */

/* The uint64_t offsets in .debug_info that lie in such units, for a name without its suffix. They
 * live until close. NULL if the name was not searched for. */
const GArray *mp_function_units_find(const struct mp_function_units *units, const char *name);
/* False if more units may mention a name than were found, because strings are stored elsewhere. */
bool mp_function_units_are_complete(const struct mp_function_units *units);

/* The length of a linker name without its suffix. */
size_t mp_linker_name_length(const char *linker_name);
