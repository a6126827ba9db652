/* split_file.h: a file of split DWARF: the .dwo of one compilation, or a .dwp, which packs those of
 * a whole program. It copies units out to small .dwo files in memory, which is the one form that
 * every libdw reads. The caller owns an mp_split_file. Use from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_split_file;

/* Takes over fd. NULL unless it is an ELF file. */
struct mp_split_file *mp_split_file_open(int fd);
void mp_split_file_close(struct mp_split_file *file); /* accepts NULL */
bool mp_split_file_is_package(const struct mp_split_file *file);

/* Both return a descriptor that the caller closes, or -1 if a package lacks the unit. */

/* A .dwo file is copied whole, whatever its id. */
int mp_split_file_copy_unit(struct mp_split_file *file, uint64_t id);
/* A package's type unit, with all the others that came from the same compilation. */
int mp_split_file_copy_types(struct mp_split_file *file, uint64_t signature);
