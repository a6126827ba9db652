#include "binary/decode/run_ahead.h"

enum { MAX_PATH_STEPS = 96, MAX_TOTAL_STEPS = 384, MAX_OPEN_PATHS = 8, MAX_STORES = 16 };

struct store {
    uint64_t address;
    size_t size;
    struct mp_bits value;
};

/* One way that execution may go on. */
struct path {
    struct mp_mapped_instruction site;
    struct mp_emulator machine;
    struct store stores[MAX_STORES];
    size_t store_count;
    unsigned steps;
    bool is_certain;
};

struct search {
    struct mp_sample_code *inquiry;
    struct path open[MAX_OPEN_PATHS]; /* the other sides of branches that could go either way */
    size_t open_count;
};

static struct mp_bits load(struct mp_sample_code *inquiry, struct path *path, uint64_t address,
                           size_t size)
{
    for (size_t i = path->store_count; i-- > 0;) {
        const struct store *store = &path->stores[i];
        if (store->address == address && store->size >= size)
            return store->value;
        if (store->address < address + size && address < store->address + store->size)
            return (struct mp_bits){0};
    }
    uint64_t value = 0;
    if (mp_snapshot_read_stack(inquiry->snapshot, address, &value, size))
        return mp_bits_of(value);
    if (!mp_sample_code_read_later(inquiry, address, size, &value))
        return (struct mp_bits){0};
    path->is_certain = false;
    return mp_bits_of(value);
}

/* Runs the path's instruction, and returns the value of its left operand. */
static struct mp_bits execute(struct mp_sample_code *inquiry, struct path *path)
{
    const struct mp_instruction *instruction = path->site.instruction;
    const struct mp_memory_operand *memory = &instruction->memory;
    if (instruction->operation == MP_OP_CALL) {
        mp_emulator_forget(&path->machine, ~mp_arch.callee_saved & ((UINT64_C(1) << MP_PC) - 1),
                           UINT64_MAX);
        path->is_certain = false;
        return (struct mp_bits){0};
    }
    struct mp_bits address = mp_emulator_address(&path->machine, &path->site), loaded = {0};
    bool is_known = mp_bits_are_known(address);
    if (is_known && memory->direction == MP_DIRECTION_LOAD && memory->size_bytes <= 8 &&
        instruction->operation != MP_OP_OTHER)
        loaded = load(inquiry, path, address.value, memory->size_bytes);
    struct mp_bits left =
        mp_emulator_operand(&path->machine, &path->site, instruction->left, loaded);
    struct mp_bits stored = mp_emulator_run(&path->machine, &path->site, loaded);
    if (memory->direction & MP_DIRECTION_STORE) {
        if (is_known && path->store_count < MAX_STORES)
            path->stores[path->store_count++] =
                (struct store){address.value, memory->size_bytes, stored};
        else
            path->is_certain = false;
    }
    return left;
}

/* Where the condition is not known, goes backwards first, as loops do. */
static uint64_t take_branch(struct search *search, struct path *path)
{
    const struct mp_instruction *jump = path->site.instruction;
    uint64_t next = mp_instruction_end(jump);
    struct mp_bits taken = mp_emulator_condition(&path->machine, &path->site);
    if (mp_bits_are_known(taken))
        return taken.value ? jump->target : next;
    path->is_certain = false;
    if (search->open_count < MAX_OPEN_PATHS) {
        struct path *other = &search->open[search->open_count];
        *other = *path;
        search->open_count += mp_mapped_move(&path->site, MAX(jump->target, next), &other->site);
    }
    return MIN(jump->target, next);
}

static bool advance(struct search *search, struct path *path)
{
    const struct mp_instruction *instruction = path->site.instruction;
    if (++path->steps > MAX_PATH_STEPS || instruction->operation == MP_OP_RETURN ||
        instruction->operation == MP_OP_TRAP)
        return false;
    struct mp_bits left = execute(search->inquiry, path);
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

/* The path may start at the access itself, and must then leave it first if `comes_round`. */
static bool follow(struct mp_sample_code *inquiry, struct path path,
                   const struct mp_mapped_instruction *access, bool comes_round,
                   struct mp_run_ahead *forecast)
{
    struct search search;
    search.inquiry = inquiry;
    search.open_count = 0;
    if (comes_round && !advance(&search, &path))
        return false;
    for (int steps = 0; steps < MAX_TOTAL_STEPS; steps++) {
        if (mp_mapped_address(&path.site) == mp_mapped_address(access)) {
            struct mp_bits address = mp_emulator_address(&path.machine, access);
            if (mp_bits_are_known(address) && mp_is_user_address(address.value)) {
                *forecast = (struct mp_run_ahead){address.value, path.machine, path.is_certain};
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

bool mp_run_ahead(struct mp_sample_code *inquiry, const struct mp_mapped_instruction *sampled,
                  const struct mp_mapped_instruction *access, struct mp_run_ahead *forecast)
{
    struct path path = {.site = *sampled, .is_certain = true};
    mp_emulator_from_sample(&path.machine, inquiry->snapshot);
    return follow(inquiry, path, access, false, forecast);
}

bool mp_run_ahead_again(struct mp_sample_code *inquiry, const struct mp_mapped_instruction *access,
                        const struct mp_run_ahead *last, struct mp_run_ahead *forecast)
{
    return follow(inquiry, (struct path){.site = *access, .machine = last->machine}, access, true,
                  forecast);
}
