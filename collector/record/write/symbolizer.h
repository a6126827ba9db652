/* symbolizer.h: looks up the functions, lines, globals and types for a batch's locations and
 * samples, and makes their rows. All debug information is loaded here, on the writer's thread. */
#pragma once

#include "capture/row_buffer.h"
#include "record/write/writer.h"

#include <stdatomic.h>

/* A module that is new, or in use again. */
struct mp_opened_module {
    uint32_t id;
    int fd; /* whoever takes it over sets this to -1 */
    char *path, *build_id;
    struct mp_credentials owner;
};
void mp_opened_module_clear(void *module);

struct mp_queued_sample {
    struct mp_sample_row row;
    uint32_t site_stack_id; /* at which its object was allocated; 0 if it was not */
};

/* What the writer's callers queue between two commits. */
struct mp_write_batch {
    struct mp_rows rows; /* those that need no names */
    GArray *opened;      /* struct mp_opened_module */
    GArray *locations;   /* struct mp_place, in the order of their ids */
    GHashTable *labels;  /* by place id: struct mp_source_frame, for code outside any file */
    GStringChunk *label_texts;
    bool has_new_sites;
    GArray *samples;     /* struct mp_queued_sample */
    GArray *large_sites; /* the ids of allocation stacks that matter even without samples */
    GArray *timed;       /* struct mp_timed_row */
    GHashTable *closed;  /* ids of the modules that nothing after this batch uses */
};

struct mp_symbolizer;

/* Copies debug_dirs. Adds to *progress for each location and sample. */
struct mp_symbolizer *mp_symbolizer_new(const char *const *debug_dirs, atomic_uint *last_object_id,
                                        atomic_ullong *progress);
void mp_symbolizer_free(struct mp_symbolizer *symbolizer);

/* See mp_names_skip_slow_dwarf. */
void mp_symbolizer_hurry(struct mp_symbolizer *symbolizer);
/* Adds to batch->rows. Batches must come in the order in which they were filled. */
void mp_symbolizer_name(struct mp_symbolizer *symbolizer, struct mp_write_batch *batch,
                        bool is_last);
