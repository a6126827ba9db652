/* mapped_code.h: instructions as they are mapped in a sampled process, and the ways from one to
 * another. Use from one thread at a time. */
#pragma once

#include "binary/decode/control_flow.h"
#include "binary/snapshot.h"

/* The code around one sample. It owns the excerpts of generated code, which may change at any time
 * and so are not cached. It also limits the reads of the live process, and the work of retracing.
 */
struct mp_sample_code {
    const struct mp_snapshot *snapshot;
    GSList *excerpts;
    int reads_made;
    size_t steps_retraced;
};

/* A "site". It lives as long as its image or, if it is in an excerpt, its mp_sample_code. */
struct mp_mapped_instruction {
    struct mp_control_flow *function;
    const struct mp_instruction *instruction;
    uint64_t bias;
};

/* An instruction that passed control on, and whether it did so by branching. */
struct mp_step {
    struct mp_mapped_instruction site;
    bool branched;
};

void mp_sample_code_finish(struct mp_sample_code *code);
/* Each reads up to eight bytes at a run-time address: from the sampled image's read-only data, or
 * from the live process. */
bool mp_sample_code_read_constant(const struct mp_sample_code *code, uint64_t address, size_t size,
                                  uint64_t *value);
bool mp_sample_code_read_later(struct mp_sample_code *code, uint64_t address, size_t size,
                               uint64_t *value);

/* The instruction that starts, or that ends, at a run-time address. MP_REASON_NONE on success. */
enum mp_reason mp_mapped_find(struct mp_sample_code *code, uint64_t address,
                              struct mp_mapped_instruction *site);
enum mp_reason mp_mapped_find_before(struct mp_sample_code *code, uint64_t address,
                                     struct mp_mapped_instruction *site);
/* The instruction at a link address in the same image or excerpt. */
bool mp_mapped_move(const struct mp_mapped_instruction *from, uint64_t link_address,
                    struct mp_mapped_instruction *to);
/* Whether code outside the function may call or jump here. */
bool mp_mapped_is_entry(const struct mp_mapped_instruction *site);
/* False unless the callee does nothing but jump, as a PLT stub does. */
bool mp_mapped_stub_jump(const struct mp_mapped_instruction *callee,
                         struct mp_mapped_instruction *jump);
/* The instruction just above, unless control cannot pass from there to here. */
bool mp_mapped_above(const struct mp_mapped_instruction *site, struct mp_mapped_instruction *above);
/* False unless there is exactly one way to get here, and it is not a return or a call. */
bool mp_mapped_only_way_in(const struct mp_mapped_instruction *site, struct mp_step *step);

static inline uint64_t mp_mapped_address(const struct mp_mapped_instruction *site)
{
    return site->instruction->address + site->bias;
}
