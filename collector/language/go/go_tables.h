/* go_tables.h: reads the tables that Go's run time keeps for its own tracebacks (the pclntab), and
 * that stripping therefore leaves. It knows the two formats in use since Go 1.18.
 *
 * The file is untrusted. The image owns the tables and all strings. Addresses are link addresses.
 * Use from one thread at a time. */
#pragma once

#include "language/language.h"

struct mp_go_tables;

struct mp_go_function {
    uint64_t start, end;
    const char *name;
    bool is_first_frame; /* nothing calls it */
    bool writes_sp;      /* so its frame's size does not lead to its caller */
    bool is_assembly;
    uint64_t record; /* private */
};

/* Whether Go's linker made the file, whatever its version. */
bool mp_go_built(const struct mp_image *image);
/* NULL unless the file has tables in a known format. If so, bounds.h knows its functions too. */
const struct mp_go_tables *mp_go_tables_of(struct mp_image *image);

bool mp_go_find_function(const struct mp_go_tables *tables, uint64_t address,
                         struct mp_go_function *function);
/* How far above the stack pointer the return address is; negative where not known. */
int32_t mp_go_frame_bytes(const struct mp_go_tables *tables, const struct mp_go_function *function,
                          uint64_t address);
/* As mp_language_frames. */
size_t mp_go_frames(struct mp_image *image, uint64_t address, struct mp_table_frame *frames,
                    size_t capacity);
