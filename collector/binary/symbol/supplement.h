/* supplement.h: the standard form, which `dwz -5` writes, of a link to DWARF that several files
 * share. libdw knows it only from elfutils 0.196, and before that follows its references into the
 * wrong file. So it is changed to GNU's form. This keeps no state. */
#pragma once

#include "binary/elf/dwarf_sections.h"

/* A .debug_sup section. The link has the shared file's name, and both have the same checksum. */
struct mp_supplement {
    bool is_shared_file;
    const char *name; /* lives as long as the image */
    char *checksum;   /* in hexadecimal; the caller frees it with g_free */
};

/* False if the section is absent or damaged. */
bool mp_supplement_read(const struct mp_image *image, struct mp_supplement *supplement);

/* What identifies a debug file: the checksum of a shared one, or else the build id. The caller
 * frees it with g_free; NULL if it has neither. */
char *mp_debug_file_id(const struct mp_image *image);

/* Changes the references, before libdw has seen them. The sections then use the result, which the
 * caller frees with g_free after closing them. NULL for damaged DWARF. */
void *mp_supplement_convert(struct mp_dwarf_sections *sections);
