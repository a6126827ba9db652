/* perf_file.h: the records of a perf.data file, in file or pipe format, in time order.
 * The bytes are untrusted. They are borrowed until close, and records point into them.
 * Use from one thread at a time. */
#pragma once

#include "memprof_event.h"
#include "record/import/perf_features.h"
#include "record/import/spool.h"
#include "record/source/perf_record.h"

enum { MP_DAMAGE_BYTES = 64 };

/* Sums over the periods of some samples. */
struct mp_periods {
    long double sum, sum_of_squares;
};

struct mp_perf_event {
    struct perf_event_attr attr;
    uint64_t samples, samples_with_address;
    struct mp_periods periods;

    /* Set by mp_event_choice_make. */
    bool is_kept;
    enum mp_event_role role;
    uint64_t common_period; /* to which its samples are resampled; 0 if none is known */
};

struct mp_perf_file {
    struct mp_perf_features features;
    GArray *events; /* struct mp_perf_event */
    size_t record_count;
    uint64_t start_ns, end_ns; /* of the records that have a time */
    uint64_t trace_bytes;      /* of AUX data, such as Arm SPE's, which is not decoded */
    /* Why records or features are missing, such as "is corrupt at byte 96". Else empty. */
    char damage[MP_DAMAGE_BYTES];

    /* Private. */
    const uint8_t *bytes;
    size_t size;
    GArray *index;
    GHashTable *event_of_id;
    struct mp_decompressor *decompressor; /* NULL until a compressed record comes */
    struct mp_spool spool;                /* collects the records inside those */
    GMappedFile *decompressed;
};

/* name is for messages. Reads as far as the first damage; NULL if that leaves no events. */
struct mp_perf_file *mp_perf_file_open(const char *name, const void *bytes, size_t size,
                                       struct mp_error *err);
void mp_perf_file_close(struct mp_perf_file *file); /* accepts NULL */

/* Returns the number of the event that wrote the record. Mappings get the file's build ids.
 * Records without a time, with which perf describes what ran before it started, come first. */
size_t mp_perf_file_record(const struct mp_perf_file *file, size_t position,
                           struct mp_perf_record *record);

static inline struct mp_perf_event *mp_perf_file_event(const struct mp_perf_file *file,
                                                       size_t number)
{
    return &g_array_index(file->events, struct mp_perf_event, number);
}
/* As perf names it, or "event" if the file does not. */
const char *mp_perf_file_event_name(const struct mp_perf_file *file, size_t number);
