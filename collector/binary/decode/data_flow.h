/* data_flow.h: where a register's value comes from, and which loop an instruction is in, from the
 * code alone. Sites here have no bias, so their addresses are link addresses. They live as long as
 * their image. Use an image from one thread at a time. */
#pragma once

#include "binary/decode/mapped_code.h"

enum { MP_DATA_FLOW_MAX_WRITERS = 4, MP_DATA_FLOW_SHORT_LOOP = 24 };

/* False unless an instruction of a function with known bounds starts at the address. */
bool mp_data_flow_site(struct mp_image *image, uint64_t address,
                       struct mp_mapped_instruction *site);

struct mp_writers {
    struct mp_mapped_instruction sites[MP_DATA_FLOW_MAX_WRITERS];
    size_t count;
    uint64_t entry; /* the function's start, if the value may be the caller's; otherwise 0 */
};
/* The instructions that may have been the last to write a register before the site. False if they
 * are too many or too far away. */
bool mp_data_flow_writers(const struct mp_mapped_instruction *site, int number,
                          struct mp_writers *writers);
/* A number that divides the register's value before the site; 1 if no greater one is known. */
uint64_t mp_data_flow_factor(const struct mp_mapped_instruction *site, int number);

/* The shortest way from the site back to it without a call, beginning with the site. Returns its
 * length, or 0 if there is none of at most max_length instructions. */
size_t mp_data_flow_loop(const struct mp_mapped_instruction *site,
                         struct mp_mapped_instruction *loop, size_t max_length);
