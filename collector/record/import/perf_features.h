/* perf_features.h: what the feature sections of a perf.data file say about the recorded machine.
 * The sections are untrusted. The struct owns its strings and tables. Use from one thread. */
#pragma once

#include "record/source/cursor.h"
#include "record/source/host.h"

#include <glib.h>

/* Strings are valid UTF-8, or NULL where the file does not say. */
struct mp_perf_features {
    char *host, *kernel, *architecture, *cpu_vendor, *cpu_model, *command;
    struct mp_cpu cpu;
    GHashTable *pmu_names;  /* by attr.type */
    GPtrArray *event_names; /* in the order of the events */
    GHashTable *build_ids;  /* from path to GBytes */
};

void mp_perf_features_init(struct mp_perf_features *features);
void mp_perf_features_clear(struct mp_perf_features *features);

/* Ignores a feature that is of no use. False if the section is malformed. */
bool mp_perf_features_read(struct mp_perf_features *features, uint64_t feature,
                           struct mp_cursor section);
/* Reads a run of build-id records, which the pipe format has outside any feature. */
bool mp_perf_features_read_build_ids(struct mp_perf_features *features, struct mp_cursor records);

/* Whether it was recorded on the architecture that this build is for, or does not say. */
bool mp_perf_features_are_native(const struct mp_perf_features *features);
