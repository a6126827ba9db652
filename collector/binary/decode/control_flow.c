#include "binary/decode/control_flow.h"

#include "binary/elf/bounds.h"
#include "util/search.h"

#include <string.h>

enum { MARK_INSTRUCTION = 1, MARK_TABLE_TARGET = 2 };
enum {
    MAX_FUNCTION_BYTES = 4 << 20,
    MAX_TABLE_BYTES = 8192,
    MAX_TABLE_MISSES = 16, /* entries in a row may lead to the function's cold part */
    RESYNC_BYTES = 32,     /* decoding from a wrong start finds true boundaries within this */
};

static bool starts_instruction(const struct mp_control_flow *function, uint64_t address)
{
    return address >= function->start && address < function->end &&
           (function->marks[address - function->start] & MARK_INSTRUCTION);
}

static bool decode(const struct mp_control_flow *function, uint64_t address,
                   struct mp_instruction *instruction)
{
    return mp_instruction_decode(function->bytes + (address - function->start),
                                 function->end - address, address, instruction);
}

static int compare_destinations(const void *left, const void *right)
{
    const struct mp_jump *a = left, *b = right;
    return MP_COMPARE(a->to, b->to);
}

/* Tables hold addresses, or 32-bit offsets from their own start. Their length is not recorded,
 * and marking too much only makes the analysis more careful. */
static void mark_table(struct mp_control_flow *function, uint64_t table)
{
    uint8_t entries[MAX_TABLE_BYTES];
    size_t size = mp_image_read(function->image, table, entries, sizeof entries);
    for (size_t width = 4; width <= 8; width += 4) {
        for (size_t at = 0, misses = 0; at + width <= size && misses < MAX_TABLE_MISSES;
             at += width) {
            uint64_t target = 0;
            memcpy(&target, entries + at, width);
            if (width == 4)
                target = table + (uint64_t)(int32_t)target;
            misses = starts_instruction(function, target) ? 0 : misses + 1;
            if (misses == 0)
                function->marks[target - function->start] |= MARK_TABLE_TARGET;
        }
    }
}

/* The constant in an instruction that may be the address of a jump table or a label, or 0. */
static uint64_t possible_table(const struct mp_instruction *instruction)
{
    const struct mp_memory_operand *memory = &instruction->memory;
    if (instruction->operation == MP_OP_LOAD_ADDRESS && memory->base == MP_PC)
        return mp_instruction_end(instruction) + (uint64_t)memory->displacement;
    if (memory->base == MP_NO_REGISTER && memory->index != MP_NO_REGISTER)
        return (uint64_t)memory->displacement;
    return instruction->operation == MP_OP_MOVE ? instruction->immediate : 0;
}

/* A threaded interpreter repeats one jump hundreds of times; any of them stands for all. */
static void add_indirect_jump(struct mp_control_flow *function, const struct mp_instruction *jump)
{
    const uint8_t *bytes = function->bytes + (jump->address - function->start);
    for (guint i = 0; i < function->indirect_jumps->len && jump->memory.base != MP_PC; i++) {
        uint64_t other = g_array_index(function->indirect_jumps, uint64_t, i);
        if (memcmp(function->bytes + (other - function->start), bytes, jump->length) == 0)
            return;
    }
    g_array_append_vals(function->indirect_jumps, &jump->address, 1);
}

static void scan(struct mp_control_flow *function)
{
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(uint64_t));
    for (uint64_t at = function->start; at < function->end;) {
        struct mp_instruction instruction;
        if (!decode(function, at, &instruction)) {
            at++;
            continue;
        }
        function->marks[at - function->start] = MARK_INSTRUCTION;
        uint64_t table = possible_table(&instruction);
        if (table)
            g_array_append_val(tables, table);
        if (instruction.target && instruction.operation != MP_OP_CALL)
            g_array_append_vals(function->jumps, &(struct mp_jump){at, instruction.target}, 1);
        else if (instruction.operation == MP_OP_JUMP)
            add_indirect_jump(function, &instruction);
        at += instruction.length;
    }
    g_array_sort(function->jumps, compare_destinations);
    for (guint i = 0; function->image && function->indirect_jumps->len && i < tables->len; i++) {
        uint64_t table = g_array_index(tables, uint64_t, i);
        if (starts_instruction(function, table))
            function->marks[table - function->start] |= MARK_TABLE_TARGET;
        else
            mark_table(function, table);
    }
}

