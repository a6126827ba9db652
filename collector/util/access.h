/* access.h: the description of a sampled access, which every stage uses. The values of these enums
 * are stored in captures: append, never renumber. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mp_resolution {
    MP_RESOLUTION_EXACT,     /* the address is that of the access */
    MP_RESOLUTION_OBJECT,    /* the address lies in the right block; the offset is not known */
    MP_RESOLUTION_ESTIMATED, /* the address is from another execution of the instruction */
    MP_RESOLUTION_COMPUTE,   /* the instruction does not access memory */
    MP_RESOLUTION_UNKNOWN,
    MP_RESOLUTION_COUNT
};

/* Why a sample is MP_RESOLUTION_UNKNOWN. */
enum mp_reason {
    MP_REASON_NONE,
    MP_REASON_NO_CODE,           /* the instruction bytes could not be read */
    MP_REASON_NO_FUNCTION_START, /* no instruction boundary to decode from */
    MP_REASON_SEVERAL_PATHS,     /* more than one instruction may have run last */
    MP_REASON_REGISTERS_LOST,    /* the access overwrote its own address */
    MP_REASON_NO_THREAD_POINTER,
    MP_REASON_VECTOR_ADDRESS, /* gather or scatter */
    MP_REASON_ADDRESS_REUSED, /* within the clock's error of the block's allocation */
    MP_REASON_RECORDS_LOST,   /* the block's release may have been dropped */
    MP_REASON_IN_KERNEL,      /* system time, whose instructions are not decoded */
    MP_REASON_COUNT
};

enum mp_direction { MP_DIRECTION_LOAD = 1, MP_DIRECTION_STORE = 2 }; /* a bit set */
enum { MP_NEXT_ROUND = 0 }; /* as a nearby access's direction: this one, in the next iteration */

/* Zero is "not known" in these three, and is stored as NULL. */
enum mp_level {
    MP_LEVEL_UNKNOWN,
    MP_LEVEL_L1,
    MP_LEVEL_FILL_BUFFER,
    MP_LEVEL_L2,
    MP_LEVEL_L3,
    MP_LEVEL_PEER_CACHE, /* another cache on the same node */
    MP_LEVEL_DRAM,
    MP_LEVEL_REMOTE_CACHE,
    MP_LEVEL_REMOTE_DRAM,
    MP_LEVEL_PMEM,
    MP_LEVEL_CXL,
    MP_LEVEL_IO,
    MP_LEVEL_UNCACHED,
    MP_LEVEL_L1_MISS, /* some store events tell no more than this */
    MP_LEVEL_L3_MISS,
    MP_LEVEL_COUNT
};
enum mp_tlb { MP_TLB_UNKNOWN, MP_TLB_L1_HIT, MP_TLB_L2_HIT, MP_TLB_HIT, MP_TLB_MISS, MP_TLB_COUNT };
enum mp_snoop {
    MP_SNOOP_UNKNOWN,
    MP_SNOOP_NONE,
    MP_SNOOP_MISS,
    MP_SNOOP_HIT,
    MP_SNOOP_HITM,
    MP_SNOOP_COUNT
};

/* How an instruction's address moves from one execution to the next. */
enum mp_access_pattern {
    MP_ACCESS_UNKNOWN,
    MP_ACCESS_FIXED,
    MP_ACCESS_STRIDE,
    MP_ACCESS_CHAIN,  /* it depends on what the instruction loaded before */
    MP_ACCESS_GATHER, /* irregular, but independent of that */
    MP_ACCESS_PATTERNS
};

/* What the code around an access does, where that can be told without any names. */
enum mp_idiom {
    MP_IDIOM_NONE,
    MP_IDIOM_FILL,        /* a loop or instruction that only stores one value */
    MP_IDIOM_COPY,        /* one that only moves data */
    MP_IDIOM_RELEASE,     /* an atomic decrement whose result is tested */
    MP_IDIOM_DEREFERENCE, /* an access at a fixed offset from a pointer that was just loaded */
    MP_IDIOMS
};

struct mp_access_shape {
    enum mp_idiom idiom;
    enum mp_access_pattern pattern;
    int64_t stride;         /* with MP_ACCESS_STRIDE */
    unsigned element_bytes; /* 0 where not known */
};

enum { MP_NO_REGISTER = -1 };

struct mp_access {
    uint64_t address; /* meaningful for exact, object and estimated */
    uint64_t physical_address;
    int64_t displacement;
    uint32_t latency_cycles;
    uint16_t size_bytes;  /* 0 where not known */
    int8_t base_register; /* DWARF number, or MP_NO_REGISTER */
    uint8_t resolution;   /* enum mp_resolution */
    uint8_t reason;       /* enum mp_reason */
    uint8_t direction;    /* enum mp_direction; 0 where not known */
    uint8_t level, tlb, snoop;
    /* Not stored. In a spin loop: where the sampled registers take the code next, as an offset from
     * the sample's location. */
    int16_t lookahead;
    bool has_lookahead;
    bool has_latency;
    bool locked;
    bool remote; /* served by another NUMA node; meaningful where level is known */
};

static inline bool mp_access_has_address(const struct mp_access *access)
{
    return access->resolution <= MP_RESOLUTION_ESTIMATED;
}
