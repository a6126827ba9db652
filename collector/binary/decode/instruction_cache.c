#include "binary/decode/instruction_cache.h"

#include "binary/arch.h"

#include <glib.h>

enum { CACHED_INSTRUCTIONS = 61 };

struct cached_instruction {
    uint64_t address;
    bool is_valid;
    struct mp_instruction decoded;
};

const struct mp_instruction *mp_image_decode(struct mp_image *image, uint64_t address)
{
    struct cached_instruction *cache = mp_image_cache(image, MP_IMAGE_INSTRUCTIONS);
    if (!cache)
        cache = mp_image_set_cache(image, MP_IMAGE_INSTRUCTIONS,
                                   g_new0(struct cached_instruction, CACHED_INSTRUCTIONS), g_free);
    struct cached_instruction *cached = &cache[address % CACHED_INSTRUCTIONS];
    if (!cached->is_valid || cached->address != address) {
        uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
        size_t size = mp_image_read(image, address, bytes, sizeof bytes);
        cached->address = address;
        cached->is_valid = mp_instruction_decode(bytes, size, address, &cached->decoded);
    }
    return cached->is_valid ? &cached->decoded : NULL;
}
