/* result_flow.h: follows the pointer that a call returns through the code after it, as long as
 * it is only copied. Addresses are link addresses. Use an image from one thread at a time. */
#pragma once

#include "binary/decode/data_flow.h"
#include "binary/decode/known_bits.h"

/* A word in the stack frame, at a register plus a displacement. */
struct mp_frame_slot {
    int base; /* MP_SP or MP_FP */
    int64_t displacement;
    bool knows_cfa;
    int64_t from_cfa;
};
/* False if base does not point into the frame at that instruction. */
bool mp_frame_slot_at(const struct mp_mapped_instruction *site, int base, int64_t displacement,
                      struct mp_frame_slot *slot);
/* For a load from a slot: the function's only instruction that sets the slot, if it copies a
 * register there. */
bool mp_frame_slot_sole_store(const struct mp_mapped_instruction *load,
                              struct mp_mapped_instruction *store);

enum { MP_MAX_RESULT_SLOTS = 4 };

/* Where the pointer is just before an instruction, on one way there on which it is not null. */
struct mp_result_state {
    struct mp_mapped_instruction site;
    uint64_t registers; /* a bit for each */
    struct mp_frame_slot slots[MP_MAX_RESULT_SLOTS];
    size_t slot_count;
    struct mp_bits flags;
};

/* Appends struct mp_result_state, nearest first. Returns whether the function returns the pointer.
 */
bool mp_result_flow_follow(const struct mp_mapped_instruction *call, GArray *states);
/* Whether the state's instruction writes the pointer to its memory operand. */
bool mp_result_state_stores(const struct mp_result_state *state);
