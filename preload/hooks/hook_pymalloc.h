/* hook_pymalloc.h: CPython's own allocator, which cuts small objects from its arenas. Its calls are
 * direct, so they are hooked through the interface that tracemalloc uses. */
#pragma once

#include "hook.h"

#include <stdbool.h>

extern MP_HIDDEN _Atomic bool mp_pymalloc_is_hooked;
/* The mp_map_flag for what the calling thread is mapping for that allocator; otherwise 0. */
extern MP_HIDDEN __thread unsigned mp_pymalloc_map_flag;

/* Call from the handler of each sample's signal. */
void mp_pymalloc_note_sample(void);
/* Call once the interpreter has its first thread state: its allocators are chosen by then, and no
 * other thread uses them yet. */
MP_COLD void mp_pymalloc_hook(void);
