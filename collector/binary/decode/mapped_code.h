/* mapped_code.h: instructions as they are mapped in a sampled process, and the steps between them.
 */
#ifndef MP_MAPPED_CODE_H
#define MP_MAPPED_CODE_H

#include "binary/decode/control_flow.h"
#include "binary/unwind/snapshot.h"

/* The work on one sample. It owns the excerpts of generated code, which may change at any time
 * and so are never kept, and it rations the reads of the live process. */
struct mp_inquiry {
    const struct mp_snapshot *snapshot;
    GSList *excerpts;
    int reads_made;
};

struct mp_site {
    struct mp_function *function;
    const struct mp_instruction *instruction;
    uint64_t bias;
};

/* An instruction that passed control on, and whether it did so by branching. */
struct mp_step {
    struct mp_site site;
    bool branched;
};

void mp_inquiry_finish(struct mp_inquiry *inquiry);
/* Each reads up to eight bytes at a run-time address. */
bool mp_inquiry_read_constant(const struct mp_inquiry *inquiry, uint64_t address, size_t size,
                              uint64_t *value);
bool mp_inquiry_read_later(struct mp_inquiry *inquiry, uint64_t address, size_t size,
                           uint64_t *value);

/* The instruction that starts, or that ends, at a run-time address. MP_REASON_NONE on success. */
enum mp_reason mp_site_find(struct mp_inquiry *inquiry, uint64_t address, struct mp_site *site);
enum mp_reason mp_site_find_before(struct mp_inquiry *inquiry, uint64_t address,
                                   struct mp_site *site);
/* The instruction at a link address in the same image or excerpt. */
bool mp_site_move(const struct mp_site *from, uint64_t link_address, struct mp_site *to);
/* Whether code that is not in sight may call or jump here. */
bool mp_site_is_entry(const struct mp_site *site);
/* The instruction just above, unless control cannot pass from there to here. */
bool mp_site_above(const struct mp_site *site, struct mp_site *above);
/* False unless there is exactly one way to get here, and it is not a return or a call. */
bool mp_site_only_way_in(const struct mp_site *site, struct mp_step *step);

static inline uint64_t mp_site_address(const struct mp_site *site)
{
    return site->instruction->address + site->bias;
}

#endif
