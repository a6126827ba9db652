#include "record/write/stack_ids.h"

static uint32_t add_stack(struct mp_stack_ids *stacks, struct mp_stack_link link)
{
    if (!stacks->by_id || stacks->count + 1 == stacks->room) {
        stacks->room = MAX(stacks->room * 2, 1024);
        stacks->by_id = g_renew(struct mp_stack_link, stacks->by_id, stacks->room);
    }
    stacks->by_id[++stacks->count] = link;
    return stacks->count;
}

uint32_t mp_stack_ids_intern(struct mp_stack_ids *stacks, struct mp_stack_link link, bool *is_new)
{
    *is_new = link.caller_id == stacks->count;
    if (*is_new)
        return add_stack(stacks, link);
    const struct mp_stack_link *next =
        link.caller_id < stacks->count ? &stacks->by_id[link.caller_id + 1] : NULL;
    if (next && next->caller_id == link.caller_id && next->location_id == link.location_id)
        return link.caller_id + 1;
    if (!stacks->branches)
        stacks->branches = mp_number_map_new();
    uint64_t key = mp_pair_key(link.caller_id, link.location_id);
    uint32_t id = mp_number_map_get(stacks->branches, key);
    *is_new = id == 0;
    if (*is_new) {
        id = add_stack(stacks, link);
        mp_number_map_set(stacks->branches, key, id);
    }
    return id;
}

void mp_stack_ids_free(struct mp_stack_ids *stacks)
{
    g_free(stacks->by_id);
    g_clear_pointer(&stacks->branches, mp_number_map_free);
}
