/* eh_frame.h: finding an ELF file's call frame information, and the code that it covers. */
#ifndef MP_EH_FRAME_H
#define MP_EH_FRAME_H

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_extent {
    uint64_t start, end;
};

/* Appends a struct mp_extent for each entry of .eh_frame, which needs no section headers. */
void mp_frame_section_list(Elf *elf, GArray *extents);

bool mp_frame_section_is_named(Elf *elf); /* whether a section header names .eh_frame */

/* An ELF file in memory that holds one section of another. Given the original, libdw would read
 * and inflate every debug section, or read the whole file to find an unnamed .eh_frame. */
struct mp_isolated_section {
    Elf *elf; /* NULL if there was no such section */
    char *bytes;
};

struct mp_isolated_section mp_frame_section_isolate_eh(Elf *elf);
struct mp_isolated_section mp_frame_section_isolate_debug(Elf *elf);
void mp_isolated_section_close(struct mp_isolated_section *section);

#endif
