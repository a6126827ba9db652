/* build_id.h: the build id of a loaded file, by which a collector elsewhere knows its own copy. */
#ifndef MP_BUILD_ID_H
#define MP_BUILD_ID_H

#include <stdbool.h>
#include <stdint.h>

enum { MP_BUILD_ID_TEXT_BYTES = 2 * 32 + 1 };

/* header is where the file's first byte is mapped. Reads through /proc/self/mem, since another
 * thread may unload the file meanwhile. False if it has no id. */
bool mp_build_id_read(int memory_fd, uintptr_t header, char text[MP_BUILD_ID_TEXT_BYTES]);

#endif
