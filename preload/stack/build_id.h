/* build_id.h: reads a loaded file's build id, by which a collector on another file system finds its
 * own copy. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MP_BUILD_ID_TEXT_BYTES = 2 * 32 + 1 };

/* Writes the id in hex, or returns false if there is none. header is where the file's first byte is
 * mapped. memory_fd is /proc/self/mem: a direct read would crash if another thread unloaded the
 * file. */
bool mp_build_id_read(int memory_fd, uintptr_t header, char text[MP_BUILD_ID_TEXT_BYTES]);
