/* members.h: names the part of a type that an access falls in, as the program's source would.
 * It keeps no state. */
#pragma once

#include "binary/symbol/type_layout.h"

#include <glib.h>

struct mp_member_path {
    /* "next", "shape.corners[].x", "Base::id"; "a..c" for a wide access, "a|b" for bit fields. */
    const char *name;
    const struct mp_type *type; /* NULL unless it is one member */
    uint64_t offset, bytes;     /* in an array, those of the first element */
    uint64_t array_bytes;       /* of the outermost array that it is in; 0 for none, or flexible */
};

/* Names are kept in strings. size_bytes is 0 where not known. */
struct mp_member_path mp_members_find(const struct mp_type *type, uint64_t offset,
                                      uint64_t size_bytes, GStringChunk *strings);
/* Every innermost part, by offset. The caller owns the array. */
GArray *mp_members_list(const struct mp_type *type, GStringChunk *strings);
