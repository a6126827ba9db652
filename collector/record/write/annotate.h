/* annotate.h: makes the rows that the views `fields` and `sharing` need: what each sampled
 * instruction does, and the types of what was accessed. Use from one thread at a time. */
#pragma once

#include "capture/symbol_ids.h"

struct mp_annotator {
    struct mp_symbol_ids *ids;
    struct mp_rows *rows;
    struct mp_names *names; /* of the module that holds the instruction or the global */
};

/* Both replace the rows of an earlier call, and add none where nothing is known. */

/* Returns whether the instruction is in a spin loop. function_number is as in struct mp_code, and
 * passes_through says that threads seldom wait in its loop; both are zero where not known. */
bool mp_annotate_instruction(const struct mp_annotator *annotator, uint32_t location_id,
                             uint64_t address, uint32_t function_number, bool passes_through);
/* user is the link address of code in the same module that accesses the global, or 0. */
void mp_annotate_global(const struct mp_annotator *annotator, uint32_t object_id,
                        const struct mp_symbol *symbol, bool thread_local, uint64_t user);
