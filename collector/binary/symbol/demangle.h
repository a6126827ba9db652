/* demangle.h: turns a linker's name into the one that the author wrote. It keeps no state, so any
 * thread may use it. */
#pragma once

#include <stdbool.h>

/* Whether this is a C++ or Rust name. */
bool mp_is_mangled(const char *symbol);
/* Whether DWARF that describes the function always has this name too. That is so for Rust's, but
 * GCC leaves out those of private C++ functions. */
bool mp_is_always_in_dwarf(const char *symbol);
/* Qualified, without parameters, hashes, versions or the compiler's suffixes, so that all parts
 * and clones of a function get one name. The caller frees it with g_free. */
char *mp_demangle(const char *symbol);
/* Equal for the parts, clones and variants of one function, such as a C++ constructor's, and
 * different for overloads. The caller frees it with g_free. */
char *mp_demangle_signature(const char *symbol);
