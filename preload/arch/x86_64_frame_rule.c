#include "arch/x86_64_frame_rule.h"

#include "loaded_object.h"
#include "memprof_arch.h"
#include "stack/eh_frame.h"

static enum mp_saved_fp find_saved_fp(struct mp_register_rule rule)
{
    if (rule.place == MP_PLACE_SAME)
        return MP_FP_UNCHANGED;
    bool is_in_frame =
        rule.place == MP_PLACE_AT_OFFSET && rule.offset < 0 && rule.offset >= INT16_MIN;
    return is_in_frame ? MP_FP_SAVED : MP_FP_LOST;
}

union mp_frame_rule mp_frame_rule_read(uintptr_t return_address)
{
    const union mp_frame_rule unknown = {.kind = MP_RULE_UNKNOWN};
    uintptr_t call = return_address - 1;
    struct mp_loaded_object object;
    struct mp_frame_entry entry;
    struct mp_frame_row row;
    enum mp_object_search search = mp_loaded_object_find(call, &object);
    if (search == MP_OBJECT_UNKNOWN)
        return (union mp_frame_rule){.kind = MP_RULE_UNREAD};
    if (search == MP_OBJECT_NONE || !mp_eh_frame_find(object.frame_index, call, &entry))
        return (union mp_frame_rule){
            .kind = MP_RULE_GUESSED, .end_offset = 16, .fp = MP_FP_SAVED, .fp_offset = -16};
    if (!mp_eh_frame_row(&entry, call, MP_RBP, &row) || row.cfa_is_expression)
        return unknown;
    if (row.return_address.place == MP_PLACE_UNDEFINED)
        return (union mp_frame_rule){.kind = MP_RULE_OUTERMOST};
    if (row.return_address.place != MP_PLACE_AT_OFFSET || row.return_address.offset != -8 ||
        row.cfa_offset != (int32_t)row.cfa_offset ||
        (row.cfa_register != MP_RSP && row.cfa_register != MP_RBP))
        return unknown;
    return (union mp_frame_rule){
        .kind = row.cfa_register == MP_RSP ? MP_RULE_FROM_SP : MP_RULE_FROM_FP,
        .end_offset = (int32_t)row.cfa_offset,
        .fp = find_saved_fp(row.frame_pointer),
        .fp_offset = (int16_t)row.frame_pointer.offset,
        .is_function_start = return_address == entry.end &&
                             mp_eh_frame_find(object.frame_index, return_address, &entry),
    };
}
