/* event_choice.h: which of a perf.data file's events make up the profile, and as which source.
 * Shares mean something only among samples of one kind, so the other events are left out. */
#ifndef MP_EVENT_CHOICE_H
#define MP_EVENT_CHOICE_H

#include "record/import/perf_file.h"
#include "record/source/source.h"

struct mp_event_choice {
    struct mp_plan plan; /* describes the samples; has no events to open */
    size_t main_event;
    /* PEBS counts all stores but only some loads, so their periods are in different units. */
    uint64_t store_period;
};

/* False if the file has no samples. */
bool mp_event_choice_make(const struct mp_perf_file *file, struct mp_event_choice *selection);

/* False for an event that is left out. */
bool mp_event_choice_role(const struct mp_event_choice *selection, const struct mp_perf_file *file,
                          size_t event, enum mp_event_role *role);
/* The period to which the samples of an event with a role are brought; 0 if none is known. */
uint64_t mp_event_choice_period(const struct mp_event_choice *selection,
                                const struct mp_perf_file *file, size_t event);

#endif
