/* linkage.h: where a call or jump goes, through the linker's stubs and slots, and which functions
 * a file exports. The image owns the tables and the names. Use from one thread at a time. */
#pragma once

#include "binary/decode/instruction.h"

/* At most one member is set. Neither is if only the running program knows. */
struct mp_destination {
    uint64_t address; /* a link address in the same file */
    const char *name; /* a symbol that the loader binds */
};

struct mp_destination mp_linkage_destination(struct mp_image *image,
                                             const struct mp_instruction *branch);
/* False unless the file exports a function of this name. *address is 0 if the loader chooses among
 * several versions or implementations. */
bool mp_linkage_export(struct mp_image *image, const char *name, uint64_t *address);
