#include "arch/x86_64_frame_rule.h"

#include "memprof_arch.h"

/* libgcc's reader of .eh_frame, linked in privately. It finds code with _dl_find_object, so it
 * takes no lock. The layout below is fixed by its ABI; the padding allows for longer arrays. */
enum { LIBGCC_COLUMNS = 18, LIBGCC_UNSAVED = 0, LIBGCC_SAVED_AT_OFFSET = 1, LIBGCC_UNDEFINED = 6 };
struct libgcc_frame_state {
    void *cfa, *eh_ptr;
    long cfa_offset, args_size;
    long offset[LIBGCC_COLUMNS];
    unsigned short cfa_register, return_column;
    char how[LIBGCC_COLUMNS];
    char padding[64];
};
extern void *libgcc_frame_state_for(void *pc, struct libgcc_frame_state *state)
    MP_SYMBOL(__frame_state_for);
extern const void *libgcc_find_fde(void *pc, void *bases[3]) MP_SYMBOL(_Unwind_Find_FDE);

union mp_frame_rule mp_frame_rule_read(uintptr_t return_address)
{
    union mp_frame_rule rule = {.kind = MP_RULE_UNKNOWN};
    void *call = (void *)(return_address - 1), *bases[3];
    struct libgcc_frame_state state = {0};
    /* Without an entry libgcc would look at the code itself, which may not be mapped. */
    if (!libgcc_find_fde(call, bases))
        return (union mp_frame_rule){
            .kind = MP_RULE_GUESSED, .end_offset = 16, .fp = MP_FP_SAVED, .fp_offset = -16};
    if (!libgcc_frame_state_for(call, &state) || state.return_column != MP_RIP)
        return rule;
    if (state.how[MP_RIP] >= LIBGCC_UNDEFINED)
        return (union mp_frame_rule){.kind = MP_RULE_OUTERMOST};
    if (state.how[MP_RIP] != LIBGCC_SAVED_AT_OFFSET || state.offset[MP_RIP] != -8 ||
        state.cfa_offset != (int32_t)state.cfa_offset ||
        (state.cfa_register != MP_RSP && state.cfa_register != MP_RBP))
        return rule;
    rule.kind = state.cfa_register == MP_RSP ? MP_RULE_FROM_SP : MP_RULE_FROM_FP;
    rule.is_function_start =
        libgcc_find_fde((void *)return_address, bases) && (uintptr_t)bases[2] == return_address;
    rule.end_offset = (int32_t)state.cfa_offset;
    rule.fp_offset = (int16_t)state.offset[MP_RBP];
    if (state.how[MP_RBP] == LIBGCC_UNSAVED)
        rule.fp = MP_FP_UNCHANGED;
    else if (state.how[MP_RBP] == LIBGCC_SAVED_AT_OFFSET &&
             rule.fp_offset == state.offset[MP_RBP] && rule.fp_offset < 0)
        rule.fp = MP_FP_SAVED;
    else
        rule.fp = MP_FP_LOST;
    return rule;
}
