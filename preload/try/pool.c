/* pool.c: a rule's segments are cut into runs, each for one thread and one size class. */
#include "try/pool.h"

#include "sys.h"
#include "try/active_plan.h"
#include "try/next_functions.h"
#include "try/page_policy.h"

#include <errno.h>
#include <string.h>

enum {
    SEGMENT_BYTES = 1 << MP_SEGMENT_LOG,
    RUN_BYTES = 64 << 10,
    MOST_CACHED_BYTES = 256 << 10, /* so that what a consumer releases gets back to its producer */
    /* Classes go in steps of 16 B up to 1 KiB, and then in 8 steps for each doubling. */
    STEP_BYTES = 16,
    LINEAR_LOG = 10,
    LINEAR_CLASSES = (1 << LINEAR_LOG) / STEP_BYTES,
    STEPS_LOG = 3,
    STEPS = 1 << STEPS_LOG,
    CLASSES = LINEAR_CLASSES + 10 * STEPS,
};
_Static_assert(1 << (LINEAR_LOG + 10) == MP_TRY_LARGE_BYTES, "every size must have a class");

/* In a segment's first page. */
struct segment_header {
    uint32_t rule;
    uint8_t page_classes[SEGMENT_BYTES / MP_TRY_PAGE_BYTES];
};

struct free_block {
    struct free_block *next;
};

struct class_cache {
    struct free_block *released, *oldest_released;
    struct free_block *taken; /* from the shared list */
    char *fresh;              /* in the current run */
    uint32_t fresh_bytes, released_bytes;
};

/* A thread that ends leaves its cache to a later one. */
struct thread_cache {
    struct thread_cache *next;
    _Atomic bool is_in_use;
    struct class_cache classes[][CLASSES]; /* by rule */
};

_Atomic uint32_t mp_pool_segments[MP_SEGMENT_SLOTS];
static _Atomic uintptr_t next_run[MP_TRY_MAX_RULES]; /* a multiple of SEGMENT_BYTES if none fits */
/* Only whole lists are taken from these, which rules out the ABA problem. */
static struct free_block *_Atomic shared_lists[MP_TRY_MAX_RULES][CLASSES];
static struct thread_cache *_Atomic all_caches;
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;
static __thread struct thread_cache *own_cache;
static __thread bool is_exiting;

static unsigned class_of(size_t size)
{
    if (size <= 1 << LINEAR_LOG)
        return (unsigned)(size - 1) / STEP_BYTES;
    unsigned log = 63 - (unsigned)__builtin_clzll(size - 1);
    return LINEAR_CLASSES + (log - LINEAR_LOG) * STEPS +
           (unsigned)((size - 1) >> (log - STEPS_LOG)) - STEPS;
}

static uint32_t bytes_of(unsigned class)
{
    if (class < LINEAR_CLASSES)
        return (class + 1) * STEP_BYTES;
    class -= LINEAR_CLASSES;
    return (STEPS + 1 + class % STEPS) << (LINEAR_LOG - STEPS_LOG + class / STEPS);
}

static struct segment_header *segment_of(const void *block)
{
    return (struct segment_header *)((uintptr_t)block & -(uintptr_t)SEGMENT_BYTES);
}

static uint8_t *page_class(const void *block)
{
    return &segment_of(block)->page_classes[(uintptr_t)block % SEGMENT_BYTES / MP_TRY_PAGE_BYTES];
}

static void leave_cache(void *cache)
{
    is_exiting = true;
    own_cache = NULL;
    ((struct thread_cache *)cache)->is_in_use = false;
}

__attribute__((constructor)) static void create_exit_key(void)
{
    has_exit_key =
        mp_next()->pthread_key_create && mp_next()->pthread_key_create(&exit_key, leave_cache) == 0;
}

static MP_COLD struct thread_cache *acquire_cache(void)
{
    struct thread_cache *cache = all_caches;
    while (cache && (cache->is_in_use || atomic_exchange(&cache->is_in_use, true)))
        cache = cache->next;
    int saved_errno = errno;
    size_t bytes = sizeof *cache + mp_active_plan->rule_count * sizeof *cache->classes;
    if (!cache && (cache = mp_next()->calloc(1, bytes)) != NULL) {
        cache->is_in_use = true;
        cache->next = all_caches;
        while (!atomic_compare_exchange_weak(&all_caches, &cache->next, cache)) {
        }
    }
    own_cache = cache; /* first, as the next call may allocate */
    if (has_exit_key)
        mp_next()->pthread_setspecific(exit_key, cache);
    errno = saved_errno;
    return cache;
}

MP_INLINE struct class_cache *cache_for(uint32_t rule, unsigned class)
{
    struct thread_cache *cache = MP_LIKELY(own_cache) || is_exiting ? own_cache : acquire_cache();
    return cache ? &cache->classes[rule][class] : NULL;
}

