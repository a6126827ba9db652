/* elf_file.h: an untrusted ELF file. It is read, never mapped, so truncating it raises no SIGBUS.
 */
#ifndef MP_ELF_FILE_H
#define MP_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>

struct mp_elf_file {
    int fd;
    Elf *elf;
    char *build_id; /* in hexadecimal; NULL if it has none */
};

/* Takes over fd, which may be -1. NULL, with fd closed, if it is not an ELF file. */
struct mp_elf_file *mp_elf_file_open(int fd);
void mp_elf_file_close(struct mp_elf_file *file); /* accepts NULL */

/* These take sections with contents only, and accept a NULL file. */
Elf_Scn *mp_elf_file_section(const struct mp_elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *mp_elf_file_section_of_type(const struct mp_elf_file *file, GElf_Word type,
                                     GElf_Shdr *header);
/* NULL if the name is damaged. */
const char *mp_elf_file_section_name(const struct mp_elf_file *file, const GElf_Shdr *header);
bool mp_elf_file_has_dwarf(const struct mp_elf_file *file);

/* The caller frees the result. */
char *mp_build_id_spell(const void *bytes, size_t count);

#endif
