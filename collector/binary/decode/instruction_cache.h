/* instruction_cache.h: the instructions of an image that were decoded last. Page faults and
 * hardware samples mostly hit a few instructions, and come too fast to read the file for each. The
 * image owns the cache. Use from one thread at a time. */
#pragma once

#include "binary/decode/instruction.h"
#include "binary/elf/image.h"

/* NULL if there is no instruction at the link address. Borrowed until the next call. */
const struct mp_instruction *mp_image_decode(struct mp_image *image, uint64_t address);
