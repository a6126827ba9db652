/* maps.h: sends the collector a copy of /proc/self/maps at the moments when it cannot know better:
 * at the start, after a library is unloaded, and after one is loaded where there are no kernel
 * records or the collector needs build ids to find its own copies. */
#ifndef MP_MAPS_H
#define MP_MAPS_H

#include "hook.h"

#include <link.h>
#include <stdatomic.h>

struct mp_ring_writer;

/* Counts changes to the loaded code. Frame rules and cached stacks die when it moves. */
extern MP_HIDDEN _Atomic uint32_t mp_code_generation;

MP_COLD void mp_loaded_code_note_loader_work(void);
void mp_loaded_code_note_unload(void);

/* The loader allocates and frees while it works, which reveals even libc's private loads. */
MP_INLINE void mp_loaded_code_watch_loader(void)
{
    if (MP_UNLIKELY(_r_debug.r_state != RT_CONSISTENT))
        mp_loaded_code_note_loader_work();
}

void mp_loaded_code_send_first(struct mp_ring_writer *writer);
void mp_loaded_code_send_if_changed(struct mp_ring_writer *writer);

#endif
