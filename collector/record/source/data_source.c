#include "record/source/data_source.h"

#include <glib.h>

/* Values of mem_lvl_num and mem_hops, some of which older kernel headers lack. */
enum {
    NUMBER_L1 = 1,
    NUMBER_L2 = 2,
    NUMBER_L3 = 3,
    NUMBER_L4 = 4,
    NUMBER_L2_MISS_BUFFER = 5,
    NUMBER_L0 = 7,
    NUMBER_UNCACHED = 8,
    NUMBER_CXL = 9,
    NUMBER_IO = 10,
    NUMBER_ANY_CACHE = 11,
    NUMBER_FILL_BUFFER = 12,
    NUMBER_RAM = 13,
    NUMBER_PMEM = 14,
    HOPS_SAME_NODE = 1,
    HOPS_SHIFT = 43,
};

/* IBS calls a neighbouring core complex remote, although it is on the same node. */
static bool is_on_other_node(union perf_mem_data_src source)
{
    return source.mem_remote && (source.val >> HOPS_SHIFT & 7) != HOPS_SAME_NODE;
}

static enum mp_level level_from_number(union perf_mem_data_src source)
{
    /* The level on this node, and on another. mem_lvl_num has four bits. */
    static const enum mp_level levels[16][2] = {
        [NUMBER_L0] = {MP_LEVEL_L1, MP_LEVEL_L1},
        [NUMBER_L1] = {MP_LEVEL_L1, MP_LEVEL_L1},
        [NUMBER_FILL_BUFFER] = {MP_LEVEL_FILL_BUFFER, MP_LEVEL_FILL_BUFFER},
        [NUMBER_L2_MISS_BUFFER] = {MP_LEVEL_FILL_BUFFER, MP_LEVEL_FILL_BUFFER},
        [NUMBER_L2] = {MP_LEVEL_L2, MP_LEVEL_REMOTE_CACHE},
        [NUMBER_L3] = {MP_LEVEL_L3, MP_LEVEL_REMOTE_CACHE},
        [NUMBER_L4] = {MP_LEVEL_PEER_CACHE, MP_LEVEL_REMOTE_CACHE},
        [NUMBER_ANY_CACHE] = {MP_LEVEL_PEER_CACHE, MP_LEVEL_REMOTE_CACHE},
        [NUMBER_RAM] = {MP_LEVEL_DRAM, MP_LEVEL_REMOTE_DRAM},
        [NUMBER_PMEM] = {MP_LEVEL_PMEM, MP_LEVEL_PMEM},
        [NUMBER_CXL] = {MP_LEVEL_CXL, MP_LEVEL_CXL},
        [NUMBER_IO] = {MP_LEVEL_IO, MP_LEVEL_IO},
        [NUMBER_UNCACHED] = {MP_LEVEL_UNCACHED, MP_LEVEL_UNCACHED},
    };
    return levels[source.mem_lvl_num][is_on_other_node(source)];
}

