#include "binary/decode/effective_address.h"

#include "binary/decode/run_ahead.h"
#include "binary/elf/bounds.h"

/* A compiler folds `table[i - k]` into a constant that lies up to about this far before it. */
enum { FOLDED_INDEX_BYTES = 1024 };

/* The part of an address that says which block, when the part that says where in it is lost. */
struct anchor {
    uint64_t address;
    int survivor; /* the register that points into the block, or MP_NO_REGISTER for a constant */
};

static bool settle(struct mp_access *access, enum mp_resolution resolution, uint64_t address)
{
    access->resolution = resolution;
    access->address = address;
    return true;
}

static bool is_readable(struct mp_sample_code *inquiry, uint64_t address)
{
    const struct mp_snapshot *snapshot = inquiry->snapshot;
    uint8_t byte;
    return snapshot->read_later(snapshot->process, address, &byte, 1);
}

/* A read also fails once the process has gone, which says nothing about the address. */
static bool is_unmapped(struct mp_sample_code *inquiry, uint64_t address)
{
    return !is_readable(inquiry, address) &&
           is_readable(inquiry, inquiry->snapshot->registers.value[MP_PC]);
}

static bool is_constant_address(const struct mp_mapped_instruction *site, uint64_t address)
{
    const struct mp_image *image = site->function->image;
    if (!image || !mp_image_is_fixed(image))
        return false;
    uint64_t start, end;
    mp_image_span(image, &start, &end);
    return address >= start && address < end;
}

static bool may_precede_its_table(const struct mp_mapped_instruction *site, uint64_t address)
{
    const struct mp_extent *next =
        mp_bounds_next_variable(mp_image_bounds(site->function->image), address);
    return next && next->start != address && next->start - address <= FOLDED_INDEX_BYTES;
}

/* `end[-i]` and `(table - first)[i]` have a pointer outside the block. */
static bool comes_from_subtraction(const struct mp_slice *trail, size_t step, int number)
{
    const struct mp_instruction *writer = mp_slice_writer(trail, step, number);
    return writer && writer->operation == MP_OP_SUBTRACT && writer->result.size_bytes == 8 &&
           writer->right.kind != MP_OPERAND_IMMEDIATE;
}

static bool find_constant_anchor(const struct mp_mapped_instruction *site, struct mp_bits base,
                                 struct anchor *anchor)
{
    uint64_t table = (uint64_t)site->instruction->memory.displacement;
    *anchor = (struct anchor){table, MP_NO_REGISTER};
    return !(mp_bits_are_known(base) && mp_is_user_address(base.value)) &&
           !may_precede_its_table(site, table);
}

static bool find_anchor(const struct mp_slice *trail, size_t step, struct anchor *anchor)
{
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    const struct mp_memory_operand *memory = &site->instruction->memory;
    const struct mp_bits *registers = trail->after[step + 1].registers;
    int survivor = (int)memory->base, lost = (int)memory->index;
    if (memory->addressing != MP_ADDRESSING_FLAT || memory->is_32_bit)
        return false;
    if (lost != MP_NO_REGISTER && comes_from_subtraction(trail, step, lost))
        return false;
    if (is_constant_address(site, (uint64_t)memory->displacement))
        return find_constant_anchor(
            site, survivor == MP_NO_REGISTER ? mp_bits_of(0) : registers[survivor], anchor);
    if (survivor == MP_NO_REGISTER || lost == MP_NO_REGISTER)
        return false;
    if (memory->scale == 1 && !mp_bits_are_known(registers[survivor])) {
        survivor = (int)memory->index;
        lost = (int)memory->base;
    }
    uint64_t pointer = registers[survivor].value;
    if (!mp_bits_are_known(registers[survivor]) || !mp_is_user_address(pointer) ||
        comes_from_subtraction(trail, step, survivor) || comes_from_subtraction(trail, step, lost))
        return false;
    /* Unscaled, either register may be the pointer, and a low one cannot be told from an offset. */
    if (memory->scale == 1 && pointer <= UINT32_MAX && mp_bits_greatest(registers[lost]) >= pointer)
        return false;
    /* A negative displacement is `table[i - 1]`, and adding it would leave the block. */
    *anchor = (struct anchor){pointer + (uint64_t)MAX(memory->displacement, 0), survivor};
    return !is_unmapped(trail->inquiry, anchor->address);
}

