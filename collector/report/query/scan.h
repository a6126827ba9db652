/* scan.h: the one way to read samples. They are streamed, so memory does not grow with them. */
#ifndef MP_SCAN_H
#define MP_SCAN_H

#include "capture/profile.h"
#include "util/access.h"

/* A scan's cost grows with the fields that it reads, so each names those that it needs. */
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

/* Fields that were not asked for read as not known. */
struct mp_sample {
    uint64_t time_ns, ip;
    const struct mp_thread *thread;
    const struct mp_stack *stack;
    const struct mp_region *region; /* may be NULL */
    const struct mp_object *object; /* may be NULL */
    int64_t offset;                 /* -1 where not known */
    uint32_t block_id;              /* 0 for none */
    int32_t cpu, page_node;         /* -1 where not known */
    bool has_address; /* also for an unknown sample, where only the object is in doubt */
    struct mp_access access;
};

extern const char *const mp_resolution_names[MP_RESOLUTION_COUNT];

enum mp_locality { MP_LOCALITY_UNKNOWN, MP_LOCALITY_LOCAL, MP_LOCALITY_REMOTE };
/* Whether the memory is on the CPU's node. Reads the CPU, page node, level and remote fields. */
enum mp_locality mp_sample_locality(const struct mp_profile *profile,
                                    const struct mp_sample *sample);

struct mp_filter {
    uint32_t fields;
    bool (*accepts)(const struct mp_sample *sample, const void *context);
    const void *context;
};

struct mp_progress_hook {
    void (*advance)(void *context, uint64_t done, uint64_t total); /* may be NULL */
    void *context;
};

struct mp_scan {
    uint32_t fields;
    bool first_touch;               /* the page faults beside the main source, instead of it */
    bool sort_by_time;              /* otherwise in time order only within each process */
    uint64_t limit;                 /* of samples visited; 0 for all */
    const struct mp_filter *filter; /* may be NULL */
    struct mp_column_cache *shelf;  /* of the same table; may be NULL */
    struct mp_progress_hook progress;
};

/* The sample is borrowed for the call. Returning false ends the scan, which is no failure. */
typedef bool mp_sample_visitor(const struct mp_sample *sample, void *context);

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err);

#endif
