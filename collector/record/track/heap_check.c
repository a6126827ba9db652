#include "record/track/heap_check.h"

static bool contradicts(const struct mp_blocks *blocks, const struct mp_resolved *resolved)
{
    const struct mp_access *access = &resolved->access;
    struct mp_live_block sampled, witnessed;
    if (!resolved->witness || !mp_blocks_find(blocks, resolved->witness, &witnessed))
        return false;
    bool is_in_block = mp_blocks_find(blocks, access->address, &sampled);
    /* A pointer to a block's very start outweighs a witness, which may have run off its end. */
    if (access->resolution == MP_RESOLUTION_OBJECT)
        return !is_in_block ||
               (sampled.start != witnessed.start && sampled.start != access->address);
    /* The nodes of one tree come from many call stacks, and those of one stack in many sizes. */
    return access->resolution == MP_RESOLUTION_ESTIMATED && is_in_block &&
           sampled.site != witnessed.site && sampled.size != witnessed.size;
}

void mp_heap_check(const struct mp_blocks *blocks, struct mp_resolved *resolved)
{
    if (!contradicts(blocks, resolved))
        return;
    resolved->access.resolution = MP_RESOLUTION_UNKNOWN;
    resolved->access.reason = MP_REASON_REGISTERS_LOST;
}
