/* append.h: inline versions of GString's appends, since a long listing makes hundreds of millions
 * of short ones. They keep no state. */
#pragma once

#include <glib.h>
#include <string.h>

/* Returns room for length more bytes, which the caller fills. */
static inline char *mp_append_room(GString *out, size_t length)
{
    size_t start = out->len;
    if (start + length < out->allocated_len)
        out->str[out->len += length] = '\0';
    else
        g_string_set_size(out, start + length);
    return out->str + start;
}

static inline void mp_append_bytes(GString *out, const char *bytes, size_t length)
{
    memcpy(mp_append_room(out, length), bytes, length);
}

static inline void mp_append(GString *out, const char *text)
{
    mp_append_bytes(out, text, strlen(text));
}

static inline GString *mp_string_clear(GString *text)
{
    text->str[text->len = 0] = '\0';
    return text;
}
