/* linkmap.h: which loaded library defines a symbol. Unlike dlsym this never allocates or locks,
 * so it is only safe at start-up, before another thread can load or unload anything. */
#ifndef MP_PRELOAD_LINKMAP_H
#define MP_PRELOAD_LINKMAP_H

#include "hook.h"

#include <link.h>
#include <stdbool.h>

/* This library's own ELF header, and its own entry in the loader's list. */
extern const ElfW(Ehdr) mp_own_header MP_SYMBOL(__ehdr_start);
const struct link_map *mp_linkmap_self(void);
/* The first library after this one that defines name, or NULL. */
const struct link_map *mp_linkmap_next_definer(const char *name);
bool mp_linkmap_defined_earlier(const char *name);
/* libc's own definition, whatever else is preloaded; NULL if it is not a plain function. */
void *mp_linkmap_libc_function(const char *name);
/* Where it can, hides these exports of ours from libraries that are loaded later. Entries may be
 * NULL, and those that must stay become NULL. */
void mp_linkmap_hide_exports(const char **names, size_t count);

#endif
