#include "stack/stack_cache.h"

#include "arch.h"
#include "stack/loaded_code.h"
#include "transport/ring_writer.h"

#include <string.h>

enum {
    FIRST_OFFSET = sizeof(struct mp_recent_stack),
    /* The table grows with use, so that a short process touches few pages. */
    FIRST_CHAINS = 256,
    POOL_BYTES_PER_ID = 64,
};

/* Its id is its index. Links are ids plus one. */
struct known_stack {
    uint64_t hash;
    uint32_t next;
    uint32_t offset; /* of its latest copy among the recent stacks, or 0 */
};

static uint32_t most_ids(const struct mp_stack_cache *cache)
{
    uint32_t count = cache->pool_bytes / POOL_BYTES_PER_ID;
    return count < UINT16_MAX ? count : UINT16_MAX;
}

static uint32_t most_recent_bytes(const struct mp_stack_cache *cache)
{
    return cache->pool_bytes / 2;
}

static struct known_stack *known_stacks(struct mp_stack_cache *cache)
{
    return (struct known_stack *)(cache->pool + most_recent_bytes(cache));
}

static uint16_t *chain_of(struct mp_stack_cache *cache, uint64_t hash)
{
    return (uint16_t *)(known_stacks(cache) + most_ids(cache)) + (hash & cache->chain_mask);
}

static struct mp_recent_stack *stack_at(struct mp_stack_cache *cache, uint32_t offset)
{
    return (struct mp_recent_stack *)(cache->pool + offset);
}

static void forget_recent(struct mp_stack_cache *cache)
{
    /* A fresh cache is zero already, and its pages are best left untouched. */
    if (cache->recent_bytes > 0) {
        memset(cache->latest, 0, sizeof cache->latest);
        memset(cache->earlier, 0, sizeof cache->earlier);
    }
    for (uint32_t id = 0; id < cache->id_count; id++)
        known_stacks(cache)[id].offset = 0;
    cache->recent_bytes = 0;
}

void mp_stack_cache_clear(struct mp_stack_cache *cache)
{
    cache->id_count = cache->chain_mask = 0;
    forget_recent(cache);
    if (cache->last.frame_count)
        cache->last.frame_count = 0;
}

void mp_stack_cache_refresh(struct mp_stack_cache *cache)
{
    uint32_t generation = mp_code_generation;
    if (cache->code_generation != generation) {
        mp_stack_cache_clear(cache);
        cache->code_generation = generation;
    }
}

static uint64_t extend_hash(uint64_t outer, uintptr_t return_address)
{
    uint64_t hash = (outer ^ return_address) * MP_HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}

/* Makes the caller's stack the last one, and returns its hash. */
static uint64_t walk_stack(struct mp_stack_cache *cache, struct mp_caller caller)
{
    struct mp_whole_stack *last = &cache->last;
    struct mp_stack_walk *walk = &cache->walk;
    walk->last = last;
    /* A stack that was cut short lacks frames that a shallower one needs. */
    walk->shared_count = last->frame_count < MP_MAX_FRAMES ? last->frame_count : 0;
    walk->frame_count = walk->check_count = 0;
    walk->has_joined = walk->complete = false;
    mp_arch_walk_stack(caller, cache->code_generation, walk);

    uint32_t count = walk->has_joined ? walk->shared_count : 0;
    uint32_t check_count = count ? last->frames[count - 1].first_check + 1 : 0;
    uint64_t hash = count ? last->hashes[count - 1] : walk->complete;
    last->complete = count ? last->complete : walk->complete;
    for (uint32_t i = walk->check_count; i-- > 0;)
        last->checks[check_count++] = walk->checks[i];
    for (uint32_t i = walk->frame_count; i-- > 0; count++) {
        last->frames[count] = walk->frames[i];
        last->frames[count].first_check = check_count - 1 - walk->frames[i].first_check;
        last->hashes[count] = hash = extend_hash(hash, walk->frames[i].return_address);
    }
    last->frame_count = count;
    return hash;
}

static bool record_stack(struct mp_ring_writer *writer, uint32_t id)
{
    const struct mp_whole_stack *stack = &writer->stacks.last;
    mp_loaded_code_send_if_changed(writer);
    struct mp_record_stack *record = mp_ring_writer_reserve(
        writer, MP_RECORD_STACK, sizeof *record + stack->frame_count * sizeof(uint64_t), id,
        MP_URGENCY_IMPORTANT);
    if (!record)
        return false;
    record->count = stack->frame_count;
    record->complete = stack->complete;
    for (uint32_t i = 0; i < stack->frame_count; i++)
        record->return_addresses[i] = stack->frames[stack->frame_count - 1 - i].return_address;
    mp_ring_writer_publish(writer);
    return true;
}

