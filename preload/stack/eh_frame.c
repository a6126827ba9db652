/* The format is DWARF's, as the Linux Standard Base changes it. */
#include "stack/eh_frame.h"

#include <stddef.h>
#include <string.h>

/* An address's encoding has its format in the low four bits, and its base in the next three. */
enum {
    FORMAT_MASK = 0x0f,
    FORMAT_ULEB = 0x01,
    FORMAT_UNSIGNED_2 = 0x02,
    FORMAT_UNSIGNED_4 = 0x03,
    FORMAT_SLEB = 0x09,
    FORMAT_SIGNED_2 = 0x0a,
    FORMAT_SIGNED_4 = 0x0b,
    BASE_MASK = 0x70,
    BASE_OWN_PLACE = 0x10,
    BASE_INDEX = 0x30,
    OMITTED = 0xff,
};

enum cfa_operation {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These have their first operand in the low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OPERAND_MASK = 0x3f, MOST_REMEMBERED_ROWS = 4 };

#define READ(type, at) (*(type *)take(at, &(type){0}, sizeof(type)))

static void *take(const uint8_t **at, void *value, size_t bytes)
{
    *at += bytes;
    return memcpy(value, *at - bytes, bytes);
}

static uint64_t read_leb(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0, byte;
    do {
        byte = *(*at)++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(const uint8_t **at)
{
    return read_leb(at, false);
}

static void skip_block(const uint8_t **at)
{
    uint64_t bytes = read_unsigned(at);
    *at += bytes;
}

static uintptr_t read_address(const uint8_t **at, uint8_t encoding)
{
    uintptr_t base = (encoding & BASE_MASK) == BASE_OWN_PLACE ? (uintptr_t)*at : 0;
    switch (encoding & FORMAT_MASK) {
    case FORMAT_ULEB:
    case FORMAT_SLEB:
        return base + read_leb(at, (encoding & FORMAT_MASK) == FORMAT_SLEB);
    case FORMAT_UNSIGNED_2:
        return base + READ(uint16_t, at);
    case FORMAT_UNSIGNED_4:
        return base + READ(uint32_t, at);
    case FORMAT_SIGNED_2:
        return base + (uintptr_t)READ(int16_t, at);
    case FORMAT_SIGNED_4:
        return base + (uintptr_t)READ(int32_t, at);
    default:
        return base + READ(uint64_t, at);
    }
}

/* Returns whether the entries that use it have augmentation data of their own. */
static bool read_common_entry(const uint8_t *at, struct mp_frame_entry *entry)
{
    uint32_t bytes = READ(uint32_t, &at);
    entry->common_end = at + bytes;
    at += sizeof(uint32_t);
    uint8_t version = *at++;
    const char *augmentation = (const char *)at;
    at += strlen(augmentation) + 1 + (version >= 4 ? 2 : 0);
    entry->code_factor = read_unsigned(&at);
    entry->data_factor = (int64_t)read_leb(&at, true);
    entry->return_column = version == 1 ? *at++ : read_unsigned(&at);
    entry->encoding = 0;
    entry->common_rules = at;
    if (*augmentation != 'z')
        return false;
    skip_block(&entry->common_rules);
    read_unsigned(&at);
    while (*++augmentation && at < entry->common_rules) {
        if (*augmentation == 'R') {
            entry->encoding = *at++;
        } else if (*augmentation == 'P') {
            uint8_t personality_encoding = *at++;
            read_address(&at, personality_encoding);
        } else if (*augmentation == 'L') {
            at++;
        }
    }
    return true;
}

/* Sets rules_end to the next entry, even if this one is a CIE or is for other code. */
static bool read_entry_for(const uint8_t *at, uintptr_t address, struct mp_frame_entry *entry)
{
    uint32_t bytes = READ(uint32_t, &at);
    entry->rules_end = bytes && bytes != UINT32_MAX ? at + bytes : NULL;
    uint32_t to_common = entry->rules_end ? READ(uint32_t, &at) : 0;
    if (!to_common)
        return false;
    bool has_augmentation = read_common_entry(at - sizeof to_common - to_common, entry);
    entry->start = read_address(&at, entry->encoding);
    entry->end = entry->start + read_address(&at, entry->encoding & FORMAT_MASK);
    if (has_augmentation)
        skip_block(&at);
    entry->rules = at;
    return address >= entry->start && address < entry->end;
}

bool mp_eh_frame_find(const uint8_t *index, uintptr_t address, struct mp_frame_entry *entry)
{
    enum { VERSION, SECTION_ENCODING, COUNT_ENCODING, TABLE_ENCODING, HEADER_BYTES };
    if (!index || index[VERSION] != 1)
        return false;
    const uint8_t *at = index + HEADER_BYTES;
    const uint8_t *section = (const uint8_t *)read_address(&at, index[SECTION_ENCODING]);
    /* A linker leaves out the table if it cannot parse some entry. */
    if (index[COUNT_ENCODING] == OMITTED ||
        index[TABLE_ENCODING] != (BASE_INDEX | FORMAT_SIGNED_4)) {
        while (section && !read_entry_for(section, address, entry))
            section = entry->rules_end;
        return section != NULL;
    }
    size_t low = 0, high = read_address(&at, index[COUNT_ENCODING]);
    const struct {
        int32_t code, entry;
    } *table = (const void *)at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)index + (uintptr_t)table[middle].code <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && read_entry_for(index + table[low - 1].entry, address, entry);
}

struct rule_reader {
    const struct mp_frame_entry *entry;
    const uint8_t *at;
    uintptr_t location;
    uint64_t frame_pointer_column;
    struct mp_frame_row row, initial, remembered[MOST_REMEMBERED_ROWS];
    size_t remembered_count;
};

static int64_t read_offset(struct rule_reader *reader, bool is_signed)
{
    return (int64_t)(read_leb(&reader->at, is_signed) * (uint64_t)reader->entry->data_factor);
}

/* False if the operation is not about a register. */
static bool apply_to_register(struct rule_reader *reader, uint8_t operation)
{
    bool is_short = operation > OPERAND_MASK;
    uint64_t column = is_short ? operation & OPERAND_MASK : read_unsigned(&reader->at);
    bool is_return_address = column == reader->entry->return_column;
    struct mp_register_rule rule = {MP_PLACE_OTHER, 0};
    switch (is_short ? operation & ~OPERAND_MASK : operation) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        rule.place = MP_PLACE_AT_OFFSET;
        rule.offset = read_offset(reader, operation == CFA_OFFSET_EXTENDED_SF);
        break;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        rule = is_return_address ? reader->initial.return_address : reader->initial.frame_pointer;
        break;
    case CFA_UNDEFINED:
        rule.place = MP_PLACE_UNDEFINED;
        break;
    case CFA_SAME_VALUE:
        rule.place = MP_PLACE_SAME;
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        read_unsigned(&reader->at);
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        skip_block(&reader->at);
        break;
    default:
        return false;
    }
    if (is_return_address)
        reader->row.return_address = rule;
    else if (column == reader->frame_pointer_column)
        reader->row.frame_pointer = rule;
    return true;
}

