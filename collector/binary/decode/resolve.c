#include "binary/decode/resolve.h"

#include "binary/decode/effective_address.h"
#include "binary/decode/predecessor.h"
#include "binary/decode/spin_check.h"

static struct mp_resolved without_address(enum mp_resolution resolution, enum mp_reason reason,
                                          uint64_t instruction)
{
    return (struct mp_resolved){
        .access = {.resolution = resolution, .reason = reason, .base_register = MP_NO_REGISTER},
        .instruction = instruction};
}

/* The return instruction is in some other function, but its slot is just below the stack. */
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

static bool can_fuse_access(const struct mp_mapped_instruction *site)
{
    return site->instruction->fuses && site->instruction->memory.direction;
}

/* Which step of the trail the thread was waiting on. False if that depends on how it came there. */
static bool find_waiting_step(const struct mp_slice *trail, size_t *step)
{
    const struct mp_mapped_instruction *last = &trail->steps[0].site;
    struct mp_mapped_instruction above;
    *step = 0;
    if (last->instruction->operation != MP_OP_JUMP_IF || !mp_mapped_above(last, &above) ||
        !can_fuse_access(&above))
        return true;
    *step = 1;
    return trail->length > 1;
}

static struct mp_resolved resolve_trail(struct mp_slice *trail,
                                        const struct mp_mapped_instruction *sampled)
{
    struct mp_resolved resolved =
        without_address(MP_RESOLUTION_COMPUTE, MP_REASON_NONE, mp_mapped_address(sampled));
    size_t step;
    if (!find_waiting_step(trail, &step))
        return without_address(MP_RESOLUTION_UNKNOWN, MP_REASON_SEVERAL_PATHS,
                               resolved.instruction);
    const struct mp_mapped_instruction *site = &trail->steps[step].site;
    const struct mp_instruction *instruction = site->instruction;
    resolved.after_system_call = instruction->operation == MP_OP_SYSTEM_CALL;
    if (!instruction->memory.direction)
        return resolved;
    /* A call to the function's own entry comes from another frame. */
    if (site->function == sampled->function && instruction->operation != MP_OP_CALL)
        resolved.instruction = mp_mapped_address(site);
    if (instruction->operation == MP_OP_STRING) {
        mp_arch_emulation.resolve_finished_string(instruction, &trail->after[step + 1],
                                                  &trail->inquiry->snapshot->registers,
                                                  &resolved.access);
    } else {
        mp_instruction_describe(instruction, &resolved.access);
        mp_effective_address(trail, step, sampled, &resolved);
    }
    return resolved;
}

/* What the sample means if this was the last step. False if it cannot have been. */
static bool resolve_step(struct mp_sample_code *inquiry,
                         const struct mp_mapped_instruction *sampled, const struct mp_step *last,
                         struct mp_resolved *resolved)
{
    if (last->site.instruction->operation == MP_OP_CALL && !last->branched) {
        *resolved =
            without_address(MP_RESOLUTION_COMPUTE, MP_REASON_NONE, mp_mapped_address(sampled));
        resolve_return(inquiry->snapshot, &resolved->access);
        return true;
    }
    struct mp_slice trail;
    if (!mp_slice_follow(&trail, inquiry, last))
        return false;
    *resolved = resolve_trail(&trail, sampled);
    uint64_t outlook = mp_spin_check(inquiry->snapshot, sampled,
                                     last->site.instruction->operation == MP_OP_JUMP_IF);
    resolved->access.outlook = (int16_t)(outlook - resolved->instruction);
    resolved->access.has_outlook = outlook == resolved->instruction + resolved->access.outlook;
    return true;
}

/* Narrows *verdict to what it has in common with another; false if that is too little. */
static bool reconcile(struct mp_resolved *verdict, const struct mp_resolved *other, uint64_t ip)
{
    struct mp_access *a = &verdict->access;
    const struct mp_access *b = &other->access;
    if (a->resolution != b->resolution || a->address != b->address || a->reason != b->reason)
        return false;
    a->has_outlook &=
        b->has_outlook && a->outlook == b->outlook && verdict->instruction == other->instruction;
    if (verdict->instruction != other->instruction)
        verdict->instruction = ip;
    if (a->base_register != b->base_register || a->displacement != b->displacement) {
        a->base_register = MP_NO_REGISTER;
        a->displacement = 0;
    }
    a->size_bytes = a->size_bytes == b->size_bytes ? a->size_bytes : 0;
    a->direction = a->direction == b->direction ? a->direction : 0;
    a->locked &= b->locked;
    verdict->after_system_call &= other->after_system_call;
    return true;
}

static bool resolve_by_agreement(struct mp_sample_code *inquiry,
                                 const struct mp_mapped_instruction *sampled,
                                 struct mp_resolved *verdict)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct mp_step));
    if (!mp_predecessors_list(inquiry, sampled, steps))
        return false;
    bool has_verdict = false;
    for (guint i = 0; i < steps->len; i++) {
        struct mp_resolved resolved;
        if (!resolve_step(inquiry, sampled, &g_array_index(steps, struct mp_step, i), &resolved))
            continue;
        if (!has_verdict)
            *verdict = resolved;
        else if (!reconcile(verdict, &resolved, mp_mapped_address(sampled)))
            return false;
        has_verdict = true;
    }
    return has_verdict;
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

static struct mp_resolved resolve_sample(struct mp_sample_code *inquiry)
{
    const struct mp_snapshot *snapshot = inquiry->snapshot;
    uint64_t ip = snapshot->registers.value[MP_PC];
    struct mp_mapped_instruction sampled;
    enum mp_reason reason = mp_mapped_find(inquiry, ip, &sampled);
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
    return resolve_by_agreement(inquiry, &sampled, &resolved)
               ? resolved
               : without_address(MP_RESOLUTION_UNKNOWN, MP_REASON_SEVERAL_PATHS, ip);
}

void mp_resolve(const struct mp_snapshot *snapshot, struct mp_resolved *resolved)
{
    struct mp_sample_code inquiry = {.snapshot = snapshot};
    *resolved = resolve_sample(&inquiry);
    mp_sample_code_finish(&inquiry);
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
        decoded = mp_image_decode(image, instruction - bias);
    else if (!image && snapshot->read_later(snapshot->process, instruction, bytes, sizeof bytes) &&
             mp_instruction_decode(bytes, sizeof bytes, instruction, &generated))
        decoded = &generated;
    if (decoded && decoded->memory.direction)
        mp_instruction_describe(decoded, access);
}
