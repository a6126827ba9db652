#include "binary/decode/prefetch.h"

#include "binary/decode/mapped_code.h"

static bool names_an_address_without_using_it(const struct mp_instruction *instruction)
{
    const struct mp_memory_operand *memory = &instruction->memory;
    return instruction->operation == MP_OP_OTHER && !memory->direction &&
           (memory->base != MP_NO_REGISTER || memory->index != MP_NO_REGISTER);
}

bool mp_is_prefetch(const struct mp_snapshot *snapshot, uint64_t ip)
{
    struct mp_sample_code inquiry = {.snapshot = snapshot};
    struct mp_mapped_instruction site;
    bool found = mp_mapped_find(&inquiry, ip, &site) == MP_REASON_NONE &&
                 names_an_address_without_using_it(site.instruction);
    mp_sample_code_finish(&inquiry);
    return found;
}
