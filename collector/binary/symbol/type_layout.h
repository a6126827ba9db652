/* type_layout.h: the layout of a type in the profiled program, whatever its language. The same
 * structures come from DWARF while recording, and from a capture for a report. Whoever read them
 * owns them. They never form a cycle, and any thread may read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are stored in captures. A Rust enum with data is a union. */
enum mp_type_kind { MP_TYPE_SCALAR, MP_TYPE_POINTER, MP_TYPE_STRUCT, MP_TYPE_UNION, MP_TYPE_ARRAY };
enum { MP_TYPE_MAX_NESTING = 32 };

struct mp_member {
    const char *name; /* NULL for a base class, or an anonymous struct or union */
    const struct mp_type *type;
    uint64_t offset;
    uint64_t bytes; /* 0 for a flexible array; for a bit field, the bytes that it touches */
    unsigned bits;  /* 0 unless it is a bit field */
    bool is_base;
};

struct mp_type {
    uint32_t id;     /* in the capture; 0 until it is stored */
    uint64_t digest; /* of its name and layout; set while it is stored */
    enum mp_type_kind kind;
    const char *name;
    uint64_t bytes;                /* 0 for an array of unknown length */
    const struct mp_type *element; /* of an array, and never of size 0; otherwise NULL */
    struct mp_member *members;     /* by offset */
    uint32_t member_count;
};

static inline bool mp_type_has_members(const struct mp_type *type)
{
    return type->kind == MP_TYPE_STRUCT || type->kind == MP_TYPE_UNION;
}

static inline bool mp_member_overlaps(const struct mp_member *member, uint64_t offset,
                                      uint64_t bytes)
{
    return member->offset < offset + bytes &&
           (member->bytes == 0 || offset < member->offset + member->bytes);
}

/* Whether it ends in a flexible array. */
bool mp_type_is_open_ended(const struct mp_type *type);
/* The element of an array, through all dimensions; any other type itself. */
const struct mp_type *mp_type_element(const struct mp_type *type);
/* The element or member at *offset, which becomes an offset in that. NULL in a scalar, a union, a
 * bit field or padding. */
const struct mp_type *mp_type_enter(const struct mp_type *type, uint64_t *offset);
