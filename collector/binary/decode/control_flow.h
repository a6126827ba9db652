/* control_flow.h: the instructions of one function and the jumps between them, by link address.
 * An image caches its functions. Use from one thread at a time. */
#ifndef MP_CONTROL_FLOW_H
#define MP_CONTROL_FLOW_H

#include "binary/decode/instruction.h"
#include "binary/elf/image.h"

#include <glib.h>

struct mp_jump {
    uint64_t from, to;
};

struct mp_control_flow {
    struct mp_image *image; /* NULL for generated code */
    uint64_t start, end;
    bool is_excerpt;        /* the bounds are only those of the bytes that were read */
    GArray *indirect_jumps; /* their addresses, as uint64_t; one for each distinct operand */
    GArray *jumps;          /* struct mp_jump, sorted by destination */

    /* Private. */
    uint8_t *bytes, *marks;
    GHashTable *decoded; /* address to struct mp_instruction */
    bool has_jumps_from_neighbours;
};

struct mp_control_flows;

struct mp_control_flows *mp_image_functions(struct mp_image *image); /* the image owns them */
/* Lives until close. NULL, with *reason set, if it has no known bounds or cannot be read. */
struct mp_control_flow *mp_control_flows_find(struct mp_control_flows *functions, uint64_t address,
                                              enum mp_reason *reason);

/* For code without known bounds. Copies the bytes, which begin at start and surround the
 * instruction at address. NULL if the ways to decode up to that instruction disagree. */
struct mp_control_flow *mp_control_flow_open_excerpt(struct mp_image *image, const uint8_t *bytes,
                                                     size_t size, uint64_t start, uint64_t address);
/* For the whole of a generated function. Copies the bytes. */
struct mp_control_flow *mp_control_flow_open_generated(const uint8_t *bytes, size_t size,
                                                       uint64_t start);
void mp_control_flow_close(struct mp_control_flow *function);

/* The instruction that starts, or that ends, at the address; NULL if the function has none. */
const struct mp_instruction *mp_control_flow_at(struct mp_control_flow *function, uint64_t address);
const struct mp_instruction *mp_control_flow_before(struct mp_control_flow *function,
                                                    uint64_t address);
/* The direct jumps to an address, those of the function's hot or cold other part included. */
const struct mp_jump *mp_control_flow_jumps_to(struct mp_control_flow *function, uint64_t address,
                                               size_t *count);
/* Whether the address is in something that looks like one of the function's jump tables. */
bool mp_control_flow_is_table_target(const struct mp_control_flow *function, uint64_t address);

#endif
