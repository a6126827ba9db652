/* loaded_code.h: notices when libraries are loaded and unloaded, and sends the collector a copy of
 * /proc/self/maps when it has no better source. That is at the start, and after an unload. It is
 * also after a load, if there are no kernel records or the collector needs build ids.
 *
 * Any thread may call these. The send functions take a writer that the caller has entered. */
#pragma once

#include "hook.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>

struct mp_ring_writer;

/* Counts unloads. Cached CFI and cached stacks are valid for one value of it. */
extern MP_HIDDEN _Atomic uint32_t mp_code_generation;

MP_COLD void mp_loaded_code_note_loader_work(void);
void mp_loaded_code_note_unload(void);

/* The loader allocates and frees while it works, so the heap hooks see even the libraries that libc
 * loads for itself. */
MP_INLINE bool mp_loaded_code_is_changing(void)
{
    return _r_debug.r_state != RT_CONSISTENT;
}

MP_INLINE void mp_loaded_code_watch_loader(void)
{
    if (MP_UNLIKELY(mp_loaded_code_is_changing()))
        mp_loaded_code_note_loader_work();
}

void mp_loaded_code_send_first(struct mp_ring_writer *writer);
void mp_loaded_code_send_if_changed(struct mp_ring_writer *writer);
