/* preload_list.h: edits the value of LD_PRELOAD. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MP_ENV_PRELOAD "LD_PRELOAD"

enum {
    MP_MAX_PRELOAD_BYTES = 4096,
    MP_SMALL_COPY_BYTES = 8 << 10, /* of an environment; any stack should have room for it */
};

size_t mp_preload_list_bytes(const char *list, const char *library);
/* Writes an LD_PRELOAD entry with the other libraries in list. If with_library is set, library
 * comes first. */
void mp_preload_list_write(char *entry, size_t size, const char *list, const char *library,
                           bool with_library);
