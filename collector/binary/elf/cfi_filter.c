#include "binary/elf/cfi_filter.h"

#include "memprof_arch.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_REMEMBERED_STATES = 64 };

enum cfi_verdict { CFI_KEEP, CFI_DROP, CFI_REFUSE };

/* The operands of each instruction that sets a rule: 'n' is a number, 't' the register that the
 * rule is for, 'r' a register that is read, and 'e' an expression. Each starts with a LEB128. */
static const char *const instruction_operands[DW_CFA_advance_loc] = {
    [DW_CFA_offset_extended] = "tn",
    [DW_CFA_restore_extended] = "t",
    [DW_CFA_undefined] = "t",
    [DW_CFA_same_value] = "t",
    [DW_CFA_register] = "tr",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "te",
    [DW_CFA_offset_extended_sf] = "tn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "tn",
    [DW_CFA_val_expression] = "te",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "tn",
};

/* Allows constants, registers, loads and arithmetic, but no branch or signed division. */
static bool is_safe_expression(struct mp_bytes bytes)
{
    for (bool safe = true; safe;) {
        if (bytes.at == bytes.end)
            return true;
        uint64_t number, operand;
        uint8_t operation = *bytes.at++;
        if (operation >= DW_OP_const1u && operation <= DW_OP_const8s)
            safe = mp_bytes_skip(&bytes, 1U << (operation - DW_OP_const1u) / 2);
        else if (operation == DW_OP_constu || operation == DW_OP_consts ||
                 operation == DW_OP_plus_uconst ||
                 (operation >= DW_OP_breg0 && operation <= DW_OP_breg31))
            safe = mp_bytes_read_leb128(&bytes, &operand);
        else if (operation == DW_OP_bregx)
            safe = mp_bytes_read_leb128(&bytes, &number) && mp_bytes_read_leb128(&bytes, &operand);
        else
            safe = operation == DW_OP_deref ||
                   (operation >= DW_OP_dup && operation <= DW_OP_lit31 && operation != DW_OP_pick &&
                    operation != DW_OP_div && operation != DW_OP_bra && operation != DW_OP_skip);
    }
    return false;
}

/* Moves past one instruction that sets a rule. */
static enum cfi_verdict check_instruction(struct mp_bytes *bytes)
{
    uint8_t opcode = *bytes->at++, short_form = opcode & 0xc0; /* has an operand in its low bits */
    const char *operands =
        short_form ? (short_form == DW_CFA_offset ? "n" : "") : instruction_operands[opcode];
    uint64_t value = 0, target = short_form ? opcode & 0x3f : 0;
    if (!operands)
        return CFI_REFUSE;
    for (const char *kind = operands; *kind; kind++) {
        if (!mp_bytes_read_leb128(bytes, &value))
            return CFI_REFUSE;
        const uint8_t *expression = bytes->at;
        if (*kind == 't')
            target = value;
        if ((*kind == 'r' && value > MP_PC) ||
            (*kind == 'e' && !(mp_bytes_skip(bytes, value) &&
                               is_safe_expression((struct mp_bytes){expression, bytes->at}))))
            return CFI_REFUSE;
    }
    /* Go states that the caller's stack pointer is the CFA, which libunwind assumes anyway. */
    if (target > MP_PC || (opcode == DW_CFA_val_offset && target == MP_SP && value == 0))
        return CFI_DROP;
    /* libunwind has no way to return a computed stack pointer. */
    bool computes_sp = opcode == DW_CFA_val_expression && target == MP_SP;
    return opcode == DW_CFA_val_offset || computes_sp ? CFI_REFUSE : CFI_KEEP;
}

/* If the next instruction only advances the address, if by nothing, moves past it. */
static bool read_advance(struct mp_bytes *bytes, uint64_t *distance)
{
    uint8_t opcode = *bytes->at;
    bool is_long = opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4;
    size_t width = is_long ? 1U << (opcode - DW_CFA_advance_loc1) : 0;
    if ((!is_long && opcode != DW_CFA_nop && (opcode & 0xc0) != DW_CFA_advance_loc) ||
        !mp_bytes_skip(bytes, 1 + width))
        return false;
    *distance = is_long ? 0 : opcode & 0x3f;
    for (size_t i = 1; i <= width; i++)
        *distance = *distance << 8 | *(bytes->at - i);
    return true;
}

