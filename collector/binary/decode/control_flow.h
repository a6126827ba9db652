/* control_flow.h: the instructions of one function and the jumps between them, by link address.
 * An image caches its functions. Use from one thread at a time. */
#pragma once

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
    struct mp_function_outline *outline; /* made on demand by outline.h; one block */

    /* Private. */
    uint8_t *bytes, *marks;
    GHashTable *decoded; /* address to struct mp_instruction */
    bool has_jumps_from_neighbours;
};

/* The function around an address, which the image owns. NULL, with a reason, if it has no known
 * bounds or cannot be read. */
enum mp_reason mp_control_flow_find(struct mp_image *image, uint64_t address,
                                    struct mp_control_flow **function);

/* For a whole function that is not to be cached. Copies the bytes. The caller closes it. */
struct mp_control_flow *mp_control_flow_open(struct mp_image *image, const uint8_t *bytes,
                                             size_t size, uint64_t start);
/* The same for code without known bounds. The bytes begin at start and surround the
 * instruction at address. NULL if the ways to decode up to that instruction disagree. */
struct mp_control_flow *mp_control_flow_open_excerpt(struct mp_image *image, const uint8_t *bytes,
                                                     size_t size, uint64_t start, uint64_t address);
void mp_control_flow_close(struct mp_control_flow *function);

/* The instruction that starts, or that ends, at the address; NULL if the function has none. */
const struct mp_instruction *mp_control_flow_at(struct mp_control_flow *function, uint64_t address);
const struct mp_instruction *mp_control_flow_before(struct mp_control_flow *function,
                                                    uint64_t address);
/* Decodes the first instruction at or after an address, and does not keep it. False at the end. */
bool mp_control_flow_next(const struct mp_control_flow *function, uint64_t address,
                          struct mp_instruction *instruction);
/* The direct jumps to an address, those of the function's hot or cold other part included. */
const struct mp_jump *mp_control_flow_jumps_to(struct mp_control_flow *function, uint64_t address,
                                               size_t *count);
/* Whether the address is in something that looks like one of the function's jump tables. */
bool mp_control_flow_is_table_target(const struct mp_control_flow *function, uint64_t address);
