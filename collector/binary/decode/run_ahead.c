#include "binary/decode/run_ahead.h"

#include "util/strides.h"

enum { MAX_PATH_STEPS = 96, MAX_TOTAL_STEPS = 384, MAX_OPEN_PATHS = 8, MAX_STORES = 16 };
enum { MAX_LOOKAHEAD_STEPS = 8 };

struct emulated_store {
    uint64_t address;
    size_t size;
    struct mp_bits value;
};

/* One way that execution may go on. */
struct emulated_path {
    struct mp_mapped_instruction site;
    struct mp_emulator state;
    struct emulated_store stores[MAX_STORES];
    size_t store_count;
    unsigned steps;
    bool is_certain;
};

struct run_ahead_search {
    struct mp_sample_code *code;
    struct emulated_path open[MAX_OPEN_PATHS]; /* the other sides of undecided branches */
    size_t open_count;
};

static struct mp_bits load(struct mp_sample_code *code, struct emulated_path *path,
                           uint64_t address, size_t size)
{
    for (size_t i = path->store_count; i-- > 0;) {
        const struct emulated_store *store = &path->stores[i];
        if (store->address == address && store->size >= size)
            return store->value;
        if (store->address < address + size && address < store->address + store->size)
            return (struct mp_bits){0};
    }
    uint64_t value = 0;
    if (mp_snapshot_read_stack(code->snapshot, address, &value, size))
        return mp_bits_of(value);
    if (!mp_sample_code_read_later(code, address, size, &value))
        return (struct mp_bits){0};
    path->is_certain = false;
    return mp_bits_of(value);
}

/* Runs the path's instruction, and returns the value of its left operand. */
static struct mp_bits execute(struct mp_sample_code *code, struct emulated_path *path)
{
    const struct mp_instruction *instruction = path->site.instruction;
    const struct mp_memory_operand *memory = &instruction->memory;
    if (instruction->operation == MP_OP_CALL) {
        mp_emulator_forget(&path->state, ~mp_arch.callee_saved & (MP_REGISTER_BIT(MP_PC) - 1),
                           UINT64_MAX);
        path->is_certain = false;
        return (struct mp_bits){0};
    }
    struct mp_bits address = mp_emulator_address(&path->state, &path->site), loaded = {0};
    bool is_known = mp_bits_are_known(address);
    if (is_known && memory->direction == MP_DIRECTION_LOAD && memory->size_bytes <= 8 &&
        instruction->operation != MP_OP_OTHER)
        loaded = load(code, path, address.value, memory->size_bytes);
    struct mp_bits left = mp_emulator_operand(&path->state, &path->site, instruction->left, loaded);
    struct mp_bits stored = mp_emulator_run(&path->state, &path->site, loaded);
    if (memory->direction & MP_DIRECTION_STORE) {
        if (is_known && path->store_count < MAX_STORES)
            path->stores[path->store_count++] =
                (struct emulated_store){address.value, memory->size_bytes, stored};
        else
            path->is_certain = false;
    }
    return left;
}

/* Where the condition is not known, goes backwards first, as loops do. */
static uint64_t take_branch(struct run_ahead_search *search, struct emulated_path *path)
{
    const struct mp_instruction *jump = path->site.instruction;
    uint64_t next = mp_instruction_end(jump);
    struct mp_bits taken = mp_emulator_condition(&path->state, &path->site);
    if (mp_bits_are_known(taken))
        return taken.value ? jump->target : next;
    path->is_certain = false;
    if (search->open_count < MAX_OPEN_PATHS) {
        struct emulated_path *other = &search->open[search->open_count];
        *other = *path;
        search->open_count += mp_mapped_move(&path->site, MAX(jump->target, next), &other->site);
    }
    return MIN(jump->target, next);
}

static bool advance(struct run_ahead_search *search, struct emulated_path *path)
{
    const struct mp_instruction *instruction = path->site.instruction;
    if (++path->steps > MAX_PATH_STEPS || instruction->operation == MP_OP_RETURN ||
        instruction->operation == MP_OP_TRAP)
        return false;
    struct mp_bits left = execute(search->code, path);
    uint64_t next = mp_instruction_end(instruction);
    if (instruction->operation == MP_OP_JUMP_IF)
        next = take_branch(search, path);
    else if (instruction->operation == MP_OP_JUMP && instruction->target)
        next = instruction->target;
    else if (instruction->operation == MP_OP_JUMP && mp_bits_are_known(left))
        next = left.value - path->site.bias;
    else if (instruction->operation == MP_OP_JUMP)
        return false;
    return mp_mapped_move(&path->site, next, &path->site);
}

/* The path may start at the access itself, and must then leave it first if `skips_first`. */
static bool follow(struct mp_sample_code *code, struct emulated_path path,
                   const struct mp_mapped_instruction *access, bool skips_first,
                   struct mp_run_ahead *result)
{
    struct run_ahead_search search;
    search.code = code;
    search.open_count = 0;
    if (skips_first && !advance(&search, &path))
        return false;
    for (int steps = 0; steps < MAX_TOTAL_STEPS; steps++) {
        if (mp_mapped_address(&path.site) == mp_mapped_address(access)) {
            struct mp_bits address = mp_emulator_address(&path.state, access);
            if (mp_bits_are_known(address) && mp_is_user_address(address.value)) {
                *result = (struct mp_run_ahead){address.value, path.state, path.is_certain};
                return true;
            }
        } else if (advance(&search, &path)) {
            continue;
        }
        if (search.open_count == 0)
            break;
        path = search.open[--search.open_count];
    }
    return false;
}

