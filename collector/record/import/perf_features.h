/* perf_features.h: what the feature sections of a perf.data file say about the recorded machine. */
#ifndef MP_PERF_FEATURES_H
#define MP_PERF_FEATURES_H

#include "record/source/cursor.h"
#include "record/source/host.h"

#include <glib.h>

enum { MP_PERF_CACHE_LEVELS = 4 };

/* Strings are valid UTF-8, or NULL where the file does not say. */
struct mp_perf_facts {
    char *host, *kernel, *architecture, *cpu_model, *command;
    struct mp_cpu cpu;
    bool is_amd;
    struct {
        uint64_t bytes; /* 0 where not known */
        uint32_t line_bytes;
    } caches[MP_PERF_CACHE_LEVELS]; /* the first data cache of each level */
    uint32_t ibs_type;              /* that of the ibs_op PMU; 0 without one */
    GPtrArray *event_names;         /* in the order of the events */
    GHashTable *build_ids;          /* from path to GBytes */
};

void mp_perf_facts_init(struct mp_perf_facts *facts);
void mp_perf_facts_clear(struct mp_perf_facts *facts);

/* Ignores a feature that is of no use. False if the section is malformed. */
bool mp_perf_facts_read(struct mp_perf_facts *facts, uint64_t feature, struct mp_cursor section);
/* Reads a run of build-id records, which the pipe format has outside any feature. */
bool mp_perf_facts_read_build_ids(struct mp_perf_facts *facts, struct mp_cursor records);

/* Also true where the file does not say. */
bool mp_perf_facts_is_x86_64(const struct mp_perf_facts *facts);

#endif
