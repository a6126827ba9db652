#include "binary/decode/effective_address.h"

#include "binary/decode/run_ahead.h"
#include "binary/elf/bounds.h"

/* A compiler folds `table[i - k]` into a constant that lies up to about this far before it. */
enum { FOLDED_INDEX_BYTES = 1024 };

/* The base of an access whose index was overwritten. It tells the block, but not the offset. */
struct block_pointer {
    uint64_t address;
    int kept; /* the register that points into the block, or MP_NO_REGISTER for a constant */
};

static bool set_address(struct mp_access *access, enum mp_resolution resolution, uint64_t address)
{
    access->resolution = resolution;
    access->address = address;
    return true;
}

static bool is_readable(struct mp_sample_code *code, uint64_t address)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    uint8_t byte;
    return snapshot->read_later(snapshot->process, address, &byte, 1);
}

/* A read also fails once the process has gone, which says nothing about the address. */
static bool is_unmapped(struct mp_sample_code *code, uint64_t address)
{
    return !is_readable(code, address) && is_readable(code, code->snapshot->registers.value[MP_PC]);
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
    const struct mp_extent *next = mp_bounds_next_variable(site->function->image, address);
    return next && next->start != address && next->start - address <= FOLDED_INDEX_BYTES;
}

/* `end[-i]` and `(table - first)[i]` have a pointer outside the block. */
static bool comes_from_subtraction(const struct mp_slice *slice, size_t step, int number)
{
    const struct mp_instruction *writer = mp_slice_writer(slice, step, number);
    return writer && writer->operation == MP_OP_SUBTRACT && writer->result.size_bytes == 8 &&
           writer->right.kind != MP_OPERAND_IMMEDIATE;
}

static bool find_block_pointer(const struct mp_slice *slice, size_t step,
                               struct block_pointer *block)
{
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    const struct mp_memory_operand *memory = &site->instruction->memory;
    const struct mp_bits *registers = slice->after[step + 1].registers;
    int kept = (int)memory->base, lost = (int)memory->index;
    if (memory->addressing != MP_ADDRESSING_FLAT || memory->is_32_bit)
        return false;
    if (lost != MP_NO_REGISTER && comes_from_subtraction(slice, step, lost))
        return false;
    uint64_t table = (uint64_t)memory->displacement;
    if (is_constant_address(site, table)) {
        bool has_pointer = kept != MP_NO_REGISTER && mp_bits_are_known(registers[kept]) &&
                           mp_is_user_address(registers[kept].value);
        *block = (struct block_pointer){table, MP_NO_REGISTER};
        return !has_pointer && !may_precede_its_table(site, table);
    }
    if (kept == MP_NO_REGISTER || lost == MP_NO_REGISTER)
        return false;
    if (memory->scale == 1 && !mp_bits_are_known(registers[kept])) {
        kept = (int)memory->index;
        lost = (int)memory->base;
    }
    uint64_t value = registers[kept].value;
    if (!mp_bits_are_known(registers[kept]) || !mp_is_user_address(value) ||
        comes_from_subtraction(slice, step, kept) || comes_from_subtraction(slice, step, lost))
        return false;
    /* Unscaled, either register may be the pointer, and a low one cannot be told from an offset. */
    if (memory->scale == 1 && value <= UINT32_MAX && mp_bits_greatest(registers[lost]) >= value)
        return false;
    /* A negative displacement is `table[i - 1]`, and adding it would leave the block. */
    *block = (struct block_pointer){value + (uint64_t)MAX(memory->displacement, 0), kept};
    return !is_unmapped(slice->code, block->address);
}

/* The base may lie outside the block, so the next execution's address is used to check it. */
static bool resolve_to_block(struct mp_slice *slice, size_t step,
                             const struct mp_mapped_instruction *sampled,
                             struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    struct block_pointer block;
    struct mp_run_ahead next;
    if (!find_block_pointer(slice, step, &block))
        return false;
    if (!mp_run_ahead(slice->code, sampled, &slice->steps[step].site, &next))
        return set_address(access, MP_RESOLUTION_OBJECT, block.address);
    bool same_block =
        block.kept == MP_NO_REGISTER || next.state.registers[block.kept].value ==
                                            slice->after[step + 1].registers[block.kept].value;
    if (same_block && next.is_certain)
        return set_address(access, MP_RESOLUTION_OBJECT, next.address);
    if (same_block && next.address < block.address)
        return set_address(access, MP_RESOLUTION_ESTIMATED, next.address);
    resolved->witness = same_block ? next.address : 0;
    return set_address(access, MP_RESOLUTION_OBJECT, block.address);
}

/* Whether the memory at an estimate still holds what the sampled instruction loaded. */
static bool holds_loaded_value(struct mp_slice *slice, size_t step, uint64_t address)
{
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    struct mp_emulator state = slice->after[step + 1];
    uint64_t value;
    if (!mp_sample_code_read_later(slice->code, address,
                                   MIN(site->instruction->memory.size_bytes, sizeof value), &value))
        return false;
    mp_emulator_run(&state, site, mp_bits_of(value));
    return mp_emulator_learn(&state, &slice->after[step]);
}

static bool resolve_to_estimate(struct mp_slice *slice, size_t step,
                                const struct mp_mapped_instruction *sampled,
                                struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    struct mp_bits reloaded = mp_slice_address(slice, step, MP_VALUES_FROM_PROCESS);
    if (mp_bits_are_known(reloaded) && mp_is_user_address(reloaded.value) &&
        holds_loaded_value(slice, step, reloaded.value))
        return set_address(access, MP_RESOLUTION_ESTIMATED, reloaded.value);
    struct mp_run_ahead next, after_next;
    if (!mp_run_ahead(slice->code, sampled, site, &next) ||
        (!next.is_certain && is_unmapped(slice->code, next.address)))
        return false;
    if (mp_run_ahead_again(slice->code, site, &next, &after_next))
        resolved->witness = after_next.address;
    return set_address(access, MP_RESOLUTION_ESTIMATED, next.address);
}

static enum mp_reason why_unresolvable(const struct mp_memory_operand *memory,
                                       uint64_t thread_pointer)
{
    if (memory->addressing == MP_ADDRESSING_VECTOR)
        return MP_REASON_VECTOR_ADDRESS;
    if (memory->addressing == MP_ADDRESSING_OTHER_BASE ||
        (memory->addressing == MP_ADDRESSING_THREAD && thread_pointer == 0))
        return MP_REASON_NO_THREAD_POINTER;
    return memory->addressing == MP_ADDRESSING_IRREGULAR ? MP_REASON_REGISTERS_LOST
                                                         : MP_REASON_NONE;
}

void mp_effective_address(struct mp_slice *slice, size_t step,
                          const struct mp_mapped_instruction *sampled, struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    access->resolution = MP_RESOLUTION_UNKNOWN;
    access->reason = why_unresolvable(&slice->steps[step].site.instruction->memory,
                                      slice->code->snapshot->thread_pointer);
    if (access->reason != MP_REASON_NONE)
        return;
    struct mp_bits address = mp_slice_address(slice, step, MP_VALUES_FROM_FILE);
    if (mp_bits_are_known(address))
        set_address(access, MP_RESOLUTION_EXACT, address.value);
    else if (!resolve_to_block(slice, step, sampled, resolved) &&
             !resolve_to_estimate(slice, step, sampled, resolved))
        access->reason = MP_REASON_REGISTERS_LOST;
}
