#include "binary/decode/data_flow.h"

enum { MAX_VISITS = 192, MAX_FACTOR_STEPS = 4 };

/* A breadth-first search, whose queue is also its set of visited instructions. */
struct code_search {
    struct mp_mapped_instruction sites[MAX_VISITS];
    size_t came_from[MAX_VISITS];
    size_t count;
    bool overflowed;
};

static void enqueue(struct code_search *search, const struct mp_mapped_instruction *site,
                    size_t from)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->sites[i].instruction == site->instruction)
            return;
    }
    if (search->count == MAX_VISITS) {
        search->overflowed = true;
        return;
    }
    search->came_from[search->count] = from;
    search->sites[search->count++] = *site;
}

bool mp_data_flow_site(struct mp_image *image, uint64_t address, struct mp_mapped_instruction *site)
{
    *site = (struct mp_mapped_instruction){0};
    if (mp_image_is_decodable(image) &&
        mp_control_flow_find(image, address, &site->function) == MP_REASON_NONE)
        site->instruction = mp_control_flow_at(site->function, address);
    return site->instruction != NULL;
}

static void enqueue_predecessors(struct code_search *search, struct mp_mapped_instruction site,
                                 struct mp_writers *writers)
{
    struct mp_mapped_instruction other;
    size_t count;
    if (mp_mapped_is_entry(&site))
        writers->entry = site.instruction->address;
    if (mp_mapped_above(&site, &other))
        enqueue(search, &other, 0);
    const struct mp_jump *jumps =
        mp_control_flow_jumps_to(site.function, site.instruction->address, &count);
    for (size_t i = 0; i < count; i++) {
        if (mp_mapped_move(&site, jumps[i].from, &other))
            enqueue(search, &other, 0);
    }
    search->overflowed |= mp_control_flow_is_table_target(site.function, site.instruction->address);
}

static bool writes_register(const struct mp_instruction *instruction, int number)
{
    uint64_t written = instruction->operation == MP_OP_CALL ? ~mp_arch.callee_saved
                                                            : instruction->written_registers;
    return written >> number & 1;
}

bool mp_data_flow_writers(const struct mp_mapped_instruction *site, int number,
                          struct mp_writers *writers)
{
    struct code_search search = {0};
    *writers = (struct mp_writers){0};
    enqueue_predecessors(&search, *site, writers);
    for (size_t i = 0; i < search.count && !search.overflowed; i++) {
        if (!writes_register(search.sites[i].instruction, number))
            enqueue_predecessors(&search, search.sites[i], writers);
        else if (writers->count == MP_DATA_FLOW_MAX_WRITERS)
            return false;
        else
            writers->sites[writers->count++] = search.sites[i];
    }
    return !search.overflowed;
}

/* What an instruction multiplies a register by, and which register; 0 if it does anything else. */
static uint64_t multiplier_of(const struct mp_instruction *instruction, int *number)
{
    const struct mp_memory_operand *memory = &instruction->memory;
    if (instruction->result.size_bytes < 4)
        return 0;
    if (instruction->operation == MP_OP_LOAD_ADDRESS) {
        *number = (int)memory->index;
        bool scales = memory->index != MP_NO_REGISTER && memory->displacement == 0 &&
                      (memory->base == memory->index || memory->base == MP_NO_REGISTER);
        return scales ? memory->scale + (memory->base == memory->index) : 0;
    }
    *number = instruction->left.kind == MP_OPERAND_REGISTER ? instruction->left.number : -1;
    bool by_constant = instruction->right.kind == MP_OPERAND_IMMEDIATE;
    switch (instruction->operation) {
    case MP_OP_MOVE:
    case MP_OP_SIGN_EXTEND:
        return instruction->left.size_bytes >= 4;
    case MP_OP_SHIFT_LEFT:
        return by_constant && instruction->immediate < 16 ? 1U << instruction->immediate : 0;
    case MP_OP_MULTIPLY:
        return by_constant && instruction->immediate <= UINT16_MAX ? instruction->immediate : 0;
    case MP_OP_ADD:
        return instruction->right.kind == MP_OPERAND_REGISTER &&
                       instruction->right.number == *number
                   ? 2
                   : 0;
    case MP_OP_AND:
        *number = -1; /* only the mask's own factor is sure to remain */
        return by_constant ? (uint16_t)(instruction->immediate & -instruction->immediate) : 0;
    default:
        return 0;
    }
}

uint64_t mp_data_flow_factor(const struct mp_mapped_instruction *site, int number)
{
    uint64_t factor = 1;
    struct mp_mapped_instruction at = *site;
    struct mp_writers writers;
    for (int i = 0; i < MAX_FACTOR_STEPS && number >= 0 && factor <= UINT32_MAX; i++) {
        if (!mp_data_flow_writers(&at, number, &writers) || writers.count != 1 || writers.entry)
            break;
        at = writers.sites[0];
        uint64_t multiplier = multiplier_of(at.instruction, &number);
        if (!multiplier)
            break;
        factor *= multiplier;
    }
    return factor;
}

static size_t copy_loop(const struct code_search *search, size_t last,
                        struct mp_mapped_instruction *loop, size_t max_length)
{
    size_t length = 1;
    for (size_t at = last; at != 0; at = search->came_from[at])
        length++;
    if (length > max_length)
        return 0;
    for (size_t at = last, i = length; i-- > 0; at = search->came_from[at])
        loop[i] = search->sites[at];
    return length;
}

size_t mp_data_flow_loop(const struct mp_mapped_instruction *site,
                         struct mp_mapped_instruction *loop, size_t max_length)
{
    struct code_search search = {0};
    enqueue(&search, site, 0);
    for (size_t i = 0; i < search.count && !search.overflowed; i++) {
        const struct mp_instruction *at = search.sites[i].instruction;
        if (at->operation == MP_OP_CALL || at->operation == MP_OP_SYSTEM_CALL)
            continue;
        uint64_t next[] = {mp_instruction_falls_through(at) ? mp_instruction_end(at) : 0,
                           at->target};
        for (size_t way = 0; way < G_N_ELEMENTS(next); way++) {
            struct mp_mapped_instruction successor = *site;
            if (next[way] == site->instruction->address)
                return copy_loop(&search, i, loop, max_length);
            successor.instruction = mp_control_flow_at(site->function, next[way]);
            if (successor.instruction)
                enqueue(&search, &successor, i);
        }
    }
    return 0;
}
