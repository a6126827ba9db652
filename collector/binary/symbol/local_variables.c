#include "binary/symbol/local_variables.h"

#include <dwarf.h>

enum { MAX_OVERLAPS = 16 };    /* ranges of one variable that cover an address */
enum { MAX_RANGES = 1 << 16 }; /* of one function, since each look-up goes through them all */

struct variable_search {
    GArray *places;
    uint64_t address;
    bool has_frame_base;
    struct mp_variable_place frame_base;
};

static bool read_base(const struct variable_search *search, const Dwarf_Op *op,
                      struct mp_variable_place *place)
{
    place->kind = MP_VARIABLE_MEMORY;
    place->offset = 0;
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) {
        place->kind = MP_VARIABLE_VALUE;
        place->base = op->atom - DW_OP_reg0;
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        place->base = op->atom - DW_OP_breg0;
        place->offset = (int32_t)op->number;
    } else if (op->atom == DW_OP_fbreg && search->has_frame_base) {
        place->base = search->frame_base.base;
        place->offset = search->frame_base.offset + (int32_t)op->number;
    } else {
        place->base = MP_BASE_CFA;
        return op->atom == DW_OP_call_frame_cfa;
    }
    return true;
}

static bool read_piece(const struct variable_search *search, const Dwarf_Op *ops, size_t count,
                       struct mp_variable_place *place)
{
    if (count == 0 || count > 2 || !read_base(search, ops, place))
        return false;
    if (count == 1)
        return true;
    place->kind = ops[1].atom == DW_OP_deref ? MP_VARIABLE_INDIRECT : MP_VARIABLE_VALUE;
    return ops[1].atom == DW_OP_deref || ops[1].atom == DW_OP_stack_value;
}

/* In split DWARF 4, GCC makes some ranges 2 bytes too short. A length of -1 then reads as 4 GiB. */
#define IMPOSSIBLE_LENGTH (UINT64_C(1) << 31)

static bool is_in_false_range(Dwarf_Attribute *location, uint64_t address, const Dwarf_Op *ops)
{
    Dwarf_Op *far[MAX_OVERLAPS];
    size_t lengths[MAX_OVERLAPS];
    int count = dwarf_whatform(location) != DW_FORM_sec_offset
                    ? 0
                    : dwarf_getlocation_addr(location, address + IMPOSSIBLE_LENGTH, far, lengths,
                                             MAX_OVERLAPS);
    for (int i = 0; i < count; i++) {
        if (far[i] == ops) /* libdw parses each expression once */
            return true;
    }
    return count < 0 || count == MAX_OVERLAPS;
}

static size_t expression_at(Dwarf_Die *die, unsigned name, uint64_t address, Dwarf_Op **ops)
{
    Dwarf_Attribute location;
    Dwarf_Op *found[MAX_OVERLAPS];
    size_t lengths[MAX_OVERLAPS];
    int count = dwarf_getlocation_addr(dwarf_attr(die, name, &location), address, found, lengths,
                                       MAX_OVERLAPS);
    for (int i = 0; i < count; i++) {
        *ops = found[i];
        if (!is_in_false_range(&location, address, found[i]))
            return lengths[i];
    }
    return 0;
}

static void add_pieces(struct variable_search *search, Dwarf_Die *variable, const Dwarf_Op *ops,
                       size_t count)
{
    struct mp_variable_place place = {.variable = *variable};
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && ops[end].atom != DW_OP_piece && ops[end].atom != DW_OP_bit_piece)
            end++;
        if (end < count && ops[end].atom == DW_OP_bit_piece)
            return;
        place.piece_bytes = end < count ? ops[end].number : 0;
        if (read_piece(search, ops + first, end - first, &place))
            g_array_append_val(search->places, place);
        place.piece_offset += place.piece_bytes;
    }
}

static void add_variable(struct variable_search *search, Dwarf_Die *variable)
{
    Dwarf_Op *ops = NULL;
    size_t count = expression_at(variable, DW_AT_location, search->address, &ops);
    add_pieces(search, variable, ops, count);
}

static bool visit_variable(void *context, Dwarf_Die *die, int tag)
{
    struct variable_search *search = context;
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
        add_variable(search, die);
    return (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
           dwarf_haspc(die, search->address) == 1;
}

GArray *mp_variables_in(Dwarf_Die *function, uint64_t address)
{
    struct variable_search search = {
        .places = g_array_new(FALSE, FALSE, sizeof(struct mp_variable_place)), .address = address};
    Dwarf_Op *ops = NULL;
    if (function) {
        search.has_frame_base = expression_at(function, DW_AT_frame_base, address, &ops) == 1 &&
                                read_base(&search, ops, &search.frame_base);
        mp_die_walk(function, visit_variable, &search);
    }
    return search.places;
}

/* A location without a list of ranges holds only in the variable's scope. */
static void add_ranges(GArray *ranges, Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_formblock(&location, &(Dwarf_Block){0}) == 0)
        return;
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct mp_variable_place));
    struct mp_register_range range;
    Dwarf_Addr base;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         ranges->len < MAX_RANGES && (at = dwarf_getlocations(&location, at, &base, &range.start,
                                                              &range.end, &ops, &count)) > 0;) {
        add_pieces(&(struct variable_search){.places = g_array_set_size(places, 0)}, variable, ops,
                   count);
        for (size_t i = 0; i < places->len; i++) {
            range.place = g_array_index(places, struct mp_variable_place, i);
            if (range.place.kind == MP_VARIABLE_VALUE &&
                range.end - range.start < IMPOSSIBLE_LENGTH)
                g_array_append_val(ranges, range);
        }
    }
}

static bool visit_ranges(void *ranges, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
        add_ranges(ranges, die);
    return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
}

GArray *mp_register_ranges_in(Dwarf_Die *function)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct mp_register_range));
    mp_die_walk(function, visit_ranges, ranges);
    return ranges;
}
