/* script_runtime.h: puts a script's frames in the place of its interpreter's. Private to the
 * tracker and its thread. */
#pragma once

#include "record/track/tracker.h"

void mp_script_thread_end(struct mp_tracked_thread *thread);
void mp_script_process_end(struct mp_tracked_process *process);
