/* symbolizer.h: looks up the functions, lines, globals and types for a batch's locations and
 * samples, and makes their rows. All debug information is loaded here, on the writer's thread. */
#pragma once

#include "record/write/write_batch.h"

#include <stdatomic.h>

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

/* The warning about a module that lacks names. The caller frees it with g_free. */
char *mp_symbolizer_warning(const char *path, bool readable);
