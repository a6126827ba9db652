/* segments.h: the program headers of loaded ELF files, as dl_iterate_phdr would give them, but
 * without the loader's lock. For any thread. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct dl_phdr_info mp_segments_of_program(void);
/* Of the file whose ELF header is mapped there. It has no headers if there is none. */
struct dl_phdr_info mp_segments_at(uintptr_t header);
/* Whether one loaded segment has the flag and holds all of these link addresses. */
bool mp_segments_hold(const struct dl_phdr_info *file, uint64_t start, uint64_t bytes,
                      unsigned flag);
