/* enum_names.h: the enums whose values a capture stores as text, and their names. Code compares the
 * enums; the names, which are string literals, are only for the capture and for output. */
#pragma once

/* Of an object or a region. schema.sql says what each means. */
enum mp_memory_kind {
    MP_MEMORY_UNKNOWN, /* only in a damaged capture */
    MP_MEMORY_HEAP,
    MP_MEMORY_MMAP,
    MP_MEMORY_GLOBAL,
    MP_MEMORY_NAMED,
    MP_MEMORY_ALLOCATOR,
    MP_MEMORY_STACK,
    MP_MEMORY_TLS,
    MP_MEMORY_FILE,
    MP_MEMORY_SHARED,
    MP_MEMORY_ANON,
    MP_MEMORY_KERNEL,
    MP_MEMORY_UNMAPPED,
    MP_MEMORY_KIND_COUNT
};

enum mp_sample_kind {
    MP_SAMPLES_TIME,     /* a slice of CPU time: the address comes from registers and code */
    MP_SAMPLES_ACCESSES, /* a load or store that the hardware tagged */
    MP_SAMPLES_FAULTS,   /* the first touch of a page */
    MP_SAMPLE_KIND_COUNT
};

enum mp_loss {
    MP_LOSS_SAMPLES,      /* a perf ring or signal ring was full */
    MP_LOSS_HOOK_RECORDS, /* allocations, releases and mappings that were dropped */
    MP_LOSS_THROTTLES,    /* times that the kernel paused sampling */
    MP_LOSS_THREADS,      /* threads that could not be sampled */
    MP_LOSS_PROCESSES,    /* processes that could not be followed */
    MP_LOSS_STREAMS,      /* streams ended for sending garbage */
    MP_LOSS_COUNT
};

const char *mp_memory_kind_name(enum mp_memory_kind kind);
const char *mp_sample_kind_name(enum mp_sample_kind kind);
const char *mp_loss_name(enum mp_loss kind);

/* Both return the first kind for NULL, or for a name that they do not know. */
enum mp_memory_kind mp_memory_kind_parse(const char *name);
enum mp_sample_kind mp_sample_kind_parse(const char *name);

struct mp_rows;
/* Adds the rows of the table `term`, which holds the names of the enums in access.h. */
void mp_enum_names_add(struct mp_rows *rows);
