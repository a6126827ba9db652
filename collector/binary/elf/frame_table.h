/* frame_table.h: finds a function's entry (FDE) in the call frame information (CFI) of an ELF file.
 * Each section is indexed on first use, and the image owns the index and the results.
 * Use from one thread at a time. */
#pragma once

#include "binary/elf/image.h"

#include <elfutils/libdw.h>
#include <glib.h>

struct mp_extent {
    uint64_t start, end;
};

/* Untrusted bytes that have not been read yet. */
struct mp_bytes {
    const uint8_t *at, *end;
};

struct mp_fde {
    struct mp_extent code; /* link addresses */
    Dwarf_CIE cie;         /* the part that it shares with other functions */
    struct mp_bytes instructions;
};

/* Takes over an array of struct mp_extent, by start, for code that some other table describes.
 * Call it once at most. */
void mp_frame_table_set_other_functions(struct mp_image *image, GArray *extents);
/* The code of the .eh_frame entry, or else of the other function, that covers a link address; NULL
 * if there is none. */
const struct mp_extent *mp_frame_table_extent(struct mp_image *image, uint64_t address);
/* Looks in .eh_frame, which needs no section headers, and then in .debug_frame. */
bool mp_frame_table_find(struct mp_image *image, uint64_t address, struct mp_fde *fde);

/* Both return false if there are too few bytes. */
static inline bool mp_bytes_skip(struct mp_bytes *bytes, uint64_t count)
{
    if (bytes->at > bytes->end || count > (size_t)(bytes->end - bytes->at))
        return false;
    bytes->at += count;
    return true;
}

static inline bool mp_bytes_read_leb128(struct mp_bytes *bytes, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        *value |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (!(*bytes->at++ & 0x80))
            return true;
    }
    return false;
}
