/* event_choice.h: which of a perf.data file's events make up the profile, and as which source.
 * Percentages mean something only among samples of one kind, so the other events are left out. */
#pragma once

#include "record/import/perf_file.h"
#include "record/source/source.h"

/* A plain value. */
struct mp_event_choice {
    struct mp_plan plan; /* describes the samples; has no events to open */
    size_t main_event;
};

/* Also marks the file's events that are kept. False if the file has no samples. */
bool mp_event_choice_make(struct mp_perf_file *file, struct mp_event_choice *choice);
