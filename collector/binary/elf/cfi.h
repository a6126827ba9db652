/* cfi.h: steps from a frame to its caller by the call frame information (CFI) of an ELF file.
 *
 * This is the only module that uses libunwind, through its remote interface. libunwind works out a
 * rule once for each address, and the image caches it until close.
 *
 * Having libunwind apply every rule makes unwinding nearly twice as slow. So the cache
 * also notes where a "simple" rule finds the caller's PC, SP and FP, as libunwind's own fast trace
 * does for local stacks. libunwind catches up on those steps when another kind of rule comes.
 *
 * Use an image, or a cursor, from one thread at a time. */
#pragma once

#include "binary/elf/image.h"
#include "memprof_arch.h"

#include <glib.h>
#include <libunwind.h>

enum { MP_CFI_MAX_DEFERRED = 256 };

/* The canonical frame address: the caller's stack pointer, as a register plus an offset. */
struct mp_cfa {
    int base; /* enum mp_register */
    int32_t offset;
};

/* How to find the caller of the code at one address. */
struct mp_cfi_rule {
    bool is_first_frame;  /* it declares that there is no return address */
    bool is_signal_frame; /* the "caller" was interrupted, and made no call */

    /* The rest is private. */
    bool restores_sp;             /* the caller's stack pointer is not the CFA */
    bool is_simple;               /* the CFA's base is SP or FP, and the two offsets are valid */
    int32_t pc_offset, fp_offset; /* of their slots, from the CFA; 0 if FP is unchanged */
    struct mp_cfa cfa;            /* the base is MP_PC if it has no such form */
    GBytes *table;                /* from mp_cfi_filter; the state points to expressions in it */
    uint64_t state[];             /* libunwind's */
};

/* NULL if the file has no usable CFI for the link address. The image must be decodable. */
const struct mp_cfi_rule *mp_cfi_find(struct mp_image *image, uint64_t address);
/* False if there is no rule for the link address, or it uses a DWARF expression. */
bool mp_cfi_find_cfa(struct mp_image *image, uint64_t address, struct mp_cfa *cfa);

/* One frame of a copied stack. Set the first three members, then start it. It must not move. */
struct mp_cfi_cursor {
    const uint8_t *stack;
    uint64_t stack_address;
    size_t stack_bytes;

    uint64_t pc, sp, fp; /* of the current frame */
    bool knows_fp;

    /* The rest is private. */
    struct mp_registers registers; /* at the start */
    uint64_t known;
    const uint8_t *table; /* of the rule that libunwind is working on */
    size_t table_bytes;
    bool has_read_table, is_probe;
    size_t applied_count, deferred_count;
    unw_cursor_t current, after_first_step;
    const struct mp_cfi_rule *deferred[MP_CFI_MAX_DEFERRED]; /* steps that libunwind has not made */
};

/* known has a bit for each register whose value is given, and includes MP_PC and MP_SP. */
void mp_cfi_cursor_start(struct mp_cfi_cursor *cursor, const struct mp_registers *registers,
                         uint64_t known);
/* Moves to the caller. False if that needs a lost register or memory outside the copy; the cursor
 * must then be started again. */
bool mp_cfi_cursor_step(struct mp_cfi_cursor *cursor, const struct mp_cfi_rule *rule);
