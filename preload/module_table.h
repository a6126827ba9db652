/* module_table.h: where the program and its libraries lie, for a glibc without _dl_find_object.
 *
 * The loader's list may be read only at start-up, since another thread's dlclose frees its entries.
 * A later library is looked up in /proc/self/maps when its code is first met. An entry is one word,
 * so it cannot be torn, and it is checked against the ELF header at each use. So a search reads no
 * library but the one that holds the address. */
#pragma once

#include "loaded_object.h"

/* Call once, before there is a second thread. */
void mp_module_table_fill(void);
enum mp_object_search mp_module_table_find(uintptr_t address, struct mp_loaded_object *object);
/* Call when libraries come or go. It drops what was learned since start-up. */
void mp_module_table_forget(void);
