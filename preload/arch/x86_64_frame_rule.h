/* x86_64_frame_rule.h: one frame's call frame information (CFI), from .eh_frame. Reading it takes
 * no lock, so any thread may. */
#pragma once

#include "hook.h"

#include <stdbool.h>

enum mp_frame_rule_kind {
    MP_RULE_UNREAD, /* its file was not found this time, as for lack of a descriptor */
    MP_RULE_UNKNOWN,
    MP_RULE_OUTERMOST,
    MP_RULE_FROM_SP,
    MP_RULE_FROM_FP,
    MP_RULE_GUESSED,
    MP_RULE_GO /* guessed, in a file that Go's linker made */
};
enum mp_saved_fp { MP_FP_UNCHANGED, MP_FP_SAVED, MP_FP_LOST };

/* How to get from a frame to its caller's. The frame ends at the base register plus end_offset,
 * with the return address in its last word. */
union mp_frame_rule {
    struct {
        int32_t end_offset;
        int16_t fp_offset; /* from the frame's end */
        uint8_t kind : 4, fp : 4;
        bool is_function_start; /* makecontext leaves such a return address at a stack's top */
    };
    uint64_t bits;
};

MP_COLD union mp_frame_rule mp_frame_rule_read(uintptr_t return_address);
