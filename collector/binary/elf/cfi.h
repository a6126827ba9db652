/* cfi.h: how to get from a frame to its caller's, for each link address of one ELF file.
 * libdw interprets the call frame information once per address. Use from one thread at a time. */
#ifndef MP_CFI_H
#define MP_CFI_H

#include "binary/elf/image.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

enum mp_rule_kind {
    MP_RULE_OFFSET,   /* a register plus the offset, for the CFA; else saved at CFA + offset */
    MP_RULE_SAVED_AT, /* saved at the address that the expression gives */
    MP_RULE_COMPUTED_VALUE, /* the expression's value */
};

struct mp_rule {
    uint8_t kind;   /* enum mp_rule_kind */
    uint8_t number; /* enum mp_register: the one restored, or the CFA's base */
    uint16_t operation_count;
    int32_t offset;
    Dwarf_Op *operations;
};

struct mp_frame_rule {
    struct mp_rule cfa;
    bool is_first_frame;  /* it declares that there is no return address */
    bool is_signal_frame; /* the "caller" was interrupted, and made no call */
    uint8_t register_count;
    struct mp_rule registers[]; /* those that the frame changed; MP_RIP is the return address */
};

struct mp_frame_rules;

struct mp_frame_rules *mp_frame_rules_open(Elf *elf);    /* borrows elf */
void mp_frame_rules_close(struct mp_frame_rules *rules); /* accepts NULL */
/* The rule lives until close. NULL if the file has none for the address. */
const struct mp_frame_rule *mp_frame_rules_find(struct mp_frame_rules *rules, uint64_t address);

/* The canonical frame address: the caller's stack pointer, as a register plus an offset. */
struct mp_cfa {
    int base; /* enum mp_register */
    int32_t offset;
};

/* False if the file has no CFI for the link address, or gives the CFA by an expression. */
bool mp_cfi_find_cfa(struct mp_image *image, uint64_t address, struct mp_cfa *cfa);

#endif
