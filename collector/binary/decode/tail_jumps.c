#include "binary/decode/tail_jumps.h"

#include "binary/elf/bounds.h"
#include "binary/elf/cfi.h"

enum {
    MAX_PARTS = 8,
    MAX_PART_BYTES = 1 << 20,
    MAX_FDE_HEADER_BYTES = 32, /* two headers would take more */
};

bool mp_tail_jumps_covers(const struct mp_tail_jumps *function, uint64_t address)
{
    for (guint i = 0; i < function->parts->len; i++) {
        const struct mp_extent *part = &g_array_index(function->parts, struct mp_extent, i);
        if (address >= part->start && address < part->end)
            return true;
    }
    return false;
}

/* Whether the stack holds more than the return address. No tail call is made then. */
static bool has_frame(struct mp_image *image, uint64_t address)
{
    struct mp_cfa cfa;
    return mp_cfi_find_cfa(image, address, &cfa) &&
           (cfa.base != MP_SP || cfa.offset != (int)mp_arch.call_push_bytes);
}

static bool has_next_fde(struct mp_image *image, uint64_t first, uint64_t second)
{
    struct mp_fde one, other;
    return mp_frame_table_find(image, first, &one) && mp_frame_table_find(image, second, &other) &&
           (uintptr_t)other.instructions.at - (uintptr_t)one.instructions.end <=
               MAX_FDE_HEADER_BYTES;
}

/* A cold part that is entered without a frame looks like a function, and a stripped file has no
 * name to tell them apart. But its FDE comes right after its function's. So may that of the next
 * function, which however lies higher, and to which GCC makes no conditional jump. */
static bool enters_cold_part(struct mp_image *image, const struct mp_instruction *jump,
                             const struct mp_extent *target)
{
    if (jump->target != target->start || has_frame(image, jump->address))
        return true;
    return (jump->target < jump->address || jump->operation == MP_OP_JUMP_IF) &&
           has_next_fde(image, jump->address, jump->target);
}

static void add_jump(struct mp_image *image, struct mp_tail_jumps *function,
                     const struct mp_instruction *jump, bool is_in_body)
{
    if (jump->target ? mp_tail_jumps_covers(function, jump->target)
                     : has_frame(image, jump->address))
        return;
    struct mp_tail_jump tail = {mp_instruction_end(jump) - 1, mp_linkage_destination(image, jump),
                                is_in_body};
    bool is_direct = jump->target && tail.to.address == jump->target;
    const struct mp_extent *target = is_direct ? mp_bounds_function(image, jump->target) : NULL;
    if (target && enters_cold_part(image, jump, target))
        g_array_append_val(function->parts, *target);
    else
        g_array_append_val(function->jumps, tail);
}

/* A lone jump to malloc is a function like any other. One within the file may be all that is left
 * of a function that was folded into its twin. */
static bool is_thunk(const struct mp_image *image, struct mp_extent part)
{
    uint64_t target = mp_arch_thunk_target(image, part.start, part.end - part.start);
    return target && !mp_arch_plt_slot(image, target);
}

static bool scan_part(struct mp_image *image, struct mp_tail_jumps *function, guint index)
{
    struct mp_extent part = g_array_index(function->parts, struct mp_extent, index);
    size_t size = part.end - part.start;
    if (index >= MAX_PARTS || size > MAX_PART_BYTES)
        return false;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (mp_image_read(image, part.start, bytes, size) != size)
        return false;
    bool is_body = index == 0 && !is_thunk(image, part);
    struct mp_instruction instruction;
    for (size_t at = 0; at < size; at += instruction.length) {
        if (!mp_instruction_decode(bytes + at, size - at, part.start + at, &instruction))
            return false;
        if (instruction.operation == MP_OP_JUMP || instruction.operation == MP_OP_JUMP_IF)
            add_jump(image, function, &instruction, is_body);
    }
    return true;
}

static void free_function(void *pointer)
{
    struct mp_tail_jumps *function = pointer;
    if (!function)
        return;
    g_array_unref(function->jumps);
    g_array_unref(function->parts);
    g_free(function);
}

static struct mp_tail_jumps *scan_function(struct mp_image *image, uint64_t start)
{
    const struct mp_extent *body = mp_bounds_function(image, start);
    if (!body || body->start != start)
        return NULL;
    struct mp_tail_jumps *function = g_new(struct mp_tail_jumps, 1);
    function->jumps = g_array_new(false, false, sizeof(struct mp_tail_jump));
    function->parts = g_array_new(false, false, sizeof *body);
    g_array_append_val(function->parts, *body);
    for (guint i = 0; i < function->parts->len; i++) {
        if (!scan_part(image, function, i)) {
            free_function(function);
            return NULL;
        }
    }
    return function;
}

const struct mp_tail_jumps *mp_tail_jumps_of(struct mp_image *image, uint64_t start)
{
    GHashTable *functions = mp_image_cache(image, MP_IMAGE_TAIL_JUMPS);
    if (!functions)
        functions = mp_image_set_cache(image, MP_IMAGE_TAIL_JUMPS,
                                       g_hash_table_new_full(NULL, NULL, NULL, free_function),
                                       (GDestroyNotify)g_hash_table_unref);
    void *function;
    if (!g_hash_table_lookup_extended(functions, GSIZE_TO_POINTER(start), NULL, &function)) {
        function = mp_image_is_decodable(image) ? scan_function(image, start) : NULL;
        g_hash_table_insert(functions, GSIZE_TO_POINTER(start), function);
    }
    return function;
}
