/* linkmap.h: finds which loaded library defines a symbol, by reading the loader's list and the
 * libraries' dynamic symbol tables. Unlike dlsym this never allocates or locks, and needs no
 * libdl. So it is safe only at start-up, before another thread can load or unload a library. The
 * results belong to the loader. */
#pragma once

#include "hook.h"
#include "memprof_foreign.h"

#include <link.h>
#include <stdbool.h>

/* This library's own entry in the loader's list. */
const struct link_map *mp_linkmap_self(void);
/* The first library after this one that defines name, or NULL. */
const struct link_map *mp_linkmap_next_definer(const char *name);
/* Whether the program, or a library before this one, defines name. */
bool mp_linkmap_defined_earlier(const char *name);
/* The function or variable that the program itself would get; NULL if there is none. */
void *mp_linkmap_find(const char *name);
/* The same in the libraries after this one, as dlsym would give it for RTLD_NEXT. */
void *mp_linkmap_next(const char *name);
/* The same in one library, which may be NULL. */
void *mp_linkmap_find_in(const struct link_map *map, const char *name);
/* libc's own definition, whatever else is preloaded. */
void *mp_linkmap_libc_function(const char *name);
/* Hides these exports of ours from later look-ups, by editing our own symbol table in memory. It is
 * for hooks with no real function behind them, such as operator new in a C program. A preloaded
 * definition comes first, so such a hook would override the real function that a plugin brings
 * along later.
 *
 * Entries may be NULL. A name that a loaded library refers to weakly stays visible, and its entry
 * becomes NULL. If the table cannot be made writable, nothing is hidden. */
void mp_linkmap_hide_exports(const char **names, size_t count);
/* Hides the hook of a function that this glibc lacks, and clears the weak references that have
 * found it. From one such function, a program may conclude that it has others. */
void mp_linkmap_withdraw_export(const char *name);
