#include "binary/symbol/type_layout.h"

#include <stddef.h>

bool mp_type_is_open_ended(const struct mp_type *type)
{
    return type->kind == MP_TYPE_STRUCT && type->member_count > 0 &&
           type->members[type->member_count - 1].bytes == 0;
}

const struct mp_type *mp_type_element(const struct mp_type *type)
{
    while (type->element)
        type = type->element;
    return type;
}

const struct mp_type *mp_type_enter(const struct mp_type *type, uint64_t *offset)
{
    if (type->element) {
        *offset %= type->element->bytes;
        return type->element;
    }
    for (uint32_t i = 0; type->kind == MP_TYPE_STRUCT && i < type->member_count; i++) {
        const struct mp_member *member = &type->members[i];
        if (!member->bits && mp_member_overlaps(member, *offset, 1)) {
            *offset -= member->offset;
            return member->type;
        }
    }
    return NULL;
}
