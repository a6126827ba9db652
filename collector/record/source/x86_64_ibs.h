/* x86_64_ibs.h: decodes the samples of AMD's Instruction-Based Sampling, from the fields that the
 * kernel fills in or from the raw registers. Keeps no state. */
#pragma once

#include "record/source/source.h"

/* In mp_plan.quirks. */
enum mp_ibs_quirk {
    MP_IBS_ZEN4_SOURCES = 1 << 0,       /* the five-bit data source of Zen 4 and later */
    MP_IBS_ERRATUM_1293 = 1 << 1,       /* Milan: some misses report a wrong source */
    MP_IBS_NO_HIT_STATE = 1 << 2,       /* Zen 3 cannot tell that a line was modified */
    MP_IBS_NO_L2_MISS = 1 << 3,         /* before Zen, a miss in L1 cannot be followed further */
    MP_IBS_TLB_NEEDS_PHYSICAL = 1 << 4, /* Zen 5: TLB bits need a valid physical address */
};

uint32_t mp_ibs_quirks(struct mp_cpu cpu);

/* The `decode` of the source. Prefers the raw registers, where the sample has them. */
bool mp_ibs_decode(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                   struct mp_access *access);
