/* data_source.h: decodes the fields in which the kernel describes any sampled access. */
#ifndef MP_DATA_SOURCE_H
#define MP_DATA_SOURCE_H

#include "record/source/perf_record.h"

/* Fills all of *access from the address, weight and data source. What they leave open is unknown:
 * the resolution without an address, the direction of an op that is no load or store. */
void mp_data_source_decode(const struct mp_perf_sample *sample, struct mp_access *access);

/* Whether an Intel core PMU samples only stores with this attr.config. */
bool mp_is_intel_store_event(uint64_t config);

#endif
