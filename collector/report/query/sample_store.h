/* sample_store.h: samples packed in memory, for reports that read them more than once or out of
 * order. Analyses refer to a sample by its number here, and keep no copies. Use from one thread. */
#pragma once

#include "report/query/sample_fields.h"

struct mp_sample_store;

/* Keeps the given fields, a set of MP_NEED(). Borrows the profile. */
struct mp_sample_store *mp_sample_store_new(const struct mp_profile *profile, uint32_t fields);
void mp_sample_store_free(struct mp_sample_store *store); /* accepts NULL */

/* Samples are numbered from 0 as they are added. Finish adding before the first is read. */
void mp_sample_store_add(struct mp_sample_store *store, const struct mp_raw_sample *raw);
void mp_sample_store_finish(struct mp_sample_store *store);

uint32_t mp_sample_store_fields(const struct mp_sample_store *store); /* 0 for NULL */
uint32_t mp_sample_store_count(const struct mp_sample_store *store);
/* Takes constant time. */
void mp_sample_store_read(const struct mp_sample_store *store, uint32_t number, uint32_t fields,
                          struct mp_sample *sample);
/* Starts loading a sample that will soon be read. */
void mp_sample_store_prefetch(const struct mp_sample_store *store, uint32_t number);
