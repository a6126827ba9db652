/* symbolizer.h: turns a batch's locations and samples into rows with names. All debug information
 * is loaded here, on the writer's thread. */
#ifndef MP_SYMBOLIZER_H
#define MP_SYMBOLIZER_H

#include "record/write/write_batch.h"

#include <stdatomic.h>

struct mp_namer;

/* Copies debug_dirs. Adds to *progress for each location and sample. */
struct mp_namer *mp_namer_new(const char *const *debug_dirs, atomic_uint *last_object_id,
                              atomic_ullong *progress);
void mp_namer_free(struct mp_namer *namer);

/* See mp_names_hurry. */
void mp_namer_hurry(struct mp_namer *namer);
/* Adds to batch->rows. Batches must come in the order in which they were filled. */
void mp_namer_name(struct mp_namer *namer, struct mp_batch *batch, bool is_last);

/* The warning about a module that lacks names. The caller frees it with g_free. */
char *mp_namer_warning(const char *path, bool readable);

#endif
