#include "arch/x86_64_operands.h"

#include "memprof_trace.h"

enum { MAX_LENGTH = 15 };

struct prefixes {
    unsigned row, fields; /* fields: enum mp_prefix_field */
    uint8_t repeat;       /* the byte, or 0 */
    bool is_16_bit, has_short_address, is_locked, is_thread_local;
};

/* Returns the first byte after the prefixes that every encoding has; NULL if they are unusual. */
static const uint8_t *read_legacy_prefixes(const uint8_t *code, struct prefixes *prefixes)
{
    for (const uint8_t *at = code; at < code + MAX_LENGTH; at++) {
        if ((*at | 1) == 0xf3 && (!prefixes->repeat || prefixes->repeat == *at))
            prefixes->repeat = *at;
        else if (*at == 0x66)
            prefixes->is_16_bit = true;
        else if (*at == 0x67)
            prefixes->has_short_address = true;
        else if (*at == 0xf0)
            prefixes->is_locked = true;
        else if (*at == 0x64)
            prefixes->is_thread_local = true;
        else if ((*at & 0xe7) != 0x26 || prefixes->is_thread_local) /* 26, 2E, 36, 3E do nothing */
            return at;
    }
    return NULL;
}

static unsigned rxb_fields(unsigned rxb)
{
    return (rxb & 4 ? MP_USES_R : 0) | (rxb & 2 ? MP_USES_X : 0) | (rxb & 1 ? MP_USES_B : 0);
}

static const uint8_t *read_rex_and_map(const uint8_t *at, struct prefixes *prefixes)
{
    unsigned rex = *at >> 4 == 4 ? *at++ : 0;
    unsigned map = *at != 0x0f ? 0 : at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
    unsigned repeat = prefixes->repeat ? 0xf4 - prefixes->repeat : 0;
    prefixes->row = mp_legacy_row(map, repeat, prefixes->is_16_bit, rex & 8);
    prefixes->fields = rxb_fields(rex);
    return at + (map > 2 ? 2 : map);
}

/* Reads a VEX or EVEX prefix, whose register fields are inverted. NULL if it is not valid. */
static const uint8_t *read_vector_prefix(const uint8_t *at, struct prefixes *prefixes)
{
    bool is_short = *at == 0xc5, is_evex = *at == 0x62;
    unsigned first = is_short ? (at[1] & 0x80) | 0x61 : at[1];
    unsigned second = is_short ? at[1] & 0x7f : at[2];
    unsigned map = first & (is_evex ? 0x0f : 0x1f);
    if (map < 1 || map > 3 || prefixes->repeat || prefixes->is_16_bit || prefixes->is_locked)
        return NULL;
    prefixes->fields = rxb_fields(~first >> 5) | (~second & 0x38 ? MP_USES_V : 0) |
                       (~second & 0x40 ? MP_USES_UPPER_V : 0);
    if (!is_evex) {
        prefixes->row = mp_vex_row(map, second & 3, second >> 7, second & 4);
        return at + (is_short ? 2 : 3);
    }
    unsigned third = at[3];
    prefixes->row = mp_evex_row(map, second & 3, second >> 7, third >> 4 & 7);
    prefixes->fields |= (~first & 0x10 ? MP_USES_HIGH_R : 0) | (~third & 8 ? MP_USES_HIGH_V : 0) |
                        (third & 7 ? MP_USES_MASK : 0) | (third >> 7 ? MP_USES_ZEROING : 0);
    bool zeroes_without_mask = (third & 0x87) == 0x80;
    return second & 4 && !zeroes_without_mask ? at + 4 : NULL;
}

static int64_t read_signed(const uint8_t *at, unsigned bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes; i++)
        value = value >> 8 | (uint64_t)at[i] << 56;
    return bytes ? (int64_t)value >> (64 - 8 * bytes) : 0;
}

