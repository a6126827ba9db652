/* image.h: the collector's ELF reader: the segments, sections and bytes of one file.
 *
 * Opening reads headers only. The file is untrusted and may be truncated while it is open. Results
 * are borrowed and live until close. Use from one thread at a time.
 *
 * A "link address" is an ELF virtual address. Adding a mapping's bias gives the run-time address.
 */
#pragma once

#include "binary/elf/section_reader.h"
#include "util/error.h"

#include <gelf.h>
#include <stddef.h>
#include <stdint.h>

struct mp_image;

/* Opens a program or library. Borrows fd until close, and never moves its offset. NULL unless it is
 * an ELF file with a loadable segment. */
struct mp_image *mp_image_open(int fd, struct mp_error *err);
/* Opens any ELF file, such as a debug file. Takes over fd, which may be -1, even on failure. */
struct mp_image *mp_image_adopt(int fd);
void mp_image_close(struct mp_image *image); /* accepts NULL */

Elf *mp_image_elf(const struct mp_image *image); /* for libdw, and for symbols and relocations */
const GElf_Ehdr *mp_image_header(const struct mp_image *image);
/* In hexadecimal; NULL if the file has none. */
const char *mp_image_build_id(const struct mp_image *image);
/* The caller frees the result. */
char *mp_build_id_to_hex(const void *bytes, size_t count);
/* Whether it always loads at its link addresses, so that its code may hold them as constants. */
bool mp_image_is_fixed(const struct mp_image *image);

/* ---- Segments ---- */

/* The first program header of a type, such as PT_TLS; NULL if there is none. */
const GElf_Phdr *mp_image_segment(const struct mp_image *image, GElf_Word type);
/* False for a static executable, which cannot load a preloaded library. */
bool mp_image_has_interpreter(const struct mp_image *image);
/* The bias of a mapping that puts file_offset at start. Segments can share a file page, so the
 * mapping's execute permission picks between them. False if no segment holds the offset. */
bool mp_image_bias(const struct mp_image *image, uint64_t start, uint64_t file_offset,
                   bool executable, uint64_t *bias);
/* The link addresses that the loadable segments span, .bss included. */
void mp_image_span(const struct mp_image *image, uint64_t *start, uint64_t *end);
/* The link address at which the last executable segment ends; 0 if there is none. */
uint64_t mp_image_code_end(const struct mp_image *image);
/* Copies the bytes at a link address, up to the end of their segment. Returns how many it got. */
size_t mp_image_read(const struct mp_image *image, uint64_t address, void *buffer, size_t size);
/* All the bytes from a link address to the end of its segment; NULL if there are none. */
Elf_Data *mp_image_read_to_end(const struct mp_image *image, uint64_t address);
/* Whether the process cannot write at a link address, so that its memory there equals the file. */
bool mp_image_is_constant(const struct mp_image *image, uint64_t address);

/* ---- Sections. These accept a NULL image, and return NULL if there is no such section. ---- */

/* Pass NULL as previous to get the first. */
Elf_Scn *mp_image_next_section(const struct mp_image *image, Elf_Scn *previous, GElf_Shdr *header);
/* Skips sections without contents. header may be NULL, here and in the next. */
Elf_Scn *mp_image_section(const struct mp_image *image, const char *name, GElf_Shdr *header);
Elf_Scn *mp_image_section_of_type(const struct mp_image *image, GElf_Word type, GElf_Shdr *header);
/* The contents of a section, decompressed. header may be NULL. */
Elf_Data *mp_image_section_data(const struct mp_image *image, const char *name, GElf_Shdr *header);
Elf_Data *mp_image_contents(const struct mp_image *image, Elf_Scn *section);
/* How the file stores a section whose contents have not been asked for. False if that is damaged.
 */
bool mp_image_storage(const struct mp_image *image, Elf_Scn *section,
                      struct mp_stored_section *stored);
/* Gives a section other contents for all later readers, and borrows them. The file is unchanged. */
bool mp_section_replace(Elf_Scn *section, const void *bytes, size_t size);
/* NULL if the name is damaged. */
const char *mp_image_section_name(const struct mp_image *image, const GElf_Shdr *header);
bool mp_image_has_dwarf(const struct mp_image *image);

/* ---- What other modules work out from the file, and keep for as long as it is open ---- */

enum mp_image_cache {
    MP_IMAGE_EH_FRAME,
    MP_IMAGE_DEBUG_FRAME,
    MP_IMAGE_FUNCTION_SYMBOLS,
    MP_IMAGE_VARIABLE_SYMBOLS,
    MP_IMAGE_CFI,
    MP_IMAGE_CONTROL_FLOW,
    MP_IMAGE_INSTRUCTIONS,
    MP_IMAGE_GOT,
    MP_IMAGE_EXPORTS,
    MP_IMAGE_TAIL_JUMPS,
    MP_IMAGE_CALL_SITES,
    MP_IMAGE_RUNTIME_TABLES,
    MP_IMAGE_CACHE_COUNT,
};

void *mp_image_cache(const struct mp_image *image, enum mp_image_cache which); /* NULL until set */
/* Returns cache. Closing the image passes it to destroy. */
void *mp_image_set_cache(struct mp_image *image, enum mp_image_cache which, void *cache,
                         void (*destroy)(void *cache));
