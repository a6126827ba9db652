#include "stack/stack_cache.h"

#include "transport/ring_writer.h"

#include <string.h>

enum { FIRST_OFFSET = 8 };

static struct mp_cached_stack *stack_at(struct mp_stack_cache *cache, uint32_t offset)
{
    return (struct mp_cached_stack *)(cache->pool + offset);
}

void mp_stack_cache_clear(struct mp_stack_cache *cache)
{
    /* A fresh cache is zero already, and its pages are best left untouched. */
    if (cache->used_bytes > FIRST_OFFSET) {
        memset(cache->recent, 0, sizeof cache->recent);
        memset(cache->chains, 0, sizeof cache->chains);
    }
    cache->used_bytes = FIRST_OFFSET;
    cache->next_id = 0;
}

bool mp_stack_cache_match_far(const struct mp_cached_stack *cached)
{
    const struct mp_stack_word *far = cached->checks + cached->check_count;
    const uintptr_t *frame = (const uintptr_t *)far[-1].value;
    for (size_t i = 0; i < cached->far_count; i++) {
        if (frame[far[i].index] != far[i].value)
            return false;
    }
    return true;
}

static void move_to_front(uint32_t *ways, size_t from, uint32_t offset)
{
    for (; from > 0; from--)
        ways[from] = ways[from - 1];
    ways[0] = offset;
}

static uint32_t hash_walk(const struct mp_stack_walk *walk, struct mp_caller caller)
{
    uint64_t hash = (uintptr_t)caller.frame ^ caller.return_address;
    for (uint32_t i = 0; i < walk->check_count; i++)
        hash = (hash << 7 | hash >> 57) + walk->checks[i].value;
    return (uint32_t)(hash * MP_HASH_MULTIPLIER >> 32);
}

static bool record_stack(struct mp_ring_writer *writer, const struct mp_stack_walk *walk,
                         uint32_t id)
{
    mp_loaded_code_send_if_changed(writer);
    size_t list_bytes = walk->frame_count * sizeof *walk->return_addresses;
    struct mp_record_stack *record = mp_ring_writer_reserve(
        writer, MP_RECORD_STACK, sizeof *record + list_bytes, id, MP_URGENCY_IMPORTANT);
    if (!record)
        return false;
    record->count = walk->frame_count;
    record->complete = walk->complete;
    memcpy(record->return_addresses, walk->return_addresses, list_bytes);
    mp_ring_writer_publish(writer);
    return true;
}

static uint32_t add(struct mp_ring_writer *writer, struct mp_caller caller, uint32_t hash)
{
    struct mp_stack_cache *cache = &writer->stacks;
    const struct mp_stack_walk *walk = &cache->walk;
    size_t check_bytes = walk->check_count * sizeof *walk->checks;
    uint32_t bytes = (uint32_t)(sizeof(struct mp_cached_stack) + check_bytes + 7) & ~7U;
    if (cache->used_bytes + bytes > cache->pool_bytes || cache->next_id == MP_MAX_STACK_IDS)
        mp_stack_cache_clear(cache);
    if (!record_stack(writer, walk, cache->next_id))
        return 0;
    uint32_t offset = cache->used_bytes, *chain = &cache->chains[hash % MP_STACK_CHAINS];
    struct mp_cached_stack *cached = stack_at(cache, offset);
    *cached = (struct mp_cached_stack){caller,
                                       *chain,
                                       hash,
                                       (uint16_t)cache->next_id++,
                                       (uint16_t)(walk->check_count - walk->far_count),
                                       (uint16_t)walk->far_count};
    memcpy(cached->checks, walk->checks, check_bytes);
    cache->used_bytes += bytes;
    *chain = offset;
    return offset;
}

static uint32_t find_by_walking(struct mp_ring_writer *writer, struct mp_caller caller)
{
    struct mp_stack_cache *cache = &writer->stacks;
    mp_arch_walk_stack(caller, cache->code_generation, &cache->walk);
    uint32_t hash = hash_walk(&cache->walk, caller);
    for (uint32_t offset = cache->chains[hash % MP_STACK_CHAINS]; offset;) {
        const struct mp_cached_stack *cached = stack_at(cache, offset);
        if (cached->hash == hash && mp_stack_cache_match(cached, caller))
            return offset;
        offset = cached->next;
    }
    return add(writer, caller, hash);
}

uint32_t mp_stack_cache_search(struct mp_ring_writer *writer, struct mp_caller caller)
{
    struct mp_stack_cache *cache = &writer->stacks;
    uint32_t generation = mp_code_generation;
    if (cache->code_generation != generation) {
        cache->code_generation = generation;
        mp_stack_cache_clear(cache);
    }
    uint32_t *ways = mp_stack_cache_recent(cache, caller);
    size_t way = 1;
    while (way < MP_STACK_WAYS &&
           !(ways[way] && mp_stack_cache_match(stack_at(cache, ways[way]), caller)))
        way++;
    uint32_t offset = way < MP_STACK_WAYS ? ways[way] : find_by_walking(writer, caller);
    if (!offset)
        return MP_NO_STACK;
    move_to_front(ways, way < MP_STACK_WAYS ? way : MP_STACK_WAYS - 1, offset);
    return stack_at(cache, offset)->id;
}
