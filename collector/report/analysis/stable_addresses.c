#include "report/analysis/stable_addresses.h"

#include "util/clock.h"

enum {
    SETTLING_MS = 100, /* several of the collector's passes, each of which reads the pointer anew */
    /* A pointer that moves faster than the passes changes at every other one, far more often. */
    LEAST_MS_PER_CHANGE = 250,
    FREE_CHANGES = 2, /* away and back once */
};

struct stay {
    uint64_t address, since_ns;
};

/* The estimates of one instruction in one thread. */
struct series {
    uint64_t first_ns, last_ns, changes;
    uint64_t last_address; /* of the first pass */
    struct stay stay;      /* of the second */
};

struct mp_stable_addresses {
    GHashTable *series; /* by thread and location */
};

struct mp_stable_addresses *mp_stable_addresses_new(void)
{
    struct mp_stable_addresses *steadiness = g_new(struct mp_stable_addresses, 1);
    steadiness->series = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return steadiness;
}

void mp_stable_addresses_free(struct mp_stable_addresses *steadiness)
{
    g_hash_table_unref(steadiness->series);
    g_free(steadiness);
}

static struct series *series_of(struct mp_stable_addresses *steadiness,
                                const struct mp_sample *sample)
{
    /* The table hashes the lower half alone. */
    uint32_t thread_id = sample->thread->id,
             mixed = sample->stack->location->id + thread_id * 65599;
    void *key = GSIZE_TO_POINTER((uint64_t)thread_id << 32 | mixed);
    struct series *series = g_hash_table_lookup(steadiness->series, key);
    if (!series) {
        series = g_new(struct series, 1);
        *series = (struct series){.first_ns = sample->time_ns,
                                  .last_address = sample->access.address,
                                  .stay = {sample->access.address, sample->time_ns}};
        g_hash_table_insert(steadiness->series, key, series);
    }
    return series;
}

void mp_stable_addresses_note(struct mp_stable_addresses *steadiness,
                              const struct mp_sample *sample)
{
    struct series *series = series_of(steadiness, sample);
    series->changes += sample->access.address != series->last_address;
    series->last_address = sample->access.address;
    series->last_ns = sample->time_ns;
}

bool mp_stable_addresses_holds(struct mp_stable_addresses *steadiness,
                               const struct mp_sample *sample)
{
    struct series *series = series_of(steadiness, sample);
    if (series->stay.address != sample->access.address)
        series->stay = (struct stay){sample->access.address, sample->time_ns};
    uint64_t span_ns = series->last_ns - series->first_ns;
    return series->changes <= FREE_CHANGES + span_ns / MP_MILLISECONDS(LEAST_MS_PER_CHANGE) &&
           sample->time_ns >= series->stay.since_ns + MP_MILLISECONDS(SETTLING_MS);
}
