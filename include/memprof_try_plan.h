/* memprof_try_plan.h: the file in which `memprof try` tells libmemprof-try.so what to change. It is
 * internal: the library ignores a plan from another version. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define MP_ENV_TRY_PLAN "MEMPROF_TRY_PLAN" /* the file's path */

enum {
    MP_TRY_VERSION = 2,
    MP_TRY_MAX_RULES = 96,
    MP_TRY_MAX_GLOBALS = 64,
    MP_TRY_SLICES = 32,

    MP_TRY_MOST_POOLED_BYTES = 4096,
    MP_TRY_LEAST_STAGGERED_BYTES = 4096,
    MP_TRY_STAGGER_BYTES = 192, /* an odd number of lines, so that every set gets its turn */
    MP_TRY_LARGE_BYTES = 1 << 20,
    MP_TRY_HUGE_PAGE_BYTES = 2 << 20,
};

enum mp_try_action {
    MP_TRY_POOL = 1 << 0,
    MP_TRY_PAD = 1 << 1,
    MP_TRY_STAGGER = 1 << 2,
    /* These three act on pages, and so on large blocks. */
    MP_TRY_HUGE_PAGES = 1 << 3,
    MP_TRY_INTERLEAVE = 1 << 4,
    MP_TRY_LOCAL = 1 << 5,
    MP_TRY_GATHER = 1 << 6, /* lets them reach smaller ones too, by putting those side by side */
    /* No action: it says that the plan's allocator serves malloc. */
    MP_TRY_ALLOCATOR = 1 << 7,

    MP_TRY_ON_PAGES = MP_TRY_HUGE_PAGES | MP_TRY_INTERLEAVE | MP_TRY_LOCAL,
};

/* What to do with one site's blocks. Each rule has a pool of its own. */
struct mp_try_rule {
    uint32_t actions;
    /* For MP_TRY_LOCAL: the node of each equal part of a block, or -1 for that of its first touch.
     */
    int16_t nodes[MP_TRY_SLICES];
};

struct mp_try_address {
    uint64_t build_id; /* its first 8 bytes, as a big-endian number; 0 for a file without one */
    uint64_t link_address;
};

struct mp_try_global {
    struct mp_try_address start;
    uint64_t bytes;
    uint32_t rule; /* an index */
};

/* The stacks that lead to the sites form a tree, which starts at the allocator's callers. Its nodes
 * lie in a hash table with linear probing, and are known by their index plus one. */
struct mp_try_call {
    struct mp_try_address return_to; /* its link address is 0 in an empty slot */
    uint32_t callee;                 /* the node one frame further in; 0 for the allocator */
    uint32_t rule;                   /* an index plus one if the site is reached; otherwise 0 */
    /* Each process fills these in its own copy. */
    _Atomic uint64_t return_address, frame_rule;
    _Atomic uint64_t other_address; /* the last that only looked like it */
};

struct mp_try_plan {
    uint32_t version;
    _Atomic uint32_t applied; /* the library adds each action that it has carried out */
    uint32_t rule_count, global_count;
    uint32_t call_mask; /* the table's size, less one; it is never full */
    char allocator[64]; /* a file name; may be empty */
    struct mp_try_rule rules[MP_TRY_MAX_RULES];
    struct mp_try_global globals[MP_TRY_MAX_GLOBALS];
    struct mp_try_call calls[];
};

/* Files are loaded at whole pages, so these bits are the same in link and run-time addresses. */
enum { MP_TRY_FIXED_BITS = 0xfff };

static inline uint32_t mp_try_call_hash(uint32_t callee, uint64_t return_address)
{
    uint64_t key = (uint64_t)callee << 12 | (return_address & MP_TRY_FIXED_BITS);
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}
