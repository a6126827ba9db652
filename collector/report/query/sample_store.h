/* sample_store.h: columns of samples, packed in memory. A report that reads the samples several
 * times pays for SQLite only once. */
#ifndef MP_SAMPLE_STORE_H
#define MP_SAMPLE_STORE_H

#include "report/query/scan.h"

enum { MP_COLUMN_BATCH_SAMPLES = 64 };

struct mp_column_part {
    uint64_t known; /* a bit for each value */
    int64_t values[MP_COLUMN_BATCH_SAMPLES];
};

/* Consecutive samples, as the capture holds them. */
struct mp_column_batch {
    size_t count;
    struct mp_column_part columns[MP_FIELD_COUNT];
};

/* Starts zeroed. */
struct mp_column_cache {
    uint32_t wanted; /* the fields that a scan should keep, beside its own */
    uint32_t fields; /* those that are here for every sample */
    uint64_t count;
    GString *columns[MP_FIELD_COUNT];
};

/* Starts zeroed. */
struct mp_column_cursor {
    uint64_t taken;
    size_t offsets[MP_FIELD_COUNT];
};

/* Every batch has the same fields, and all but the last are full. */
void mp_column_cache_add(struct mp_column_cache *shelf, uint32_t fields,
                         const struct mp_column_batch *batch);
/* False after the last batch. */
bool mp_column_cache_take(const struct mp_column_cache *shelf, uint32_t fields,
                          struct mp_column_cursor *cursor, struct mp_column_batch *batch);
/* Drops the samples, and remembers what is wanted. */
void mp_column_cache_empty(struct mp_column_cache *shelf);

#endif
