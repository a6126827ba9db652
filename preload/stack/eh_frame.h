/* eh_frame.h: reads call frame information (CFI) from a loaded .eh_frame. It only reads memory, so
 * any thread or signal handler may. index is the object's .eh_frame_hdr. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mp_register_place { MP_PLACE_SAME, MP_PLACE_UNDEFINED, MP_PLACE_AT_OFFSET, MP_PLACE_OTHER };

struct mp_register_rule {
    enum mp_register_place place;
    int64_t offset; /* from the canonical frame address (CFA) */
};

/* The rules at one instruction, for the two registers that a walk needs. */
struct mp_frame_row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    bool cfa_is_expression;
    struct mp_register_rule frame_pointer, return_address;
};

/* A function's frame description entry (FDE), with what it takes from its common entry (CIE). */
struct mp_frame_entry {
    uintptr_t start, end;
    const uint8_t *common_rules, *common_end, *rules, *rules_end;
    uint64_t code_factor, return_column;
    int64_t data_factor;
    uint8_t encoding; /* of addresses */
};

/* False if no entry covers the address. */
bool mp_eh_frame_find(const uint8_t *index, uintptr_t address, struct mp_frame_entry *entry);
/* False if the entry has an instruction that is not known here. */
bool mp_eh_frame_row(const struct mp_frame_entry *entry, uintptr_t address,
                     uint64_t frame_pointer_column, struct mp_frame_row *row);