/* Reads ModRM and what follows from it. Returns the first byte after that. */
static const uint8_t *read_modrm(const uint8_t *at, unsigned fields, struct mp_operands *operands)
{
    unsigned mod = *at >> 6, base = *at & 7;
    operands->reg = (*at++ >> 3 & 7) | (fields & MP_USES_R ? 8 : 0);
    operands->in_memory = mod != 3;
    operands->is_relative = mod == 0 && base == MP_BP;
    if (operands->in_memory && base == MP_STACK) {
        unsigned index = (*at >> 3 & 7) | (fields & MP_USES_X ? 8 : 0);
        operands->index = index == MP_STACK ? MP_ZERO : index;
        operands->scale_bits = *at >> 6;
        base = *at++ & 7;
    }
    bool lacks_base = mod == 0 && base == MP_BP;
    operands->base = lacks_base ? MP_ZERO : base | (fields & MP_USES_B ? 8 : 0);
    unsigned bytes = mod == 1 ? 1 : mod == 2 || lacks_base ? 4 : 0;
    operands->displacement =
        read_signed(at, bytes) * (mod == 1 ? operands->form->displacement_scale : 1);
    return at + bytes;
}

/* start is the byte after the legacy prefixes, and end the one after the instruction. */
static void make_stub_code(const struct prefixes *prefixes, const uint8_t *start,
                           const uint8_t *modrm, const uint8_t *end, struct mp_operands *operands)
{
    uint8_t *code = operands->stub_code.bytes, length = 0;
    if (prefixes->is_16_bit)
        code[length++] = 0x66;
    if (prefixes->repeat)
        code[length++] = prefixes->repeat;
    for (const uint8_t *at = start; at < end; at++) {
        code[length++] = *at;
        if (at == modrm && operands->in_memory) {
            code[length - 1] = (*at & 0x38) | MP_BP;
            operands->stub_code.displacement_at = length;
            length += 4;
            at = end - operands->form->immediate_bytes - 1;
        }
    }
    code[MAX_LENGTH] = length;
}

static void apply_prefixes(const struct prefixes *prefixes, struct mp_operands *operands)
{
    bool is_string = operands->action >= MP_ACTION_COPY_STRING;
    operands->is_thread_local = prefixes->is_thread_local;
    operands->is_repeated = prefixes->repeat;
    /* A masked store keeps some of what was there. */
    if (prefixes->fields & MP_USES_MASK && operands->access)
        operands->access |= MP_STEP_LOAD;
    if (prefixes->is_locked)
        operands->action = operands->access & MP_STEP_STORE ? MP_ACTION_LOCKED : MP_ACTION_STOP;
    if ((prefixes->has_short_address && (operands->in_memory || is_string)) ||
        (prefixes->is_thread_local && is_string))
        operands->action = MP_ACTION_STOP;
}

bool mp_operands_decode(const uint8_t *code, size_t size, struct mp_operands *operands)
{
    struct prefixes prefixes = {0};
    const uint8_t *start = read_legacy_prefixes(code, &prefixes);
    if (!start)
        return false;
    const uint8_t *opcode = *start == 0x62 || (*start | 1) == 0xc5
                                ? read_vector_prefix(start, &prefixes)
                                : read_rex_and_map(start, &prefixes);
    if (!opcode)
        return false;
    const uint8_t *modrm = opcode + 1;
    const uint16_t *group = mp_group_forms[mp_opcode_groups[prefixes.row][*opcode]];
    const struct mp_form *form = &mp_forms[group[(*modrm >= 0xc0 ? 8 : 0) + (*modrm >> 3 & 7)]];
    *operands = (struct mp_operands){.form = form,
                                     .opcode = *opcode,
                                     .action = form->action,
                                     .access = form->access,
                                     .base = (*opcode & 7) | (prefixes.fields & MP_USES_B ? 8 : 0),
                                     .index = MP_ZERO};
    const uint8_t *immediate =
        form->has_modrm ? read_modrm(modrm, prefixes.fields, operands) : modrm;
    const uint8_t *end = immediate + form->immediate_bytes;
    operands->length = (uint8_t)(end - code);
    apply_prefixes(&prefixes, operands);
    if (operands->action == MP_ACTION_STOP || prefixes.fields & ~form->allowed_fields ||
        operands->length > size || operands->length > MAX_LENGTH)
        return false;
    operands->immediate = read_signed(immediate, form->immediate_bytes);
    make_stub_code(&prefixes, start, modrm, end, operands);
    return true;
}
