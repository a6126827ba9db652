/* script_types.h: reads the types of a script's sampled objects from the live process. Private to
 * the tracker and its thread. */
#pragma once

#include "record/track/tracked_process.h"

/* For a process whose interpreter is readable. */
void mp_script_types_note_sample(struct mp_tracked_process *process,
                                 const struct mp_sample_row *sample);
