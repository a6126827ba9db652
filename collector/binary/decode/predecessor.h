/* predecessor.h: the instructions that may have run just before a sampled one. Keeps no state. */
#pragma once

#include "binary/decode/mapped_code.h"

/* Appends a struct mp_step for each. A call with `branched` false stands for the return from that
 * call. False if there may be others that could not be found. */
bool mp_predecessors_list(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                          GArray *steps);
