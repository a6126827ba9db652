/* frame.h: what the unwinder knows of one frame, and DWARF expressions over that. */
#ifndef MP_FRAME_H
#define MP_FRAME_H

#include "binary/elf/cfi.h"
#include "binary/snapshot.h"

struct mp_unwind_frame {
    uint64_t value[MP_RIP + 1];
    uint32_t known;       /* a bit for each register */
    bool was_interrupted; /* MP_RIP is the next instruction to run, not a return address */
};

static inline bool mp_frame_register(const struct mp_unwind_frame *frame, uint64_t number,
                                     uint64_t *value)
{
    if (number > MP_RIP || !(frame->known >> number & 1))
        return false;
    *value = frame->value[number];
    return true;
}

/* False if the rule's expression needs a lost register, or memory outside the stack copy. */
bool mp_frame_evaluate(const struct mp_unwind_frame *frame, const struct mp_snapshot *snapshot,
                       const struct mp_rule *rule, uint64_t cfa, uint64_t *value);

#endif
