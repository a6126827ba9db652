#include "binary/decode/mapped_code.h"

#include "binary/elf/cfi.h"

enum {
    MAX_LATER_READS = 32,
    EXCERPT_REACH_BYTES = 384,  /* to either side */
    MAX_GENERATED_BYTES = 2048, /* it is decoded anew for each sample */
};

void mp_sample_code_finish(struct mp_sample_code *code)
{
    g_clear_slist(&code->excerpts, (GDestroyNotify)mp_control_flow_close);
}

bool mp_sample_code_read_constant(const struct mp_sample_code *code, uint64_t address, size_t size,
                                  uint64_t *value)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    uint64_t bias, ip = snapshot->registers.value[MP_PC];
    /* find_image knows only code addresses, so only the sampled image's constants are seen. */
    struct mp_image *image = snapshot->find_image(snapshot->process, ip, &bias);
    *value = 0;
    return image && mp_image_is_constant(image, address - bias) &&
           mp_image_read(image, address - bias, value, size) == size;
}

/* Where the return address is saved; 0 where the CFI does not tell. */
static uint64_t find_return_slot(const struct mp_snapshot *snapshot)
{
    uint64_t bias, ip = snapshot->registers.value[MP_PC];
    struct mp_image *image = snapshot->find_image(snapshot->process, ip, &bias);
    struct mp_cfa cfa;
    if (!image || !mp_cfi_find_cfa(image, ip - bias, &cfa))
        return 0;
    return snapshot->registers.value[cfa.base] + cfa.offset - mp_arch.call_push_bytes;
}

/* A leaf function keeps variables below the stack pointer, where no stack copy reaches. They are
 * valid only while its return address is still in place, so one read takes both. */
static bool read_red_zone(const struct mp_snapshot *snapshot, uint64_t address, size_t size,
                          uint64_t *value)
{
    uint64_t slot = find_return_slot(snapshot), return_address;
    if (!mp_snapshot_read_stack(snapshot, slot, &return_address, sizeof return_address))
        return false;
    size_t distance = slot - address;
    g_autofree uint8_t *frame = g_malloc(distance + sizeof return_address);
    if (!snapshot->read_later(snapshot->process, address, frame,
                              distance + sizeof return_address) ||
        memcmp(frame + distance, &return_address, sizeof return_address) != 0)
        return false;
    memcpy(value, frame, size);
    return true;
}

bool mp_sample_code_read_later(struct mp_sample_code *code, uint64_t address, size_t size,
                               uint64_t *value)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    *value = 0;
    if (!mp_is_user_address(address) || code->reads_made++ >= MAX_LATER_READS)
        return false;
    uint64_t top = snapshot->registers.value[MP_SP];
    return address < top && top - address <= mp_arch.red_zone_bytes
               ? read_red_zone(snapshot, address, size, value)
               : snapshot->read_later(snapshot->process, address, value, size);
}

static bool read_code(const struct mp_snapshot *snapshot, const struct mp_image *image,
                      uint64_t address, uint8_t *bytes, size_t size)
{
    return image ? mp_image_read(image, address, bytes, size) == size
                 : snapshot->read_later(snapshot->process, address, bytes, size);
}

static enum mp_reason open_excerpt(struct mp_sample_code *code, struct mp_image *image,
                                   uint64_t address, struct mp_control_flow **function)
{
    /* The page before or after may not be there. */
    uint8_t bytes[2 * EXCERPT_REACH_BYTES];
    uint8_t *middle = bytes + EXCERPT_REACH_BYTES;
    size_t before = EXCERPT_REACH_BYTES, after = EXCERPT_REACH_BYTES;
    if (image)
        after = mp_image_read(image, address, middle, after);
    else if (!read_code(code->snapshot, NULL, address, middle, after))
        after = MIN(after, MP_CODE_PAGE_BYTES - address % MP_CODE_PAGE_BYTES);
    if (!read_code(code->snapshot, image, address - before, bytes, before))
        before = MIN(before, address % MP_CODE_PAGE_BYTES);
    if (after == 0 ||
        !read_code(code->snapshot, image, address - before, middle - before, before + after))
        return MP_REASON_NO_CODE;
    *function = mp_control_flow_open_excerpt(image, middle - before, before + after,
                                             address - before, address);
    if (!*function)
        return MP_REASON_NO_FUNCTION_START;
    code->excerpts = g_slist_prepend(code->excerpts, *function);
    return MP_REASON_NONE;
}

/* False if an excerpt is needed instead, such as where data in the code misleads the decoder. */
static bool open_generated(struct mp_sample_code *code, uint64_t inside, uint64_t boundary,
                           struct mp_control_flow **function)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    uint8_t bytes[MAX_GENERATED_BYTES];
    uint64_t start, end;
    if (!snapshot->find_generated ||
        !snapshot->find_generated(snapshot->process, inside, &start, &end) ||
        end - start > sizeof bytes || !read_code(snapshot, NULL, start, bytes, end - start))
        return false;
    *function = mp_control_flow_open(NULL, bytes, end - start, start);
    code->excerpts = g_slist_prepend(code->excerpts, *function);
    return inside == boundary ? mp_control_flow_at(*function, boundary) != NULL
                              : mp_control_flow_before(*function, boundary) != NULL;
}

