/* write_batch.h: what the writer's callers queue between two commits. The writer's lock guards a
 * batch until its thread takes it. */
#pragma once

#include "capture/row_buffer.h"
#include "record/write/writer.h"

/* A module that is new, or in use again. */
struct mp_opened_module {
    uint32_t id;
    int fd; /* whoever takes it over sets this to -1 */
    char *path, *build_id;
    struct mp_credentials owner;
};

struct mp_queued_sample {
    struct mp_sample_row row;
    uint32_t location_id;      /* of the access */
    uint32_t site_location_id; /* of the call that allocated its object; 0 if none did */
};

struct mp_write_batch {
    struct mp_rows rows; /* those that need no names */
    GArray *opened;      /* struct mp_opened_module */
    GArray *locations;   /* struct mp_place, in the order of their ids */
    GHashTable *labels;  /* by place id: the names from mp_writer_label */
    GArray *sites;       /* the location id of each new allocation site */
    GArray *samples;     /* struct mp_queued_sample */
    GHashTable *closed;  /* ids of the modules that nothing after this batch uses */
};

struct mp_write_batch *mp_write_batch_new(void);
void mp_write_batch_free(struct mp_write_batch *batch);
/* How many things it holds. */
size_t mp_write_batch_size(const struct mp_write_batch *batch);
