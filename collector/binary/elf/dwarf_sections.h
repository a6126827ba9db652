/* dwarf_sections.h: the sections of one file that libdw needs, each a lazy section (see
 * lazy_section.h). The caller owns an mp_dwarf_sections, and results live until close.
 * Use from one thread at a time. */
#pragma once

#include "binary/elf/image.h"
#include "binary/elf/memory_elf.h"

struct mp_dwarf_sections;

/* Borrows image until close. */
struct mp_dwarf_sections *mp_dwarf_sections_open(const struct mp_image *image);
void mp_dwarf_sections_close(struct mp_dwarf_sections *sections); /* accepts NULL */

/* The size is 0 if there is no such section, or it cannot be read. */
struct mp_section_bytes mp_dwarf_sections_get(const struct mp_dwarf_sections *sections,
                                              const char *name);
/* As mp_lazy_section_edit; NULL if there is no such section. */
uint8_t *mp_dwarf_sections_edit(struct mp_dwarf_sections *sections, const char *name);
/* As mp_lazy_section_copy, but stops at the end of the section. Returns how many bytes it got. */
size_t mp_dwarf_sections_copy(const struct mp_dwarf_sections *sections, const char *name,
                              uint64_t offset, void *buffer, size_t size);
/* As mp_lazy_section_observe. */
void mp_dwarf_sections_observe(const struct mp_dwarf_sections *sections, const char *name,
                               struct mp_section_observer observer);
/* Gives a section other contents, and borrows them. Call it before mp_dwarf_sections_elf. */
void mp_dwarf_sections_replace(struct mp_dwarf_sections *sections,
                               struct mp_section_bytes contents);
/* A file with just these sections; NULL on failure. */
Elf *mp_dwarf_sections_elf(struct mp_dwarf_sections *sections);
/* Whether some of the bytes that were touched so far could not be read, and are zeros. */
bool mp_dwarf_sections_have_failed(const struct mp_dwarf_sections *sections);
