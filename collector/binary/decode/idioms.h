/* idioms.h: recognises fills, copies, reference counts and the following of pointers by their code,
 * so that it takes no symbols. Keeps no state. Use an image from one thread at a time. */
#pragma once

#include "binary/decode/data_flow.h"

/* The site accesses memory. */
enum mp_idiom mp_idiom_at(const struct mp_mapped_instruction *site);
/* The size of the values that the site accesses; for a vector, the smallest that its loop computes
 * with. 0 where not known. */
unsigned mp_element_bytes_at(const struct mp_mapped_instruction *site);
