/* call_rows.h: makes the rows of the table allocating_call, which give allocation sites their
 * variables and types. Use from one thread at a time. */
#pragma once

#include "binary/symbol/call_receivers.h"
#include "capture/row_buffer.h"

/* The calls of a stack are examined if it has samples or allocates this much, up to this many from
 * the allocator. */
enum { MP_LARGE_SITE_BYTES = 256 << 10, MP_MAX_EXAMINED_CALLS = 12 };

/* For the call whose last byte is at a link address. receivers must be those of names. */
void mp_call_rows_add(struct mp_rows *rows, uint32_t location_id, struct mp_names *names,
                      struct mp_receivers *receivers, uint64_t address);
