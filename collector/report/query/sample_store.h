/* sample_store.h: samples packed in memory, for reports that read them more than once or out of
 * order. Analyses refer to a sample by its number here, and keep no copies. Use from one thread. */
#pragma once

#include "capture/column_reader.h"
#include "report/query/sample_fields.h"

struct mp_sample_store;

/* Keeps the given fields, a set of MP_NEED(). Borrows the profile. */
struct mp_sample_store *mp_sample_store_new(const struct mp_profile *profile, uint32_t fields);
void mp_sample_store_free(struct mp_sample_store *store); /* accepts NULL */

/* Samples are numbered from 0 as they are added. Finish adding before the first is read.
 * The batch's columns are the fields, and `rows` lists those of its rows to add, in rising order.
 */
void mp_sample_store_add(struct mp_sample_store *store, const struct mp_column_batch *batch,
                         const uint16_t *rows, size_t count);
void mp_sample_store_finish(struct mp_sample_store *store);

uint32_t mp_sample_store_fields(const struct mp_sample_store *store); /* 0 for NULL */
uint32_t mp_sample_store_count(const struct mp_sample_store *store);
/* These read up to MP_DECODED_SAMPLES. A range starts at a multiple of that, and sets only the
 * given fields, so that a scan need clear its samples only once. */
void mp_sample_store_read_range(const struct mp_sample_store *store, uint32_t first, size_t count,
                                uint32_t fields, struct mp_sample *samples);
void mp_sample_store_read(const struct mp_sample_store *store, const uint32_t *numbers,
                          size_t count, uint32_t fields, struct mp_sample *samples);
