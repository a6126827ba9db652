#include "record/source/x86_64_ibs.h"

#include "record/source/cursor.h"
#include "record/source/data_source.h"

enum { FAMILY_ZEN = 0x17, FAMILY_ZEN3_ZEN4 = 0x19 };

enum { CAPS_ZEN4 = 1 << 11, CAPS_NEW_PAGE_SIZES = 1 << 19 };

enum { OP_CTL, OP_RIP, OP_DATA, OP_DATA2, OP_DATA3, DC_LINADDR, DC_PHYSADDR, REGISTER_COUNT };

enum { DATA2_REMOTE_NODE = 1 << 4, DATA2_LINE_OWNED = 1 << 5 };

enum {
    DATA3_LOAD = 1 << 0,
    DATA3_STORE = 1 << 1,
    DATA3_L1_TLB_MISS = 1 << 2,
    DATA3_L2_TLB_MISS = 1 << 3,
    DATA3_L1_MISS = 1 << 7,
    DATA3_UNCACHEABLE = 1 << 14,
    DATA3_LOCKED = 1 << 15,
    DATA3_JOINED_MISS = 1 << 16, /* the line was already on its way */
    DATA3_LINEAR_VALID = 1 << 17,
    DATA3_PHYSICAL_VALID = 1 << 18,
    DATA3_L2_MISS = 1 << 20,
    DATA3_SOFTWARE_PREFETCH = 1 << 21,
    DATA3_WIDTH_SHIFT = 22,
    DATA3_LATENCY_SHIFT = 32,
};

/* Where a line came from, in Zen 4's numbering. */
enum ibs_origin {
    ORIGIN_NONE = 0,
    ORIGIN_OWN_COMPLEX = 1,
    ORIGIN_NEAR_CACHE = 2,
    ORIGIN_DRAM = 3,
    ORIGIN_FAR_CACHE = 5,
    ORIGIN_PMEM = 6,
    ORIGIN_IO = 7,
    ORIGIN_CXL = 8,
};

struct ibs_op {
    uint64_t data2, data3;
    uint32_t quirks;
};

uint32_t mp_ibs_quirks(struct mp_cpu cpu)
{
    if (cpu.family == 0)
        return 0; /* a recording that does not name its CPU */
    if (cpu.family < FAMILY_ZEN)
        return MP_IBS_NO_L2_MISS;
    if (cpu.family != FAMILY_ZEN3_ZEN4)
        return 0;
    if (cpu.model <= 0x0f)
        return MP_IBS_ERRATUM_1293 | MP_IBS_NO_HIT_STATE;
    return cpu.model >= 0x20 && cpu.model <= 0x5f ? MP_IBS_NO_HIT_STATE : MP_IBS_ZEN4_SOURCES;
}

static bool meets_erratum_1293(const struct ibs_op *op)
{
    return (op->quirks & MP_IBS_ERRATUM_1293) && (op->data3 & DATA3_JOINED_MISS);
}

static enum ibs_origin find_origin(const struct ibs_op *op)
{
    /* Older CPUs have one number for the core's own L3 and for the other caches of its node. The
     * others serve only lines that another core complex holds, so the number counts as L3. */
    static const enum ibs_origin before_zen4[8] = {
        [2] = ORIGIN_OWN_COMPLEX, [3] = ORIGIN_DRAM, [4] = ORIGIN_FAR_CACHE, [7] = ORIGIN_IO};
    if (meets_erratum_1293(op))
        return ORIGIN_NONE;
    if (op->quirks & MP_IBS_ZEN4_SOURCES)
        return (enum ibs_origin)((op->data2 & 7) | (op->data2 >> 3 & 0x18));
    return before_zen4[op->data2 & 7];
}

/* For a load that missed L2; for any other op DATA2 holds stale values. */
static void decode_origin(const struct ibs_op *op, struct mp_access *access)
{
    bool other_node = op->data2 & DATA2_REMOTE_NODE, from_cache = false;
    enum ibs_origin origin = find_origin(op);
    switch (origin) {
    case ORIGIN_OWN_COMPLEX:
    case ORIGIN_NEAR_CACHE:
        access->level = origin == ORIGIN_OWN_COMPLEX ? MP_LEVEL_L3 : MP_LEVEL_PEER_CACHE;
        from_cache = true;
        break;
    case ORIGIN_FAR_CACHE:
        access->level = MP_LEVEL_REMOTE_CACHE;
        access->remote = true;
        from_cache = op->quirks & MP_IBS_ZEN4_SOURCES; /* older ones give no state for it */
        break;
    case ORIGIN_DRAM:
        access->level = other_node ? MP_LEVEL_REMOTE_DRAM : MP_LEVEL_DRAM;
        access->remote = other_node;
        break;
    case ORIGIN_PMEM:
    case ORIGIN_CXL:
        access->level = origin == ORIGIN_PMEM ? MP_LEVEL_PMEM : MP_LEVEL_CXL;
        access->remote = other_node;
        break;
    case ORIGIN_IO:
        access->level = MP_LEVEL_IO;
        break;
    default:
        break;
    }
    if (from_cache && !(op->data2 & DATA2_LINE_OWNED) && !(op->quirks & MP_IBS_NO_HIT_STATE))
        access->snoop = MP_SNOOP_HITM;
}