/* The next execution shows where the accesses really go, should the anchor lie outside. */
static bool settle_on_block(struct mp_slice *trail, size_t step,
                            const struct mp_mapped_instruction *sampled,
                            struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    struct anchor anchor;
    struct mp_run_ahead next;
    if (!find_anchor(trail, step, &anchor))
        return false;
    if (!mp_run_ahead(trail->inquiry, sampled, &trail->steps[step].site, &next))
        return settle(access, MP_RESOLUTION_OBJECT, anchor.address);
    bool same_block = anchor.survivor == MP_NO_REGISTER ||
                      next.machine.registers[anchor.survivor].value ==
                          trail->after[step + 1].registers[anchor.survivor].value;
    if (same_block && next.is_certain)
        return settle(access, MP_RESOLUTION_OBJECT, next.address);
    if (same_block && next.address < anchor.address)
        return settle(access, MP_RESOLUTION_ESTIMATED, next.address);
    resolved->witness = same_block ? next.address : 0;
    return settle(access, MP_RESOLUTION_OBJECT, anchor.address);
}

/* Whether the memory at an estimate still holds what the sampled instruction loaded. */
static bool holds_loaded_value(struct mp_slice *trail, size_t step, uint64_t address)
{
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    struct mp_emulator machine = trail->after[step + 1];
    uint64_t value;
    if (!mp_sample_code_read_later(trail->inquiry, address,
                                   MIN(site->instruction->memory.size_bytes, sizeof value), &value))
        return false;
    mp_emulator_run(&machine, site, mp_bits_of(value));
    return mp_emulator_learn(&machine, &trail->after[step]);
}

static bool settle_on_estimate(struct mp_slice *trail, size_t step,
                               const struct mp_mapped_instruction *sampled,
                               struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    struct mp_bits reloaded = mp_slice_address(trail, step, MP_EVIDENCE_LATER);
    if (mp_bits_are_known(reloaded) && mp_is_user_address(reloaded.value) &&
        holds_loaded_value(trail, step, reloaded.value))
        return settle(access, MP_RESOLUTION_ESTIMATED, reloaded.value);
    struct mp_run_ahead next, after_next;
    if (!mp_run_ahead(trail->inquiry, sampled, site, &next) ||
        (!next.is_certain && is_unmapped(trail->inquiry, next.address)))
        return false;
    if (mp_run_ahead_again(trail->inquiry, site, &next, &after_next))
        resolved->witness = after_next.address;
    return settle(access, MP_RESOLUTION_ESTIMATED, next.address);
}

static enum mp_reason obstacle(const struct mp_memory_operand *memory, uint64_t thread_pointer)
{
    if (memory->addressing == MP_ADDRESSING_VECTOR)
        return MP_REASON_VECTOR_ADDRESS;
    if (memory->addressing == MP_ADDRESSING_OTHER_BASE ||
        (memory->addressing == MP_ADDRESSING_THREAD && thread_pointer == 0))
        return MP_REASON_NO_THREAD_POINTER;
    return memory->addressing == MP_ADDRESSING_IRREGULAR ? MP_REASON_REGISTERS_LOST
                                                         : MP_REASON_NONE;
}

void mp_effective_address(struct mp_slice *trail, size_t step,
                          const struct mp_mapped_instruction *sampled, struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    access->resolution = MP_RESOLUTION_UNKNOWN;
    access->reason = obstacle(&trail->steps[step].site.instruction->memory,
                              trail->inquiry->snapshot->thread_pointer);
    if (access->reason != MP_REASON_NONE)
        return;
    struct mp_bits address = mp_slice_address(trail, step, MP_EVIDENCE_CONSTANTS);
    if (mp_bits_are_known(address))
        settle(access, MP_RESOLUTION_EXACT, address.value);
    else if (!settle_on_block(trail, step, sampled, resolved) &&
             !settle_on_estimate(trail, step, sampled, resolved))
        access->reason = MP_REASON_REGISTERS_LOST;
}
