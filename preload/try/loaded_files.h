/* loaded_files.h: finds the plan's addresses in this process, by their files' build ids. */
#pragma once

#include "loaded_object.h"
#include "memprof_try_plan.h"

/* Whether a return address on the calling thread's stack is that address. Takes no lock. */
enum mp_object_search mp_loaded_file_find_code(const struct mp_try_address *address,
                                               uintptr_t return_address);
/* NULL if its file is not loaded. This takes the loader's lock, so it is for start-up. */
char *mp_loaded_file_find_global(const struct mp_try_global *global);
