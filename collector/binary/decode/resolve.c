#include "binary/decode/resolve.h"

#include "binary/decode/effective_address.h"
#include "binary/decode/idioms.h"
#include "binary/decode/predecessor.h"
#include "binary/decode/retrace.h"
#include "binary/decode/run_ahead.h"

static struct mp_resolved without_address(enum mp_resolution resolution, enum mp_reason reason,
                                          uint64_t instruction)
{
    return (struct mp_resolved){
        .access = {.resolution = resolution, .reason = reason, .base_register = MP_NO_REGISTER},
        .instruction = instruction};
}

/* The return instruction is not known, but it read the word just below the stack pointer. */
static void resolve_return(const struct mp_snapshot *snapshot, struct mp_access *access)
{
    if (!mp_arch.call_push_bytes)
        return;
    *access =
        (struct mp_access){.resolution = MP_RESOLUTION_EXACT,
                           .address = snapshot->registers.value[MP_SP] - mp_arch.call_push_bytes,
                           .size_bytes = mp_arch.call_push_bytes,
                           .base_register = MP_SP,
                           .direction = MP_DIRECTION_LOAD};
}

/* Which step of the slice the thread was waiting on. False if that depends on the path to it. */
static bool find_waiting_step(const struct mp_slice *slice, size_t *step)
{
    const struct mp_mapped_instruction *last = &slice->steps[0].site;
    struct mp_mapped_instruction above;
    *step = 0;
    if (last->instruction->operation != MP_OP_JUMP_IF || !mp_mapped_above(last, &above) ||
        !above.instruction->fuses || !above.instruction->memory.direction)
        return true;
    *step = 1;
    return slice->length > 1;
}

static struct mp_resolved resolve_slice(struct mp_slice *slice,
                                        const struct mp_mapped_instruction *sampled)
{
    struct mp_resolved resolved =
        without_address(MP_RESOLUTION_COMPUTE, MP_REASON_NONE, mp_mapped_address(sampled));
    size_t step;
    if (!find_waiting_step(slice, &step))
        return without_address(MP_RESOLUTION_UNKNOWN, MP_REASON_SEVERAL_PATHS,
                               resolved.instruction);
    const struct mp_mapped_instruction *site = &slice->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    resolved.after_system_call = instruction->operation == MP_OP_SYSTEM_CALL;
    if (!instruction->memory.direction)
        return resolved;
    /* A call to the function's own entry comes from another frame. */
    if (site->function == sampled->function && instruction->operation != MP_OP_CALL)
        resolved.instruction = mp_mapped_address(site);
    if (instruction->operation == MP_OP_STRING) {
        mp_arch_emulation.resolve_finished_string(instruction, &slice->after[step + 1],
                                                  &slice->code->snapshot->registers,
                                                  &resolved.access);
    } else {
        mp_instruction_describe(instruction, &resolved.access);
        mp_effective_address(slice, step, sampled, &resolved);
    }
    return resolved;
}

/* What the sample means if this was the last step. False if it cannot have been. */
static bool resolve_step(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                         const struct mp_step *last, struct mp_resolved *resolved)
{
    if (last->site.instruction->operation == MP_OP_CALL && !last->branched) {
        *resolved =
            without_address(MP_RESOLUTION_COMPUTE, MP_REASON_NONE, mp_mapped_address(sampled));
        resolve_return(code->snapshot, &resolved->access);
        return true;
    }
    struct mp_slice slice;
    if (!mp_slice_follow(&slice, code, last))
        return false;
    *resolved = resolve_slice(&slice, sampled);
    uint64_t lookahead =
        mp_look_ahead(code->snapshot, sampled, last->site.instruction->operation == MP_OP_JUMP_IF);
    resolved->access.lookahead = (int16_t)(lookahead - resolved->instruction);
    resolved->access.has_lookahead =
        lookahead == resolved->instruction + resolved->access.lookahead;
    return true;
}

/* Keeps in *agreed only what the other result shares. False if their addresses differ. */
static bool keep_agreement(struct mp_resolved *agreed, const struct mp_resolved *other, uint64_t ip)
{
    struct mp_access *a = &agreed->access;
    const struct mp_access *b = &other->access;
    if (a->resolution != b->resolution || a->address != b->address || a->reason != b->reason)
        return false;
    a->has_lookahead &= b->has_lookahead && a->lookahead == b->lookahead &&
                        agreed->instruction == other->instruction;
    if (agreed->instruction != other->instruction)
        agreed->instruction = ip;
    if (a->base_register != b->base_register || a->displacement != b->displacement) {
        a->base_register = MP_NO_REGISTER;
        a->displacement = 0;
    }
    a->size_bytes = a->size_bytes == b->size_bytes ? a->size_bytes : 0;
    a->direction = a->direction == b->direction ? a->direction : 0;
    a->locked &= b->locked;
    agreed->after_system_call &= other->after_system_call;
    return true;
}

static bool find_agreement(struct mp_sample_code *code, const struct mp_mapped_instruction *sampled,
                           const GArray *steps, bool retraces, struct mp_resolved *agreed)
{
    bool has_result = false;
    for (guint i = 0; i < steps->len; i++) {
        const struct mp_step *step = &g_array_index(steps, struct mp_step, i);
        struct mp_resolved resolved;
        if (!resolve_step(code, sampled, step, &resolved) ||
            (retraces && !mp_retrace_allows(code, step)))
            continue;
        if (!has_result)
            *agreed = resolved;
        else if (!keep_agreement(agreed, &resolved, mp_mapped_address(sampled)))
            return false;
        has_result = true;
    }
    return has_result;
}

