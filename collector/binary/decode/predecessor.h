/* predecessor.h: the instructions that may have run just before a sampled one. */
#ifndef MP_PREDECESSOR_H
#define MP_PREDECESSOR_H

#include "binary/decode/mapped_code.h"

/* Appends a struct mp_step for each. A call that was not branched from stands for the return to
 * it. False if there may be others that could not be found. */
bool mp_predecessors_list(struct mp_sample_code *inquiry,
                          const struct mp_mapped_instruction *sampled, GArray *steps);

#endif