static void define_cfa(struct rule_reader *reader, uint8_t operation)
{
    struct mp_frame_row *row = &reader->row;
    if (operation != CFA_DEF_CFA_OFFSET && operation != CFA_DEF_CFA_OFFSET_SF) {
        row->cfa_register = read_unsigned(&reader->at);
        row->cfa_is_expression = false;
    }
    if (operation == CFA_DEF_CFA_SF || operation == CFA_DEF_CFA_OFFSET_SF)
        row->cfa_offset = read_offset(reader, true);
    else if (operation != CFA_DEF_CFA_REGISTER)
        row->cfa_offset = (int64_t)read_unsigned(&reader->at);
}

static bool apply_next(struct rule_reader *reader)
{
    uint8_t operation = *reader->at++;
    uint64_t code_factor = reader->entry->code_factor;
    switch (operation) {
    case CFA_NOP:
        return true;
    case CFA_SET_LOC:
        reader->location = read_address(&reader->at, reader->entry->encoding);
        return true;
    case CFA_ADVANCE_LOC ... CFA_ADVANCE_LOC + OPERAND_MASK:
        reader->location += (operation & OPERAND_MASK) * code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
        reader->location += READ(uint8_t, &reader->at) * code_factor;
        return true;
    case CFA_ADVANCE_LOC2:
        reader->location += READ(uint16_t, &reader->at) * code_factor;
        return true;
    case CFA_ADVANCE_LOC4:
        reader->location += READ(uint32_t, &reader->at) * code_factor;
        return true;
    case CFA_REMEMBER_STATE:
        if (reader->remembered_count == MOST_REMEMBERED_ROWS)
            return false;
        reader->remembered[reader->remembered_count++] = reader->row;
        return true;
    case CFA_RESTORE_STATE:
        if (reader->remembered_count == 0)
            return false;
        reader->row = reader->remembered[--reader->remembered_count];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(reader, operation);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        reader->row.cfa_is_expression = true;
        skip_block(&reader->at);
        return true;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(&reader->at);
        return true;
    default:
        return apply_to_register(reader, operation);
    }
}

static bool apply_up_to(struct rule_reader *reader, const uint8_t *rules, const uint8_t *end,
                        uintptr_t address)
{
    for (reader->at = rules; reader->at < end && reader->location <= address;) {
        if (!apply_next(reader))
            return false;
    }
    return true;
}

bool mp_eh_frame_row(const struct mp_frame_entry *entry, uintptr_t address,
                     uint64_t frame_pointer_column, struct mp_frame_row *row)
{
    struct rule_reader reader = {
        .entry = entry, .location = entry->start, .frame_pointer_column = frame_pointer_column};
    if (!apply_up_to(&reader, entry->common_rules, entry->common_end, address))
        return false;
    reader.initial = reader.row;
    bool is_known = apply_up_to(&reader, entry->rules, entry->rules_end, address);
    *row = reader.row;
    return is_known;
}