struct mp_control_flow *mp_control_flow_open(struct mp_image *image, const uint8_t *bytes,
                                             size_t size, uint64_t start)
{
    struct mp_control_flow *function = g_new(struct mp_control_flow, 1);
    *function = (struct mp_control_flow){
        .image = image,
        .start = start,
        .end = start + size,
        .indirect_jumps = g_array_new(false, false, sizeof(uint64_t)),
        .bytes = g_memdup2(bytes, size),
        .marks = g_malloc0(size),
        .jumps = g_array_new(false, false, sizeof(struct mp_jump)),
        .decoded = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    scan(function);
    return function;
}

void mp_control_flow_close(struct mp_control_flow *function)
{
    g_array_unref(function->indirect_jumps);
    g_array_unref(function->jumps);
    g_hash_table_unref(function->decoded);
    g_free(function->outline);
    g_free(function->bytes);
    g_free(function->marks);
    g_free(function);
}

/* Decodes from each of the first few bytes, one of which is a true boundary. Returns how many of
 * these decodings reach goal, and counts in votes how many of those pass through each offset. */
static unsigned vote_on_boundaries(const uint8_t *bytes, size_t goal, uint8_t *votes)
{
    g_autofree uint8_t *lengths = g_malloc0(goal);
    size_t starts = goal < RESYNC_BYTES ? 1 : MP_MAX_INSTRUCTION_BYTES;
    unsigned arrivals = 0;
    for (size_t start = 0; start < starts; start++) {
        size_t at = start;
        struct mp_instruction instruction;
        for (; at < goal; at += lengths[at]) {
            if (!lengths[at] && !mp_instruction_decode(bytes + at, goal - at, 0, &instruction))
                break;
            lengths[at] = lengths[at] ? lengths[at] : instruction.length;
        }
        if (at != goal)
            continue;
        arrivals++;
        for (at = start; at < goal; at += lengths[at])
            votes[at]++;
    }
    return arrivals;
}

struct mp_control_flow *mp_control_flow_open_excerpt(struct mp_image *image, const uint8_t *bytes,
                                                     size_t size, uint64_t start, uint64_t address)
{
    size_t goal = address - start;
    g_autofree uint8_t *votes = g_malloc0(goal + 1);
    unsigned arrivals = vote_on_boundaries(bytes, goal, votes);
    const uint8_t *agreed = arrivals ? memchr(votes, (int)arrivals, goal) : NULL;
    /* A JIT keeps data between its functions, which no decoding may get past. */
    size_t half = goal / 2;
    if (!agreed && goal - half >= RESYNC_BYTES)
        return mp_control_flow_open_excerpt(image, bytes + half, size - half, start + half,
                                            address);
    if (!agreed)
        return NULL;
    size_t skip = (size_t)(agreed - votes);
    struct mp_control_flow *function =
        mp_control_flow_open(image, bytes + skip, size - skip, start + skip);
    function->is_excerpt = true;
    return function;
}

/* The functions that were decoded so far, by their start. */
static GHashTable *cached_functions(struct mp_image *image)
{
    GHashTable *functions = mp_image_cache(image, MP_IMAGE_CONTROL_FLOW);
    if (functions)
        return functions;
    functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)mp_control_flow_close);
    return mp_image_set_cache(image, MP_IMAGE_CONTROL_FLOW, functions,
                              (GDestroyNotify)g_hash_table_unref);
}

