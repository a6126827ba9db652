#include "binary/unwind/unwind.h"

#include "binary/decode/instruction.h"
#include "binary/elf/bounds.h"
#include "binary/unwind/frame.h"
#include "binary/unwind/return_scan.h"

enum {
    ALL_REGISTERS = (1 << (MP_RIP + 1)) - 1,
    /* Start-up code without frame rules, such as the dynamic loader's, is shorter than this. */
    ENTRY_CODE_BYTES = 96,
    LOOKAHEAD_BYTES = 128,
    TRAMPOLINE_BYTES = 16,
};

/* Where a frame's code is. */
struct place {
    struct mp_image *image; /* NULL for generated code */
    uint64_t link_address;
    const struct mp_frame_rule *rule;
};

static uint64_t code_address(const struct mp_unwind_frame *frame)
{
    return frame->value[MP_RIP] - !frame->was_interrupted;
}

static struct place locate(const struct mp_snapshot *snapshot, uint64_t address)
{
    uint64_t bias = 0;
    struct place place = {.image = snapshot->find_image(snapshot->process, address, &bias)};
    place.link_address = address - bias;
    if (place.image && mp_image_is_decodable(place.image))
        place.rule = mp_frame_rules_find(mp_image_frame_rules(place.image), place.link_address);
    return place;
}

static bool is_first_frame(const struct place *place, const struct mp_unwind_frame *frame)
{
    if (place->rule)
        return place->rule->is_first_frame;
    /* Code without rules must be the entry point's own, with the zero frame pointer of the ABI. */
    uint64_t entry = place->image ? mp_image_entry_point(place->image) : 0, frame_pointer;
    if (entry == 0 || place->link_address - entry >= ENTRY_CODE_BYTES ||
        !mp_frame_register(frame, MP_RBP, &frame_pointer) || frame_pointer != 0)
        return false;
    struct mp_bounds *bounds = mp_image_bounds(place->image);
    return mp_bounds_function(bounds, place->link_address) == mp_bounds_function(bounds, entry);
}

static bool find_cfa(const struct mp_snapshot *snapshot, const struct mp_unwind_frame *frame,
                     const struct mp_rule *rule, uint64_t *cfa)
{
    if (rule->kind != MP_RULE_OFFSET)
        return mp_frame_evaluate(frame, snapshot, rule, 0, cfa);
    if (!mp_frame_register(frame, rule->number, cfa))
        return false;
    *cfa += (uint64_t)rule->offset;
    return true;
}

static bool restore_register(const struct mp_snapshot *snapshot,
                             const struct mp_unwind_frame *frame, const struct mp_rule *rule,
                             uint64_t cfa, uint64_t *value)
{
    if (rule->kind == MP_RULE_COMPUTED_VALUE)
        return mp_frame_evaluate(frame, snapshot, rule, cfa, value);
    uint64_t slot = cfa + (uint64_t)rule->offset;
    if (rule->kind == MP_RULE_SAVED_AT && !mp_frame_evaluate(frame, snapshot, rule, cfa, &slot))
        return false;
    /* Compilers leave a register's rule in force after the epilogue has popped it. */
    if (frame->was_interrupted && slot < frame->value[MP_RSP] && rule->number != MP_RIP)
        return mp_frame_register(frame, rule->number, value);
    return mp_snapshot_read_stack(snapshot, slot, value, sizeof *value);
}

static bool step_by_rule(const struct mp_snapshot *snapshot, const struct mp_frame_rule *rule,
                         const struct mp_unwind_frame *frame, struct mp_unwind_frame *caller)
{
    uint64_t cfa;
    if (!find_cfa(snapshot, frame, &rule->cfa, &cfa))
        return false;
    *caller = *frame;
    caller->value[MP_RSP] = cfa;
    caller->known = (frame->known & mp_arch.callee_saved) | 1U << MP_RSP;
    caller->was_interrupted = rule->is_signal_frame;
    for (int i = 0; i < rule->register_count; i++) {
        const struct mp_rule *saved = &rule->registers[i];
        if (restore_register(snapshot, frame, saved, cfa, &caller->value[saved->number]))
            caller->known |= 1U << saved->number;
        else
            caller->known &= ~(1U << saved->number);
    }
    /* The stack must shrink, except past a handler's own stack or in vfork, which pops its
     * return address into a register. */
    uint64_t least = frame->value[MP_RSP] + !frame->was_interrupted;
    return (caller->known >> MP_RIP & 1) && (caller->known >> MP_RSP & 1) &&
           (rule->is_signal_frame || caller->value[MP_RSP] >= least);
}

