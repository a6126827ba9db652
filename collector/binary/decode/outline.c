#include "binary/decode/outline.h"

#include "binary/elf/bounds.h"

enum { NEIGHBOURHOOD_BYTES = 256, NEIGHBOUR_STEP_BYTES = 4 };

static bool contains(const struct mp_control_flow *function, uint64_t address)
{
    return address >= function->start && address < function->end;
}

static bool jumps_into(const struct mp_control_flow *from, const struct mp_control_flow *function)
{
    for (guint i = 0; i < from->jumps->len; i++) {
        uint64_t to = g_array_index(from->jumps, struct mp_jump, i).to;
        if (contains(function, to) && to != function->start)
            return true;
    }
    return false;
}

/* Hand-written functions share their bodies with short ones just above, as memmove does with
 * mempcpy. */
static bool has_side_entry(const struct mp_control_flow *function)
{
    uint64_t at = function->start - MIN(function->start, NEIGHBOURHOOD_BYTES);
    while (at < function->start) {
        const struct mp_extent *extent = mp_bounds_function(function->image, at);
        struct mp_control_flow *other = NULL;
        if (extent && extent->end - extent->start <= NEIGHBOURHOOD_BYTES)
            mp_control_flow_find(function->image, at, &other);
        if (other && jumps_into(other, function))
            return true;
        at = extent ? extent->end : at + NEIGHBOUR_STEP_BYTES;
    }
    return false;
}

/* Code to which nothing leads betrays a jump table that was not found. The table's other targets
 * may then be anywhere. */
static bool has_unseen_table(struct mp_control_flow *function)
{
    struct mp_instruction at;
    bool is_reached = true;
    for (uint64_t next = function->start;
         function->indirect_jumps->len && mp_control_flow_next(function, next, &at);
         next = mp_instruction_end(&at)) {
        size_t count;
        is_reached = is_reached || mp_control_flow_jumps_to(function, at.address, &count) ||
                     mp_control_flow_is_table_target(function, at.address);
        if (!is_reached && at.operation != MP_OP_NOP && at.operation != MP_OP_TRAP)
            return true;
        is_reached &= mp_instruction_falls_through(&at);
    }
    return false;
}

/* setjmp and coroutine switches take their return address, and come back to it from elsewhere. */
static bool may_take_return_address(const struct mp_instruction *instruction, bool has_pushed)
{
    if (instruction->operation == MP_OP_RETURN)
        return false;
    if (instruction->operation == MP_OP_POP)
        return !has_pushed;
    if (instruction->operation == MP_OP_PUSH)
        return instruction->left.kind == MP_OPERAND_MEMORY;
    return instruction->written_registers & MP_REGISTER_BIT(MP_SP) ||
           (instruction->memory.base == MP_SP && instruction->memory.displacement >= 0);
}

static bool leaves_function(const struct mp_control_flow *function,
                            const struct mp_instruction *instruction)
{
    if (instruction->operation == MP_OP_JUMP || instruction->operation == MP_OP_JUMP_IF)
        return !contains(function, instruction->target);
    return instruction->operation == MP_OP_CALL || instruction->operation == MP_OP_SYSTEM_CALL;
}

/* False unless the function is a simple leaf. */
static bool list_returns(const struct mp_control_flow *function,
                         struct mp_function_outline *outline)
{
    struct mp_instruction at;
    bool has_pushed = false, runs_on = true;
    for (uint64_t next = function->start; next < function->end; next = mp_instruction_end(&at)) {
        if (!mp_control_flow_next(function, next, &at) || at.address != next ||
            leaves_function(function, &at) || may_take_return_address(&at, has_pushed))
            return false;
        has_pushed |= at.operation == MP_OP_PUSH;
        if (at.operation != MP_OP_NOP)
            runs_on = mp_instruction_falls_through(&at);
        if (at.operation != MP_OP_RETURN)
            continue;
        if (outline->return_count == MP_OUTLINE_RETURNS)
            return false;
        outline->returns[outline->return_count++] = at.address;
    }
    return !runs_on && outline->return_count > 0;
}

const struct mp_function_outline *mp_outline_of(struct mp_control_flow *function)
{
    if (function->outline)
        return function->outline;
    struct mp_function_outline *outline = function->outline = g_new0(struct mp_function_outline, 1);
    /* A run time may enter or patch its generated code anywhere. */
    if (function->image && !function->is_excerpt) {
        outline->has_known_ways_in = !has_side_entry(function) && !has_unseen_table(function);
        outline->is_simple_leaf = list_returns(function, outline);
    }
    return outline;
}