/* Reserving one large region would count against `ulimit -v` and mlockall. */
static char *map_segment(uint32_t rule)
{
    char *start = mp_map_aligned(SEGMENT_BYTES, SEGMENT_BYTES, PROT_READ | PROT_WRITE, 0);
    if (!start)
        return NULL;
    uint32_t number = (uint32_t)((uintptr_t)start >> MP_SEGMENT_LOG), empty = 0;
    if (!atomic_compare_exchange_strong(&mp_pool_segments[number % MP_SEGMENT_SLOTS], &empty,
                                        number)) {
        MP_SYS(munmap, start, SEGMENT_BYTES);
        return NULL;
    }
    if (mp_active_plan->rules[rule].actions & MP_TRY_GATHER)
        mp_page_policy_apply(&mp_active_plan->rules[rule], start, SEGMENT_BYTES);
    segment_of(start)->rule = rule;
    return start;
}

static char *claim_run(uint32_t rule, size_t bytes)
{
    for (uintptr_t run = next_run[rule];;) {
        if (run % SEGMENT_BYTES && run % SEGMENT_BYTES + bytes <= SEGMENT_BYTES) {
            if (atomic_compare_exchange_weak(&next_run[rule], &run, run + bytes))
                return (char *)run;
            continue;
        }
        char *segment = map_segment(rule);
        if (!segment)
            return NULL;
        char *first = segment + MP_TRY_PAGE_BYTES;
        if (atomic_compare_exchange_strong(&next_run[rule], &run, (uintptr_t)first + bytes))
            return first;
        mp_pool_segments[((uintptr_t)segment >> MP_SEGMENT_LOG) % MP_SEGMENT_SLOTS] = 0;
        MP_SYS(munmap, segment, SEGMENT_BYTES);
    }
}

static MP_COLD bool refill(struct class_cache *cache, uint32_t rule, unsigned class)
{
    size_t bytes = bytes_of(class);
    bytes = mp_round_up(bytes < RUN_BYTES ? RUN_BYTES / bytes * bytes : bytes, MP_TRY_PAGE_BYTES);
    char *run = claim_run(rule, bytes);
    if (!run)
        return false;
    memset(page_class(run), (int)class, bytes / MP_TRY_PAGE_BYTES);
    cache->fresh = run;
    cache->fresh_bytes = (uint32_t)bytes;
    return true;
}

MP_INLINE void *reuse(struct class_cache *cache, struct free_block *_Atomic *shared, uint32_t bytes)
{
    struct free_block *block = cache->released;
    if (block) {
        cache->released = block->next;
        cache->released_bytes -= bytes;
        return block;
    }
    block = cache->taken;
    if (!block && atomic_load_explicit(shared, memory_order_relaxed))
        block = atomic_exchange(shared, NULL);
    if (block)
        cache->taken = block->next;
    return block;
}

void *mp_pool_allocate(const struct mp_try_rule *rule, size_t size, size_t alignment, bool zeroed)
{
    /* The class of a multiple of the alignment is such a multiple too. */
    unsigned class = class_of(mp_round_up(size ? size : 1, alignment));
    uint32_t index = (uint32_t)(rule - mp_active_plan->rules), bytes = bytes_of(class);
    struct class_cache *cache = cache_for(index, class);
    if (!cache)
        return NULL;
    void *block = reuse(cache, &shared_lists[index][class], bytes);
    if (block)
        return zeroed ? memset(block, 0, bytes) : block;
    if (cache->fresh_bytes < bytes && !refill(cache, index, class))
        return NULL;
    block = cache->fresh;
    cache->fresh += bytes;
    cache->fresh_bytes -= bytes;
    return block;
}

size_t mp_pool_usable_size(const void *block)
{
    return bytes_of(*page_class(block));
}

static void share(struct free_block *_Atomic *list, struct free_block *first,
                  struct free_block *last)
{
    last->next = *list;
    while (!atomic_compare_exchange_weak(list, &last->next, first)) {
    }
}

void mp_pool_release(void *block)
{
    struct free_block *released = block;
    uint32_t rule = segment_of(block)->rule;
    unsigned class = *page_class(block);
    struct class_cache *cache = cache_for(rule, class);
    if (!cache) {
        share(&shared_lists[rule][class], released, released);
        return;
    }
    if (cache->released_bytes >= MOST_CACHED_BYTES) {
        share(&shared_lists[rule][class], cache->released, cache->oldest_released);
        cache->released = NULL;
        cache->released_bytes = 0;
    }
    if (!cache->released)
        cache->oldest_released = released;
    released->next = cache->released;
    cache->released = released;
    cache->released_bytes += bytes_of(class);
}