/* Finds the code that holds the byte at `inside`, given that `boundary` is next to it. */
static enum mp_reason find_function(struct mp_sample_code *code, uint64_t inside, uint64_t boundary,
                                    struct mp_mapped_instruction *site)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    struct mp_image *image = snapshot->find_image(snapshot->process, inside, &site->bias);
    if (!image) {
        site->bias = 0;
        if (open_generated(code, inside, boundary, &site->function))
            return MP_REASON_NONE;
        return open_excerpt(code, NULL, boundary, &site->function);
    }
    if (!mp_image_is_decodable(image))
        return MP_REASON_NO_CODE;
    enum mp_reason reason = mp_control_flow_find(image, inside - site->bias, &site->function);
    if (reason == MP_REASON_NO_FUNCTION_START)
        return open_excerpt(code, image, boundary - site->bias, &site->function);
    return reason;
}

enum mp_reason mp_mapped_find(struct mp_sample_code *code, uint64_t address,
                              struct mp_mapped_instruction *site)
{
    enum mp_reason reason = find_function(code, address, address, site);
    if (reason != MP_REASON_NONE)
        return reason;
    site->instruction = mp_control_flow_at(site->function, address - site->bias);
    return site->instruction ? MP_REASON_NONE : MP_REASON_NO_FUNCTION_START;
}

enum mp_reason mp_mapped_find_before(struct mp_sample_code *code, uint64_t address,
                                     struct mp_mapped_instruction *site)
{
    enum mp_reason reason = find_function(code, address - 1, address, site);
    if (reason != MP_REASON_NONE)
        return reason;
    site->instruction = mp_control_flow_before(site->function, address - site->bias);
    return site->instruction ? MP_REASON_NONE : MP_REASON_NO_FUNCTION_START;
}

bool mp_mapped_move(const struct mp_mapped_instruction *from, uint64_t link_address,
                    struct mp_mapped_instruction *to)
{
    struct mp_control_flow *function = from->function;
    if (function->image && (link_address < function->start || link_address >= function->end))
        mp_control_flow_find(function->image, link_address, &function);
    const struct mp_instruction *instruction =
        function ? mp_control_flow_at(function, link_address) : NULL;
    if (instruction)
        *to = (struct mp_mapped_instruction){function, instruction, from->bias};
    return instruction != NULL;
}

bool mp_mapped_is_entry(const struct mp_mapped_instruction *site)
{
    const struct mp_control_flow *function = site->function;
    if (site->instruction->address != function->start)
        return false;
    if (function->is_excerpt || !function->image)
        return true;
    /* A cold part starts in its function's frame; a function starts with only a return address. */
    struct mp_cfa cfa;
    return !mp_cfi_find_cfa(function->image, function->start, &cfa) ||
           (cfa.base == MP_SP && cfa.offset == (int)mp_arch.call_push_bytes);
}

/* A PLT stub is one jump, perhaps after a landing pad that has no effect. */
bool mp_mapped_stub_jump(const struct mp_mapped_instruction *callee,
                         struct mp_mapped_instruction *jump)
{
    const struct mp_instruction *first = callee->instruction;
    *jump = *callee;
    if (first->operation == MP_OP_OTHER && !first->written_registers && !first->memory.direction)
        mp_mapped_move(callee, mp_instruction_end(first), jump);
    return jump->instruction->operation == MP_OP_JUMP;
}

static bool is_branch_target(struct mp_control_flow *function, uint64_t address)
{
    size_t count;
    return mp_control_flow_jumps_to(function, address, &count) ||
           mp_control_flow_is_table_target(function, address);
}

bool mp_mapped_above(const struct mp_mapped_instruction *site, struct mp_mapped_instruction *above)
{
    struct mp_control_flow *function = site->function;
    const struct mp_instruction *nearest =
        mp_control_flow_before(function, site->instruction->address);
    if (!nearest)
        return false;
    /* Padding after a jump never runs. */
    const struct mp_instruction *at = nearest;
    while (at && at->operation == MP_OP_NOP && !is_branch_target(function, at->address))
        at = mp_control_flow_before(function, at->address);
    *above = (struct mp_mapped_instruction){function, nearest, site->bias};
    return !at || mp_instruction_falls_through(at);
}

bool mp_mapped_only_way_in(const struct mp_mapped_instruction *site, struct mp_step *step)
{
    uint64_t address = site->instruction->address;
    if (mp_mapped_is_entry(site) || mp_control_flow_is_table_target(site->function, address))
        return false;
    size_t count;
    const struct mp_jump *jumps = mp_control_flow_jumps_to(site->function, address, &count);
    step->branched = !mp_mapped_above(site, &step->site);
    if (step->branched)
        return count == 1 && !site->function->is_excerpt &&
               mp_mapped_move(site, jumps->from, &step->site);
    enum mp_operation operation = step->site.instruction->operation;
    return count == 0 && operation != MP_OP_CALL && operation != MP_OP_SYSTEM_CALL;
}
