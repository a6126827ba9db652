#include "report/analysis/stable_addresses.h"

#include "util/clock.h"

enum {
    SETTLING_MS = 100, /* several of the collector's passes, each of which reads the pointer anew */
    /* A pointer that moves faster than the passes changes at every other one, far more often. */
    LEAST_MS_PER_CHANGE = 250,
    FREE_CHANGES = 2, /* away and back once */
};

/* The estimates of one instruction in one thread. */
struct estimate_series {
    uint64_t first_ns, last_ns, changes;
    uint64_t last_address;      /* in the first pass */
    uint64_t address, since_ns; /* in the second: the current one, and when it first came */
};

struct mp_stable_addresses {
    GHashTable *series; /* by thread and location */
};

struct mp_stable_addresses *mp_stable_addresses_new(void)
{
    struct mp_stable_addresses *stable = g_new(struct mp_stable_addresses, 1);
    stable->series = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return stable;
}

void mp_stable_addresses_free(struct mp_stable_addresses *stable)
{
    g_hash_table_unref(stable->series);
    g_free(stable);
}

static struct estimate_series *series_of(struct mp_stable_addresses *stable,
                                         const struct mp_sample *sample)
{
    /* The table hashes the lower half alone. */
    uint32_t thread_id = sample->thread->id,
             mixed = sample->stack->location->id + thread_id * 65599;
    void *key = GSIZE_TO_POINTER((uint64_t)thread_id << 32 | mixed);
    struct estimate_series *series = g_hash_table_lookup(stable->series, key);
    if (!series) {
        series = g_new(struct estimate_series, 1);
        *series = (struct estimate_series){.first_ns = sample->time_ns,
                                           .last_address = sample->access.address,
                                           .address = sample->access.address,
                                           .since_ns = sample->time_ns};
        g_hash_table_insert(stable->series, key, series);
    }
    return series;
}

void mp_stable_addresses_note(struct mp_stable_addresses *stable, const struct mp_sample *sample)
{
    struct estimate_series *series = series_of(stable, sample);
    series->changes += sample->access.address != series->last_address;
    series->last_address = sample->access.address;
    series->last_ns = sample->time_ns;
}

bool mp_stable_addresses_holds(struct mp_stable_addresses *stable, const struct mp_sample *sample)
{
    struct estimate_series *series = series_of(stable, sample);
    if (series->address != sample->access.address)
        series->since_ns = sample->time_ns;
    series->address = sample->access.address;
    uint64_t span_ns = series->last_ns - series->first_ns;
    return series->changes <= FREE_CHANGES + span_ns / MP_MILLISECONDS(LEAST_MS_PER_CHANGE) &&
           sample->time_ns >= series->since_ns + MP_MILLISECONDS(SETTLING_MS);
}