static struct known_stack *find_known(struct mp_stack_cache *cache, uint64_t hash)
{
    struct known_stack *stacks = known_stacks(cache);
    uint32_t link = cache->id_count ? *chain_of(cache, hash) : 0;
    while (link && stacks[link - 1].hash != hash)
        link = stacks[link - 1].next;
    return link ? &stacks[link - 1] : NULL;
}

static void link_known(struct mp_stack_cache *cache, uint32_t id)
{
    struct known_stack *stack = &known_stacks(cache)[id];
    uint16_t *chain = chain_of(cache, stack->hash);
    stack->next = *chain;
    *chain = (uint16_t)(id + 1);
}

static uint32_t add_known(struct mp_ring_writer *writer, uint64_t hash)
{
    struct mp_stack_cache *cache = &writer->stacks;
    if (cache->id_count == most_ids(cache)) {
        cache->id_count = cache->chain_mask = 0;
        forget_recent(cache);
    }
    if (!record_stack(writer, cache->id_count))
        return MP_NO_STACK;
    if (cache->id_count >= cache->chain_mask) {
        cache->chain_mask = cache->chain_mask ? 2 * cache->chain_mask + 1 : FIRST_CHAINS - 1;
        memset(chain_of(cache, 0), 0, (cache->chain_mask + 1) * sizeof(uint16_t));
        for (uint32_t id = 0; id < cache->id_count; id++)
            link_known(cache, id);
    }
    known_stacks(cache)[cache->id_count] = (struct known_stack){.hash = hash};
    link_known(cache, cache->id_count);
    return cache->id_count++;
}

/* Copies the last stack, and returns its offset. */
static uint32_t add_recent(struct mp_stack_cache *cache, struct mp_caller caller, uint32_t id)
{
    const struct mp_whole_stack *last = &cache->last;
    /* The innermost check is of the caller's return address. The outermost of a complete stack is
     * of the call that began the thread, which never changes. */
    uint32_t end = last->frames[last->frame_count - 1].first_check;
    uint32_t count = end - (last->complete && end > 0);
    uint32_t bytes = sizeof(struct mp_recent_stack) + (count + 1) * sizeof(struct mp_stack_check);
    if (FIRST_OFFSET + cache->recent_bytes + bytes > most_recent_bytes(cache))
        forget_recent(cache);
    uint32_t offset = FIRST_OFFSET + cache->recent_bytes;
    cache->recent_bytes += bytes;
    struct mp_recent_stack *stack = stack_at(cache, offset);
    *stack = (struct mp_recent_stack){.caller = caller, .id = id};
    const struct mp_record header = {MP_RECORD_ALLOC, sizeof(struct mp_record_range) / 8, id, 0};
    memcpy(&stack->first_word, &header, sizeof stack->first_word);
    for (uint32_t i = 0; i < count; i++)
        stack->checks[i] = last->checks[end - 1 - i];
    stack->checks[count] = (struct mp_stack_check){(const void *)stack, 0};
    return offset;
}

static void make_latest(struct mp_stack_cache *cache, uint32_t set, size_t from, uint32_t offset)
{
    uint32_t *ways = cache->earlier[set];
    for (; from > 0; from--)
        ways[from] = ways[from - 1];
    ways[0] = cache->latest[set];
    cache->latest[set] = offset;
}

uint32_t mp_stack_cache_search(struct mp_ring_writer *writer, struct mp_caller caller)
{
    struct mp_stack_cache *cache = &writer->stacks;
    uint32_t set = mp_stack_cache_set(caller);
    const uint32_t *ways = cache->earlier[set];
    for (size_t way = 0; way < MP_STACK_WAYS; way++)
        __builtin_prefetch(stack_at(cache, ways[way]));
    for (size_t way = 0; way < MP_STACK_WAYS; way++) {
        const struct mp_recent_stack *stack = stack_at(cache, ways[way]);
        if (mp_stack_cache_match(stack, caller)) {
            make_latest(cache, set, way, ways[way]);
            return stack->id;
        }
    }
    uint64_t hash = walk_stack(cache, caller);
    struct known_stack *known = find_known(cache, hash);
    /* Most stacks are seen only once, and would push the useful ones out. */
    if (!known)
        return add_known(writer, hash);
    uint32_t id = (uint32_t)(known - known_stacks(cache));
    /* So that the loader's stacks always come this way, past mp_loaded_code_watch_loader. */
    if (mp_loaded_code_is_changing())
        return id;
    if (!mp_stack_cache_match(stack_at(cache, known->offset), caller))
        known->offset = add_recent(cache, caller, id);
    make_latest(cache, set, MP_STACK_WAYS - 1, known->offset);
    return id;
}