bool mp_run_ahead(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                  const struct mp_mapped_instruction *access, struct mp_run_ahead *result)
{
    struct emulated_path path = {.site = *sampled, .is_certain = true};
    mp_emulator_from_sample(&path.state, code->snapshot);
    return follow(code, path, access, false, result);
}

bool mp_run_ahead_again(struct mp_sample_code *code, const struct mp_mapped_instruction *access,
                        const struct mp_run_ahead *last, struct mp_run_ahead *result)
{
    return follow(code, (struct emulated_path){.site = *access, .state = last->state}, access, true,
                  result);
}

enum { PATTERN_ROUNDS = 4, MOST_PATTERN_ACCESSES = 48 };

/* The addresses of one instruction, from one round of a loop to the next. */
struct emulated_series {
    uint64_t instruction, addresses[PATTERN_ROUNDS];
    unsigned count;
};

static void note_address(struct emulated_series *series, const struct emulated_path *path)
{
    struct mp_bits address = mp_emulator_address(&path->state, &path->site);
    for (size_t i = 0; i < MOST_PATTERN_ACCESSES && mp_bits_are_known(address); i++) {
        if (series[i].instruction && series[i].instruction != mp_mapped_address(&path->site))
            continue;
        series[i].instruction = mp_mapped_address(&path->site);
        if (series[i].count < PATTERN_ROUNDS)
            series[i].addresses[series[i].count++] = address.value;
        return;
    }
}

static int64_t step_of(const struct emulated_series *series, unsigned round)
{
    return (int64_t)(series->addresses[round + 1] - series->addresses[round]);
}

/* Steps that vary, but all go one way to the same line or the next, are no gather: a prefetcher
 * follows them. */
static bool creeps(const struct emulated_series *series)
{
    for (unsigned round = 0; round + 1 < series->count; round++) {
        int64_t step = step_of(series, 0) < 0 ? -step_of(series, round) : step_of(series, round);
        if (step <= 0 || step > 2 * MP_STRIDE_LINE_BYTES)
            return false;
    }
    return true;
}

/* The first series is the access's own. */
static void judge_pattern(const struct emulated_series *series, struct mp_access_shape *shape)
{
    int64_t stride = step_of(series, 0);
    if (series->count < PATTERN_ROUNDS - 1)
        return;
    for (unsigned round = 1; round + 1 < series->count; round++) {
        if (step_of(series, round) != stride) {
            shape->pattern = creeps(series) ? 0 : MP_ACCESS_GATHER;
            return;
        }
    }
    uint64_t alike[MOST_PATTERN_ACCESSES];
    size_t count = 0;
    for (size_t i = 0; i < MOST_PATTERN_ACCESSES; i++) {
        if (series[i].count > 1 && step_of(&series[i], 0) == stride)
            alike[count++] = series[i].addresses[0];
    }
    shape->pattern = stride ? MP_ACCESS_STRIDE : MP_ACCESS_FIXED;
    shape->stride = mp_stride_before_unrolling(stride, series->addresses[0], alike, count);
}

void mp_run_ahead_pattern(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                          const struct mp_mapped_instruction *access, struct mp_access_shape *shape)
{
    struct emulated_series series[MOST_PATTERN_ACCESSES] = {
        {.instruction = mp_mapped_address(access)}};
    struct emulated_path path = {.site = *sampled};
    struct run_ahead_search search = {.code = code, .open_count = MAX_OPEN_PATHS}; /* one path */
    mp_emulator_from_sample(&path.state, code->snapshot);
    for (int steps = 0; steps < MAX_TOTAL_STEPS && series->count < PATTERN_ROUNDS; steps++) {
        path.steps = 0;
        if (path.site.instruction->memory.direction)
            note_address(series, &path);
        if (path.store_count == MAX_STORES || !advance(&search, &path))
            break;
    }
    judge_pattern(series, shape);
}

/* The link address of the next instruction; 0 unless the registers alone decide it. */
static uint64_t successor(const struct mp_emulator *state, const struct mp_mapped_instruction *site)
{
    const struct mp_instruction *instruction = site->instruction;
    if (instruction->memory.direction || instruction->pauses)
        return 0;
    if (instruction->operation == MP_OP_JUMP)
        return instruction->target;
    if (instruction->operation != MP_OP_JUMP_IF)
        return instruction->operation < MP_OP_STRING ? mp_instruction_end(instruction) : 0;
    struct mp_bits taken = mp_emulator_condition(state, site);
    if (!mp_bits_are_known(taken))
        return 0;
    return taken.value ? instruction->target : mp_instruction_end(instruction);
}

uint64_t mp_look_ahead(const struct mp_snapshot *snapshot,
                       const struct mp_mapped_instruction *sampled, bool follows_branch)
{
    struct mp_emulator state;
    struct mp_mapped_instruction site = *sampled;
    bool is_decided = follows_branch;
    mp_emulator_from_sample(&state, snapshot);
    for (int step = 0; step < MAX_LOOKAHEAD_STEPS; step++) {
        const struct mp_instruction *next =
            mp_control_flow_at(site.function, successor(&state, &site));
        if (!next)
            break;
        is_decided |= site.instruction->operation == MP_OP_JUMP_IF;
        mp_emulator_run(&state, &site, (struct mp_bits){0});
        site.instruction = next;
    }
    return is_decided ? mp_mapped_address(&site) : 0;
}