static void decode_level(const struct ibs_op *op, struct mp_access *access)
{
    bool is_load = op->data3 & DATA3_LOAD;
    if (op->data3 & DATA3_UNCACHEABLE) {
        access->level = is_load && find_origin(op) == ORIGIN_IO ? MP_LEVEL_IO : MP_LEVEL_UNCACHED;
    } else if (!(op->data3 & DATA3_L1_MISS)) {
        access->level = MP_LEVEL_L1;
    } else if (!(op->data3 & DATA3_L2_MISS) && !meets_erratum_1293(op)) {
        access->level = MP_LEVEL_L2;
    } else {
        if (is_load)
            decode_origin(op, access);
        if (access->level == MP_LEVEL_UNKNOWN && (op->data3 & DATA3_JOINED_MISS))
            access->level = MP_LEVEL_FILL_BUFFER;
    }
}

static enum mp_tlb decode_tlb(const struct ibs_op *op)
{
    if ((op->quirks & MP_IBS_TLB_NEEDS_PHYSICAL) && !(op->data3 & DATA3_PHYSICAL_VALID))
        return MP_TLB_UNKNOWN;
    if (!(op->data3 & DATA3_L1_TLB_MISS))
        return MP_TLB_L1_HIT;
    return op->data3 & DATA3_L2_TLB_MISS ? MP_TLB_MISS : MP_TLB_L2_HIT;
}

static bool decode_registers(uint32_t quirks, const struct mp_perf_sample *sample,
                             struct mp_access *access)
{
    struct mp_cursor cursor = mp_cursor_over(sample->raw, sample->raw_bytes);
    uint32_t caps = mp_cursor_u32(&cursor);
    uint64_t registers[REGISTER_COUNT] = {0};
    mp_cursor_copy(&cursor, registers, sizeof registers);
    struct ibs_op op = {
        .data2 = registers[OP_DATA2],
        .data3 = registers[OP_DATA3],
        .quirks = quirks | (caps & CAPS_ZEN4 ? MP_IBS_ZEN4_SOURCES : 0) |
                  (caps & CAPS_NEW_PAGE_SIZES ? MP_IBS_TLB_NEEDS_PHYSICAL : 0),
    };
    /* Nothing waits for a prefetch, and its address need not even be mapped. */
    if (!(op.data3 & DATA3_LINEAR_VALID) || (op.data3 & DATA3_SOFTWARE_PREFETCH))
        return false;

    unsigned width = op.data3 >> DATA3_WIDTH_SHIFT & 0xf;
    *access = (struct mp_access){
        .address = registers[DC_LINADDR],
        .physical_address = op.data3 & DATA3_PHYSICAL_VALID ? registers[DC_PHYSADDR] : 0,
        .resolution = MP_RESOLUTION_EXACT,
        .base_register = MP_NO_REGISTER,
        .direction = (op.data3 & DATA3_LOAD ? MP_DIRECTION_LOAD : 0) |
                     (op.data3 & DATA3_STORE ? MP_DIRECTION_STORE : 0),
        .size_bytes = width ? 1U << (width - 1) : 0,
        .tlb = decode_tlb(&op),
        .locked = op.data3 & DATA3_LOCKED,
    };
    decode_level(&op, access);
    if ((op.data3 & DATA3_LOAD) && (op.data3 & DATA3_L1_MISS))
        access->latency_cycles = (uint16_t)(op.data3 >> DATA3_LATENCY_SHIFT);
    access->has_latency = access->latency_cycles != 0;
    return true;
}

/* Until Linux 6.5 Zen 4's near cache has only the bit for "remote cache, one hop". Older CPUs set
 * that bit together with the one for L3. */
static bool is_near_cache(uint64_t data_source)
{
    union perf_mem_data_src source = {.val = data_source};
    return (source.mem_lvl & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_L3)) == PERF_MEM_LVL_REM_CCE1;
}

bool mp_ibs_decode(const struct mp_plan *plan, const struct mp_perf_sample *sample,
                   struct mp_access *access)
{
    if (sample->raw_bytes >= sizeof(uint32_t) + REGISTER_COUNT * sizeof(uint64_t)) {
        if (!decode_registers(plan->quirks, sample, access))
            return false;
    } else {
        mp_data_source_decode(sample, access);
        if (is_near_cache(sample->data_source)) {
            access->level = MP_LEVEL_PEER_CACHE;
            access->remote = false;
        }
    }
    if (access->level == MP_LEVEL_L2 && (plan->quirks & MP_IBS_NO_L2_MISS))
        access->level = MP_LEVEL_L1_MISS;
    if (access->level == MP_LEVEL_UNCACHED || access->level == MP_LEVEL_IO) {
        access->has_latency = false; /* the counter means nothing for these */
        access->latency_cycles = 0;
    }
    return access->direction != 0 && access->address != 0;
}