/* Copies the instructions that are in force so many code units into the function. Returns the end
 * of the output, which is no longer than the input; NULL if an instruction is refused.
 *
 * Instructions that DW_CFA_restore_state undoes are left out. A large function has hundreds of
 * such stretches, and libunwind makes four system calls for each. */
static uint8_t *copy_instructions(uint8_t *out, struct mp_bytes bytes, uint64_t units)
{
    uint8_t *remembered[MAX_REMEMBERED_STATES];
    size_t depth = 0;
    for (uint64_t position = 0, distance; bytes.at < bytes.end && position <= units;) {
        const uint8_t *start = bytes.at;
        if (read_advance(&bytes, &distance)) {
            position += distance;
        } else if (*start == DW_CFA_remember_state && depth < MAX_REMEMBERED_STATES) {
            remembered[depth++] = out;
            bytes.at++;
        } else if (*start == DW_CFA_restore_state && depth > 0) {
            out = remembered[--depth];
            bytes.at++;
        } else {
            enum cfi_verdict verdict = check_instruction(&bytes);
            if (verdict == CFI_REFUSE)
                return NULL;
            while (verdict == CFI_KEEP && start < bytes.at)
                *out++ = *start++;
        }
    }
    return out;
}

struct __attribute__((packed)) table_and_cie {
    int32_t function_address, fde_offset;
    uint32_t length, id;
    uint8_t version, augmentation, code_alignment, data_alignment, return_register;
    uint8_t default_cfa[3]; /* libunwind asserts that there is one */
};

struct __attribute__((packed)) fde_header {
    uint32_t length, distance_to_cie;
    uint64_t function_address, function_bytes;
};

GBytes *mp_cfi_filter(const struct mp_fde *fde, uint64_t address)
{
    const Dwarf_CIE *cie = &fde->cie;
    const struct mp_bytes initial = {cie->initial_instructions, cie->initial_instructions_end};
    size_t capacity = sizeof(struct table_and_cie) + (size_t)(initial.end - initial.at) +
                      sizeof(struct fde_header) +
                      (size_t)(fde->instructions.end - fde->instructions.at) + sizeof(uint64_t);
    /* The data alignment must fit one byte of LEB128. */
    if (initial.at > initial.end || capacity > INT32_MAX || cie->return_address_register > MP_PC ||
        cie->code_alignment_factor == 0 || cie->data_alignment_factor < -64 ||
        cie->data_alignment_factor > 63)
        return NULL;
    g_autofree uint8_t *start = g_malloc(capacity);
    uint8_t *cie_start = start + offsetof(struct table_and_cie, length);
    uint8_t *fde_start = copy_instructions(start + sizeof(struct table_and_cie), initial, 0);
    uint8_t *end = fde_start
                       ? copy_instructions(fde_start + sizeof(struct fde_header), fde->instructions,
                                           (address - fde->code.start) / cie->code_alignment_factor)
                       : NULL;
    if (!end)
        return NULL;
    memset(end, 0, sizeof(uint64_t));
    /* A length does not count its own field. */
    *(struct table_and_cie *)start =
        (struct table_and_cie){.fde_offset = (int32_t)(fde_start - start),
                               .length = fde_start - cie_start - sizeof(uint32_t),
                               .version = 1,
                               .code_alignment = 1,
                               .data_alignment = cie->data_alignment_factor & 0x7f,
                               .return_register = cie->return_address_register,
                               .default_cfa = {DW_CFA_def_cfa, MP_SP, 0}};
    *(struct fde_header *)fde_start =
        (struct fde_header){.length = end - fde_start - sizeof(uint32_t),
                            .distance_to_cie = fde_start + sizeof(uint32_t) - cie_start,
                            .function_bytes = 1};
    return g_bytes_new(start, end - start + sizeof(uint64_t)); /* libunwind reads whole words */
}
