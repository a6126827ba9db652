/* data_source.h: decodes the fields in which the kernel describes a sampled access, whichever
 * hardware took it. Keeps no state. */
#pragma once

#include "record/source/perf_record.h"

/* Fills all of *access from the address, weight and data source. The resolution is unknown without
 * an address, and the direction is 0 for an op that is neither a load nor a store. */
void mp_data_source_decode(const struct mp_perf_sample *sample, struct mp_access *access);