/* Returns how many bytes there were to read. */
static size_t read_code(const struct mp_snapshot *snapshot, uint64_t address, uint8_t *bytes,
                        size_t size)
{
    uint64_t bias;
    struct mp_image *image = snapshot->find_image(snapshot->process, address, &bias);
    if (image)
        return mp_image_read(image, address - bias, bytes, size);
    if (snapshot->read_later(snapshot->process, address, bytes, size))
        return size;
    size = MIN(size, MP_CODE_PAGE_BYTES - address % MP_CODE_PAGE_BYTES);
    return snapshot->read_later(snapshot->process, address, bytes, size) ? size : 0;
}

/* Without a rule a return address is a guess, and counts only if a call ends there. */
static bool is_return_address(const struct mp_snapshot *snapshot, uint64_t address)
{
    if (!mp_is_user_address(address))
        return false;
    struct place place = locate(snapshot, address - 1);
    if (place.rule && place.rule->is_signal_frame)
        return true;
    uint8_t bytes[8];
    return read_code(snapshot, address - sizeof bytes, bytes, sizeof bytes) == sizeof bytes &&
           mp_instruction_call_ends(bytes, sizeof bytes);
}

/* Takes the return address from a slot, and the caller's stack to begin just above it. */
static bool return_through(const struct mp_snapshot *snapshot, uint64_t slot,
                           uint64_t frame_pointer, struct mp_unwind_frame *caller)
{
    *caller = (struct mp_unwind_frame){.known = 1U << MP_RIP | 1U << MP_RSP | 1U << MP_RBP};
    caller->value[MP_RBP] = frame_pointer;
    caller->value[MP_RSP] = slot + 8;
    return mp_snapshot_read_stack(snapshot, slot, &caller->value[MP_RIP], 8) &&
           is_return_address(snapshot, caller->value[MP_RIP]);
}

static bool look_ahead(const struct mp_snapshot *snapshot, uint64_t ip,
                       struct mp_return_scan *found)
{
    uint8_t bytes[LOOKAHEAD_BYTES];
    return mp_return_scan(bytes, read_code(snapshot, ip, bytes, sizeof bytes), found);
}

/* CPython names each Python function by a few generated instructions that only make one call, and
 * keep no frame pointer. */
static bool is_trampoline(const struct mp_snapshot *snapshot, uint64_t address)
{
    uint64_t start, end;
    return snapshot->find_generated &&
           snapshot->find_generated(snapshot->process, address, &start, &end) &&
           end - start <= TRAMPOLINE_BYTES;
}

static bool step_without_rule(const struct mp_snapshot *snapshot,
                              const struct mp_unwind_frame *frame, struct mp_unwind_frame *caller)
{
    uint64_t pointer, saved, top = frame->value[MP_RSP];
    struct mp_return_scan found;
    if (!mp_frame_register(frame, MP_RBP, &pointer))
        return false;
    if ((frame->was_interrupted || is_trampoline(snapshot, code_address(frame))) &&
        look_ahead(snapshot, frame->value[MP_RIP], &found))
        return (found.frame_pointer_offset < 0 ||
                mp_snapshot_read_stack(snapshot, top + found.frame_pointer_offset, &pointer, 8)) &&
               return_through(snapshot, top + found.return_offset, pointer, caller);
    return pointer >= top && pointer % 8 == 0 &&
           mp_snapshot_read_stack(snapshot, pointer, &saved, 8) &&
           return_through(snapshot, pointer + 8, saved, caller);
}

size_t mp_unwind(const struct mp_snapshot *snapshot, uint64_t *addresses, size_t capacity,
                 bool *complete)
{
    struct mp_unwind_frame frame = {.known = ALL_REGISTERS, .was_interrupted = true};
    memcpy(frame.value, snapshot->registers.value, sizeof frame.value);
    *complete = false;
    size_t count = 0;
    while (count < capacity) {
        addresses[count++] = code_address(&frame);
        if (!MP_ARCH_HAS_REGISTERS)
            break;
        struct place place = locate(snapshot, code_address(&frame));
        *complete = is_first_frame(&place, &frame);
        if (*complete)
            break;
        struct mp_unwind_frame caller;
        bool stepped = place.rule ? step_by_rule(snapshot, place.rule, &frame, &caller)
                                  : step_without_rule(snapshot, &frame, &caller);
        if (!stepped || !mp_is_user_address(caller.value[MP_RIP]))
            break;
        frame = caller;
    }
    return count;
}
