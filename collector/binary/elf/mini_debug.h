/* mini_debug.h: .gnu_debugdata, the compressed ELF file in which a stripped binary keeps the
 * symbols that it does not export. It keeps no state. */
#pragma once

#include "binary/elf/image.h"

/* The caller closes the result. NULL if the section is absent or damaged, or image is NULL. */
struct mp_image *mp_mini_debug_open(const struct mp_image *image);
