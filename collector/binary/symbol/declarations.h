/* declarations.h: where the debug information says that functions begin in their source. It keeps
 * no state, and the strings live as long as scopes. Use its arguments from one thread at a time. */
#pragma once

#include "binary/symbol/scopes.h"

struct mp_source_position {
    const char *file; /* NULL where not known */
    int line;
};

struct mp_source_position mp_declared_at(struct mp_scopes *scopes, Dwarf_Die function);

/* The source file to which the function at a link address is private: "" if it is to none, and NULL
 * where not known. */
const char *mp_declared_home(struct mp_scopes *scopes, uint64_t address);

/* Before version 17, Clang calls each OpenMP region ".omp_outlined.". This gives such frames of a
 * link address the name of the function around their line. cache comes from mp_region_cache_new,
 * and serves one mp_scopes. */
void mp_declarations_name_regions(struct mp_scopes *scopes, GHashTable *cache, uint64_t address,
                                  GArray *frames);
GHashTable *mp_region_cache_new(void);

/* Appends a struct mp_source_frame for the function around a link address, and for each that was
 * inlined into it: its unqualified name, and the line that bears that name. */
void mp_declarations_around(struct mp_scopes *scopes, uint64_t address, GArray *declarations);