/* Retracing costs more, so it is kept for candidates that disagree. */
static bool resolve_by_agreement(struct mp_sample_code *code,
                                 const struct mp_mapped_instruction *sampled,
                                 struct mp_resolved *agreed)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct mp_step));
    return mp_predecessors_list(code, sampled, steps) &&
           (find_agreement(code, sampled, steps, false, agreed) ||
            find_agreement(code, sampled, steps, true, agreed));
}

/* The sample is just after the system call, or at it if the kernel is about to restart it. */
static bool is_leaving_kernel(const struct mp_snapshot *snapshot,
                              const struct mp_mapped_instruction *sampled)
{
    uint64_t resume = mp_arch.system_call_end(&snapshot->registers) - sampled->bias;
    const struct mp_instruction *call = sampled->instruction;
    if (resume == call->address)
        call = mp_control_flow_before(sampled->function, resume);
    return call && call->operation == MP_OP_SYSTEM_CALL && mp_instruction_end(call) == resume;
}

static struct mp_resolved resolve_sample(struct mp_sample_code *code)
{
    const struct mp_snapshot *snapshot = code->snapshot;
    uint64_t ip = snapshot->registers.value[MP_PC];
    struct mp_mapped_instruction sampled;
    enum mp_reason reason = mp_mapped_find(code, ip, &sampled);
    if (reason != MP_REASON_NONE)
        return without_address(MP_RESOLUTION_UNKNOWN, reason, ip);

    struct mp_resolved resolved = without_address(MP_RESOLUTION_COMPUTE, MP_REASON_NONE, ip);
    resolved.after_system_call = is_leaving_kernel(snapshot, &sampled);
    if (resolved.after_system_call)
        return resolved;
    if (sampled.instruction->repeated &&
        mp_arch_emulation.resolve_running_string(sampled.instruction, &snapshot->registers,
                                                 &resolved.access))
        return resolved;
    return resolve_by_agreement(code, &sampled, &resolved)
               ? resolved
               : without_address(MP_RESOLUTION_UNKNOWN, MP_REASON_SEVERAL_PATHS, ip);
}

void mp_resolve(const struct mp_snapshot *snapshot, struct mp_resolved *resolved)
{
    struct mp_sample_code code = {.snapshot = snapshot};
    *resolved = resolve_sample(&code);
    mp_sample_code_finish(&code);
}

enum { CACHED_INSTRUCTIONS = 61 };

struct cached_instruction {
    uint64_t address;
    bool is_valid;
    struct mp_instruction decoded;
};

/* Page faults and hardware samples mostly hit a few instructions, and come too fast to read the
 * file for each. NULL if there is no instruction at the link address. Borrowed until the next call.
 */
static const struct mp_instruction *decode_cached(struct mp_image *image, uint64_t address)
{
    struct cached_instruction *cache = mp_image_cache(image, MP_IMAGE_INSTRUCTIONS);
    if (!cache)
        cache = mp_image_set_cache(image, MP_IMAGE_INSTRUCTIONS,
                                   g_new0(struct cached_instruction, CACHED_INSTRUCTIONS), g_free);
    struct cached_instruction *cached = &cache[address % CACHED_INSTRUCTIONS];
    if (!cached->is_valid || cached->address != address) {
        uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
        size_t size = mp_image_read(image, address, bytes, sizeof bytes);
        cached->address = address;
        cached->is_valid = mp_instruction_decode(bytes, size, address, &cached->decoded);
    }
    return cached->is_valid ? &cached->decoded : NULL;
}

void mp_describe_access(const struct mp_snapshot *snapshot, uint64_t instruction,
                        struct mp_access *access)
{
    uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
    struct mp_instruction generated;
    const struct mp_instruction *decoded = NULL;
    uint64_t bias;
    struct mp_image *image = snapshot->find_image(snapshot->process, instruction, &bias);
    if (image && mp_image_is_decodable(image))
        decoded = decode_cached(image, instruction - bias);
    else if (!image && snapshot->read_later(snapshot->process, instruction, bytes, sizeof bytes) &&
             mp_instruction_decode(bytes, sizeof bytes, instruction, &generated))
        decoded = &generated;
    if (decoded && decoded->memory.direction)
        mp_instruction_describe(decoded, access);
}

struct mp_access_shape mp_find_shape(const struct mp_snapshot *snapshot, uint64_t instruction)
{
    struct mp_sample_code code = {.snapshot = snapshot};
    struct mp_mapped_instruction access, sampled;
    struct mp_access_shape shape = {0};
    if (mp_mapped_find(&code, instruction, &access) == MP_REASON_NONE &&
        access.instruction->memory.direction) {
        shape.idiom = mp_idiom_at(&access);
        shape.element_bytes = mp_element_bytes_at(&access);
        if (!access.instruction->repeated &&
            mp_mapped_find(&code, snapshot->registers.value[MP_PC], &sampled) == MP_REASON_NONE)
            mp_run_ahead_pattern(&code, &sampled, &access, &shape);
    }
    mp_sample_code_finish(&code);
    return shape;
}

bool mp_is_prefetch(const struct mp_snapshot *snapshot, uint64_t ip)
{
    struct mp_sample_code code = {.snapshot = snapshot};
    struct mp_mapped_instruction site;
    bool found = false;
    if (mp_mapped_find(&code, ip, &site) == MP_REASON_NONE) {
        /* A prefetch has an address, and neither loads nor stores. */
        const struct mp_memory_operand *memory = &site.instruction->memory;
        found = site.instruction->operation == MP_OP_OTHER && !memory->direction &&
                (memory->base != MP_NO_REGISTER || memory->index != MP_NO_REGISTER);
    }
    mp_sample_code_finish(&code);
    return found;
}