enum mp_reason mp_control_flow_find(struct mp_image *image, uint64_t address,
                                    struct mp_control_flow **function)
{
    const struct mp_extent *extent = mp_bounds_function(image, address);
    *function = NULL;
    if (!extent || extent->end - extent->start > MAX_FUNCTION_BYTES)
        return MP_REASON_NO_FUNCTION_START;
    void *key = GSIZE_TO_POINTER(extent->start);
    *function = g_hash_table_lookup(cached_functions(image), key);
    if (*function)
        return MP_REASON_NONE;
    size_t size = extent->end - extent->start;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (mp_image_read(image, extent->start, bytes, size) != size)
        return MP_REASON_NO_CODE;
    *function = mp_control_flow_open(image, bytes, size, extent->start);
    g_hash_table_insert(cached_functions(image), key, *function);
    return MP_REASON_NONE;
}

const struct mp_instruction *mp_control_flow_at(struct mp_control_flow *function, uint64_t address)
{
    if (!starts_instruction(function, address))
        return NULL;
    void *key = GSIZE_TO_POINTER(address);
    struct mp_instruction *instruction = g_hash_table_lookup(function->decoded, key);
    if (!instruction) {
        instruction = g_new(struct mp_instruction, 1);
        decode(function, address, instruction); /* as it did when it was marked */
        g_hash_table_insert(function->decoded, key, instruction);
    }
    return instruction;
}

const struct mp_instruction *mp_control_flow_before(struct mp_control_flow *function,
                                                    uint64_t address)
{
    for (unsigned length = 1; length <= MP_MAX_INSTRUCTION_BYTES; length++) {
        const struct mp_instruction *instruction = mp_control_flow_at(function, address - length);
        if (instruction)
            return instruction->length == length ? instruction : NULL;
    }
    return NULL;
}

bool mp_control_flow_next(const struct mp_control_flow *function, uint64_t address,
                          struct mp_instruction *instruction)
{
    while (address < function->end && !starts_instruction(function, address))
        address++;
    return address < function->end && decode(function, address, instruction);
}

/* Only the jumps between them connect a function with its cold part, so this looks for jumps back
 * from every function that this one jumps to. */
static void add_jumps_from_neighbours(struct mp_control_flow *function)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0, own = function->jumps->len; i < own; i++) {
        uint64_t to = g_array_index(function->jumps, struct mp_jump, i).to;
        if (to >= function->start && to < function->end)
            continue;
        struct mp_control_flow *other;
        mp_control_flow_find(function->image, to, &other);
        if (!other || other == function || !g_hash_table_add(seen, other))
            continue;
        for (guint j = 0; j < other->jumps->len; j++) {
            struct mp_jump jump = g_array_index(other->jumps, struct mp_jump, j);
            if (starts_instruction(other, jump.from) && starts_instruction(function, jump.to))
                g_array_append_val(function->jumps, jump);
        }
    }
    g_array_sort(function->jumps, compare_destinations);
}

const struct mp_jump *mp_control_flow_jumps_to(struct mp_control_flow *function, uint64_t address,
                                               size_t *count)
{
    if (function->image && !function->is_excerpt && !function->has_jumps_from_neighbours) {
        function->has_jumps_from_neighbours = true;
        add_jumps_from_neighbours(function);
    }
    const struct mp_jump *jumps = (const struct mp_jump *)function->jumps->data;
    size_t end = MP_COUNT_UP_TO(function->jumps, struct mp_jump, to, address), first = end;
    while (first > 0 && jumps[first - 1].to == address)
        first--;
    *count = end - first;
    return *count ? &jumps[first] : NULL;
}

bool mp_control_flow_is_table_target(const struct mp_control_flow *function, uint64_t address)
{
    return starts_instruction(function, address) &&
           (function->marks[address - function->start] & MARK_TABLE_TARGET);
}