/* Older kernels give only these bits. */
static enum mp_level level_from_bits(unsigned bits)
{
    static const struct {
        unsigned bits;
        enum mp_level level;
    } levels[] = {
        {PERF_MEM_LVL_UNC, MP_LEVEL_UNCACHED},
        {PERF_MEM_LVL_IO, MP_LEVEL_IO},
        {PERF_MEM_LVL_REM_CCE1, MP_LEVEL_REMOTE_CACHE},
        {PERF_MEM_LVL_REM_CCE2, MP_LEVEL_REMOTE_CACHE},
        {PERF_MEM_LVL_LOC_RAM, MP_LEVEL_DRAM},
        {PERF_MEM_LVL_L3, MP_LEVEL_L3},
        {PERF_MEM_LVL_L2, MP_LEVEL_L2},
        {PERF_MEM_LVL_LFB, MP_LEVEL_FILL_BUFFER},
        {PERF_MEM_LVL_L1, MP_LEVEL_L1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        if ((bits & levels[i].bits) == levels[i].bits)
            return levels[i].level;
    }
    return MP_LEVEL_UNKNOWN;
}

static enum mp_level level_missed(union perf_mem_data_src source)
{
    if ((source.mem_lvl & PERF_MEM_LVL_L3) || source.mem_lvl_num == NUMBER_L3)
        return MP_LEVEL_L3_MISS;
    if ((source.mem_lvl & PERF_MEM_LVL_L1) || source.mem_lvl_num == NUMBER_L1)
        return MP_LEVEL_L1_MISS;
    return MP_LEVEL_UNKNOWN;
}

static enum mp_level decode_level(union perf_mem_data_src source)
{
    /* First, because before Skylake one kind of remote DRAM carries the number of L3. */
    if (source.mem_lvl & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
        return MP_LEVEL_REMOTE_DRAM;
    if ((source.mem_lvl & PERF_MEM_LVL_MISS) && !(source.mem_lvl & PERF_MEM_LVL_HIT))
        return level_missed(source);
    /* Zen 1 to 3 report every hit in L3 as "L3, or another cache on this node". */
    if ((source.mem_lvl & PERF_MEM_LVL_L3) && (source.mem_lvl & PERF_MEM_LVL_REM_CCE1))
        return MP_LEVEL_L3;
    enum mp_level level = level_from_number(source);
    return level != MP_LEVEL_UNKNOWN ? level : level_from_bits(source.mem_lvl);
}

static enum mp_tlb decode_tlb(unsigned bits)
{
    if (bits & PERF_MEM_TLB_MISS)
        return MP_TLB_MISS;
    if (!(bits & PERF_MEM_TLB_HIT))
        return MP_TLB_UNKNOWN;
    switch (bits & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2)) {
    case PERF_MEM_TLB_L1:
        return MP_TLB_L1_HIT;
    case PERF_MEM_TLB_L2:
        return MP_TLB_L2_HIT;
    default:
        return MP_TLB_HIT;
    }
}

static enum mp_snoop decode_snoop(union perf_mem_data_src source)
{
    if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
        return MP_SNOOP_HITM;
    if ((source.mem_snoop & PERF_MEM_SNOOP_HIT) || (source.mem_snoopx & PERF_MEM_SNOOPX_FWD))
        return MP_SNOOP_HIT;
    if (source.mem_snoop & PERF_MEM_SNOOP_MISS)
        return MP_SNOOP_MISS;
    return source.mem_snoop & PERF_MEM_SNOOP_NONE ? MP_SNOOP_NONE : MP_SNOOP_UNKNOWN;
}

void mp_data_source_decode(const struct mp_perf_sample *sample, struct mp_access *access)
{
    union perf_mem_data_src source = {.val = sample->data_source};
    /* Many kernels report a store as a load, as they do for Intel's E-cores. */
    if (source.mem_op == PERF_MEM_OP_LOAD && mp_arch_is_store_event(sample->event_config))
        source.mem_op = PERF_MEM_OP_STORE;
    bool is_load = source.mem_op & PERF_MEM_OP_LOAD, is_store = source.mem_op & PERF_MEM_OP_STORE;
    enum mp_level level = decode_level(source);
    *access = (struct mp_access){
        .address = sample->address,
        .physical_address = sample->physical_address,
        .resolution = sample->address ? MP_RESOLUTION_EXACT : MP_RESOLUTION_UNKNOWN,
        .base_register = MP_NO_REGISTER,
        .direction = (is_load ? MP_DIRECTION_LOAD : 0) | (is_store ? MP_DIRECTION_STORE : 0),
        .level = level,
        .tlb = decode_tlb(source.mem_dtlb),
        .snoop = decode_snoop(source),
        .locked = source.mem_lock & PERF_MEM_LOCK_LOCKED,
        .remote = level == MP_LEVEL_REMOTE_CACHE || level == MP_LEVEL_REMOTE_DRAM ||
                  is_on_other_node(source),
        /* No CPU gives a store's latency reliably, and a weight of 0 means "not measured". */
        .has_latency = is_load && sample->weight != 0,
    };
    if (access->has_latency)
        access->latency_cycles = (uint32_t)MIN(sample->weight, UINT32_MAX);
}
