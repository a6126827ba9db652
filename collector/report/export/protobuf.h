/* protobuf.h: appends the fields of a protocol buffer to a string of bytes. These keep no state. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { MP_PROTOBUF_VARINT = 0, MP_PROTOBUF_DELIMITED = 2, MP_PROTOBUF_TYPE_BITS = 3 };

static inline void mp_protobuf_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static inline void mp_protobuf_number(GString *out, unsigned field, uint64_t value)
{
    mp_protobuf_varint(out, field << MP_PROTOBUF_TYPE_BITS | MP_PROTOBUF_VARINT);
    mp_protobuf_varint(out, value);
}

/* Appends a length-delimited field (a text, a message or packed numbers), and frees bytes. */
static inline void mp_protobuf_bytes_take(GString *out, unsigned field, GString *bytes)
{
    mp_protobuf_varint(out, field << MP_PROTOBUF_TYPE_BITS | MP_PROTOBUF_DELIMITED);
    mp_protobuf_varint(out, bytes->len);
    g_string_append_len(out, bytes->str, (gssize)bytes->len);
    g_string_free(bytes, true);
}
