/* cursor.h: reads untrusted bytes in order. Reading past the end yields zeros or NULL and sets
 * `overrun`, so a parser checks once, when it has finished. The bytes are borrowed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct mp_cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct mp_cursor mp_cursor_over(const void *bytes, size_t size)
{
    return (struct mp_cursor){.at = bytes, .left = size};
}

static inline const uint8_t *mp_cursor_take(struct mp_cursor *cursor, uint64_t count,
                                            size_t item_bytes)
{
    if (cursor->overrun || count > cursor->left / item_bytes) {
        cursor->overrun = true;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += count * item_bytes;
    cursor->left -= count * item_bytes;
    return start;
}

/* Leaves *value alone if too little is left. */
static inline void mp_cursor_copy(struct mp_cursor *cursor, void *value, size_t size)
{
    const uint8_t *bytes = mp_cursor_take(cursor, size, 1);
    if (bytes)
        memcpy(value, bytes, size);
}

static inline uint64_t mp_cursor_u64(struct mp_cursor *cursor)
{
    uint64_t value = 0;
    mp_cursor_copy(cursor, &value, sizeof value);
    return value;
}

static inline uint32_t mp_cursor_u32(struct mp_cursor *cursor)
{
    uint32_t value = 0;
    mp_cursor_copy(cursor, &value, sizeof value);
    return value;
}

/* A terminated string in a field of field_bytes; "" if it is not terminated there. */
static inline const char *mp_cursor_string(struct mp_cursor *cursor, uint64_t field_bytes)
{
    const uint8_t *bytes = mp_cursor_take(cursor, field_bytes, 1);
    if (bytes && memchr(bytes, '\0', field_bytes))
        return (const char *)bytes;
    cursor->overrun = true;
    return "";
}
