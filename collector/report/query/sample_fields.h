/* sample_fields.h: a sample as a capture stores it, and as reports read it. Its pointers borrow
 * from the profile. Use from one thread. */
#pragma once

#include "capture/profile.h"
#include "util/access.h"

enum { MP_LINE_BYTES = 64, MP_PAGE_BYTES = 4096 };
enum { MP_NO_NODE = -1, MP_MOST_NODES = 1024 };

/* A scan's cost grows with the fields that it reads, so each scan names those that it needs. */
enum mp_field {
    MP_FIELD_TIME,
    MP_FIELD_THREAD,
    MP_FIELD_CPU,
    MP_FIELD_IP,
    MP_FIELD_STACK,
    MP_FIELD_RESOLUTION,
    MP_FIELD_REASON,
    MP_FIELD_ADDRESS,
    MP_FIELD_REGION,
    MP_FIELD_OBJECT,
    MP_FIELD_BLOCK,
    MP_FIELD_OFFSET,
    MP_FIELD_SIZE,
    MP_FIELD_DIRECTION,
    MP_FIELD_LOCKED,
    MP_FIELD_BASE_REGISTER,
    MP_FIELD_DISPLACEMENT,
    MP_FIELD_LATENCY,
    MP_FIELD_LEVEL,
    MP_FIELD_TLB,
    MP_FIELD_SNOOP,
    MP_FIELD_REMOTE,
    MP_FIELD_PHYSICAL_ADDRESS,
    MP_FIELD_PAGE_NODE,
    MP_FIELD_COUNT
};
#define MP_NEED(field) (UINT32_C(1) << MP_FIELD_##field)
#define MP_EVERY_FIELD (MP_NEED(COUNT) - 1)
#define MP_SITE_NEEDS (MP_NEED(RESOLUTION) | MP_NEED(OBJECT)) /* see mp_query_site */

/* Fields that were not asked for read as not known. */
struct mp_sample {
    uint64_t time_ns, ip;
    const struct mp_thread *thread;
    const struct mp_stack *stack;
    const struct mp_region *region; /* may be NULL */
    const struct mp_object *object; /* may be NULL */
    int64_t offset;                 /* -1 where not known */
    uint32_t number;                /* how many samples the scan visited before this one */
    uint32_t block_id;              /* 0 for none */
    int32_t cpu;                    /* -1 where not known */
    int16_t page_node;              /* may be MP_NO_NODE */
    bool has_address; /* also for an unknown sample, where only the object is in doubt */
    struct mp_access access;
};

/* The sample is borrowed for the call. Returning false ends the scan, which is no failure. */
typedef bool mp_sample_visitor(const struct mp_sample *sample, void *context);

extern const char *const mp_resolution_names[MP_RESOLUTION_COUNT];

/* Samples are decoded a few dozen at a time, one field after another, which takes far fewer
 * branches than one sample after another. */
enum { MP_DECODED_SAMPLES = 64 };
/* Makes samples of which nothing is known. */
void mp_samples_clear(struct mp_sample *samples, size_t count, const struct mp_profile *profile);
/* Sets one field from the capture's numbers. Each of `known` is the set of fields that have one. */
void mp_samples_decode(struct mp_sample *samples, size_t count, enum mp_field field,
                       const uint32_t *known, const int64_t *values,
                       const struct mp_profile *profile);
/* Starts loading the samples' locations. Those do not fit in the CPU's cache, and loading a
 * batch of them overlaps the misses. */
void mp_samples_prefetch(const struct mp_sample *samples, size_t count, uint32_t fields);

/* May be MP_NO_NODE. Reads the CPU field. */
int mp_sample_cpu_node(const struct mp_profile *profile, const struct mp_sample *sample);

enum mp_locality { MP_LOCALITY_UNKNOWN, MP_LOCALITY_LOCAL, MP_LOCALITY_REMOTE };
#define MP_LOCALITY_NEEDS (MP_NEED(CPU) | MP_NEED(PAGE_NODE) | MP_NEED(LEVEL) | MP_NEED(REMOTE))
/* Whether the memory is on the CPU's node. */
enum mp_locality mp_sample_locality(const struct mp_profile *profile,
                                    const struct mp_sample *sample);

/* For a sample with an address: false if that only tells which block was accessed. */
static inline bool mp_sample_knows_page(const struct mp_sample *sample)
{
    return sample->access.resolution != MP_RESOLUTION_OBJECT;
}
