/* The code is emulated on random values. Two addresses that lie equally far apart in every such
 * trial come from the same pointer, however often the code copied or reloaded it. */
#include "binary/decode/access_patterns.h"

#include "binary/decode/emulator.h"

enum { STEPS_BEFORE = 16, MAX_STEPS = 48, TRIALS = 4, REACH_BYTES = 64 };
enum { LONGEST_PROBE = 20, LONG_LOOP = 96, MAX_TRIAL_STEPS = 2 * LONG_LOOP + 1 };

struct emulation_trial {
    struct mp_emulator state;
    uint64_t seed, drawn;
    size_t length;
    uint64_t addresses[MAX_TRIAL_STEPS], stored[MAX_TRIAL_STEPS];
    bool stores[MAX_TRIAL_STEPS];
};

static uint64_t scramble(uint64_t value)
{
    for (int round = 0; round < 3; round++)
        value = (value ^ value >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return value ^ value >> 32;
}

static uint64_t randomize_unknown(struct emulation_trial *trial, struct mp_bits bits)
{
    return bits.value | (scramble(trial->seed + ++trial->drawn) & ~bits.known);
}

static void randomize_registers(struct emulation_trial *trial)
{
    for (int i = 0; i < MP_PC; i++)
        trial->state.registers[i] = mp_bits_of(randomize_unknown(trial, trial->state.registers[i]));
}

static void begin_trial(struct emulation_trial *trial, uint64_t number)
{
    *trial = (struct emulation_trial){.seed = scramble(number)};
    trial->state.thread_pointer = mp_bits_of(trial->seed);
    randomize_registers(trial);
}

static uint64_t load(const struct emulation_trial *trial, uint64_t address)
{
    for (size_t i = trial->length; i-- > 0;) {
        if (trial->stores[i] && trial->addresses[i] == address)
            return trial->stored[i];
    }
    return scramble(address ^ trial->seed);
}

static void run(struct emulation_trial *trial, const struct mp_mapped_instruction *sites,
                size_t count)
{
    for (const struct mp_mapped_instruction *site = sites; site < sites + count; site++) {
        const struct mp_memory_operand *memory = &site->instruction->memory;
        struct mp_bits address = {0};
        if (memory->direction)
            address = mp_emulator_address(&trial->state, site);
        size_t step = trial->length;
        trial->addresses[step] = randomize_unknown(trial, address);
        struct mp_bits loaded = mp_bits_of(load(trial, trial->addresses[step]));
        trial->stored[step] =
            randomize_unknown(trial, mp_emulator_run(&trial->state, site, loaded));
        trial->stores[step] = memory->direction & MP_DIRECTION_STORE;
        trial->length++;
        randomize_registers(trial);
    }
}

/* Finds the instructions that run whenever the site does, and returns how many they are. *own is
 * the site's index among them. */
static size_t find_straight_path(const struct mp_mapped_instruction *site,
                                 struct mp_mapped_instruction path[MAX_STEPS], size_t *own)
{
    struct mp_mapped_instruction before[STEPS_BEFORE], at = *site;
    size_t count = 0;
    for (struct mp_step step; count < STEPS_BEFORE && mp_mapped_only_way_in(&at, &step);)
        before[count++] = at = step.site;
    *own = count;
    for (size_t i = 0; i < count; i++)
        path[i] = before[count - 1 - i];
    for (at = *site; at.instruction && count < MAX_STEPS;) {
        const struct mp_instruction *instruction = at.instruction;
        path[count++] = at;
        bool jumps = instruction->operation == MP_OP_JUMP;
        if (!jumps && instruction->operation >= MP_OP_STRING)
            break;
        at.instruction = mp_control_flow_at(at.function, jumps ? instruction->target
                                                               : mp_instruction_end(instruction));
        if (at.instruction == site->instruction)
            break;
    }
    return count;
}

size_t mp_access_patterns_nearby(const struct mp_mapped_instruction *site,
                                 struct mp_nearby nearby[MP_MAX_NEARBY])
{
    struct mp_mapped_instruction path[MAX_STEPS];
    struct emulation_trial trials[TRIALS];
    size_t own, length = find_straight_path(site, path, &own), count = 0;
    for (int i = 0; i < TRIALS; i++) {
        begin_trial(&trials[i], i);
        run(&trials[i], path, length);
    }
    for (size_t step = 0; step < length && count < MP_MAX_NEARBY; step++) {
        const struct mp_memory_operand *memory = &path[step].instruction->memory;
        int64_t offset = (int64_t)(trials[0].addresses[step] - trials[0].addresses[own]);
        bool is_near =
            step != own && memory->direction && offset > -REACH_BYTES && offset < REACH_BYTES;
        for (int i = 1; i < TRIALS; i++)
            is_near &= trials[i].addresses[step] - trials[i].addresses[own] == (uint64_t)offset;
        if (is_near)
            nearby[count++] =
                (struct mp_nearby){(int)offset, memory->size_bytes, memory->direction};
    }
    return count;
}

/* An index that is masked, as in a ring, steps only if the mask has its low bits set. */
static void begin_with_masks(struct emulation_trial *trial, uint64_t number,
                             const struct mp_mapped_instruction *loop, size_t length)
{
    begin_trial(trial, number);
    run(trial, loop, length);
    struct mp_emulator later = trial->state;
    begin_trial(trial, number);
    for (int i = 0; i < MP_PC; i++) {
        if (trial->state.registers[i].value == later.registers[i].value)
            trial->state.registers[i].value |= UINT16_MAX;
    }
}

static bool is_among(struct mp_operand operand, uint64_t registers)
{
    return operand.kind == MP_OPERAND_REGISTER && registers & MP_REGISTER_BIT(operand.number);
}

/* A masked index, and a comparison of what it finds: the probing of a hash table, which seldom
 * takes a second step. */
static bool is_probe(const struct mp_mapped_instruction *loop, size_t length)
{
    uint64_t loaded = loop->instruction->written_registers;
    bool masks = false, compares = !loaded && loop->instruction->written_flags;
    for (size_t i = 1; i < length; i++) {
        const struct mp_instruction *at = loop[i].instruction;
        masks |= at->operation == MP_OP_AND && at->written_registers;
        compares |= !at->written_registers && at->written_flags &&
                    (is_among(at->left, loaded) || is_among(at->right, loaded));
        loaded &= ~at->written_registers;
    }
    return masks && compares && loop->instruction->memory.direction == MP_DIRECTION_LOAD &&
           length <= LONGEST_PROBE;
}

int mp_access_patterns_step(const struct mp_mapped_instruction *site)
{
    struct mp_mapped_instruction loop[LONG_LOOP];
    size_t length = mp_data_flow_loop(site, loop, G_N_ELEMENTS(loop));
    if (length == 0 || is_probe(loop, length))
        return 0;
    int64_t step = 0;
    for (int i = 0; i < TRIALS; i++) {
        struct emulation_trial trial;
        begin_with_masks(&trial, i, loop, length);
        /* The first round only derives the address from the loop's counter. */
        run(&trial, loop, length);
        run(&trial, loop, length);
        run(&trial, loop, 1);
        int64_t moved = (int64_t)(trial.addresses[2 * length] - trial.addresses[length]);
        if (moved <= -REACH_BYTES || moved >= REACH_BYTES || (i > 0 && moved != step))
            return 0;
        step = moved;
    }
    return (int)step;
}

/* Such a loop can only be ended by someone else's store. */
static bool makes_no_progress(const struct mp_mapped_instruction *loop, size_t length)
{
    for (int i = 0; i < TRIALS; i++) {
        struct emulation_trial trial;
        begin_trial(&trial, i);
        run(&trial, loop, length);
        struct mp_emulator once = trial.state;
        run(&trial, loop, length);
        if (memcmp(once.registers, trial.state.registers, sizeof once.registers) != 0)
            return false;
    }
    return true;
}

/* A loop of two rounds may set its counter to a constant, so that the second round leaves it. */
static bool can_repeat(const struct mp_mapped_instruction *loop, size_t length)
{
    struct mp_emulator state = {0};
    for (size_t step = 0; step < 2 * length; step++) {
        const struct mp_mapped_instruction *site = &loop[step % length];
        if (site->instruction->operation == MP_OP_JUMP_IF) {
            struct mp_bits taken = mp_emulator_condition(&state, site);
            bool must_jump =
                loop[(step + 1) % length].instruction->address == site->instruction->target;
            if ((taken.known & 1) && (taken.value & 1) != must_jump)
                return false;
        }
        mp_emulator_run(&state, site, (struct mp_bits){0});
    }
    return true;
}

bool mp_access_patterns_spins(const struct mp_mapped_instruction *site)
{
    G_STATIC_ASSERT(2 * MP_DATA_FLOW_SHORT_LOOP <= MAX_TRIAL_STEPS);
    struct mp_mapped_instruction loop[MP_DATA_FLOW_SHORT_LOOP];
    size_t length = mp_data_flow_loop(site, loop, G_N_ELEMENTS(loop));
    bool pauses = false, loads = false, may_progress = false, writes_memory = false;
    for (size_t i = 0; i < length; i++) {
        const struct mp_instruction *at = loop[i].instruction;
        bool is_store = at->memory.direction & MP_DIRECTION_STORE;
        bool on_stack = at->memory.base == MP_SP || at->memory.base == MP_FP;
        pauses |= at->pauses;
        loads |= at->memory.direction & MP_DIRECTION_LOAD;
        may_progress |= is_store || at->operation == MP_OP_OTHER; /* in a vector register */
        writes_memory |= is_store && !on_stack && !at->locked;
    }
    /* An attempt to take a lock takes the line from its holder, and that is contention. */
    if (writes_memory || site->instruction->locked || !can_repeat(loop, length))
        return false;
    return pauses || (loads && !may_progress && makes_no_progress(loop, length));
}
