#include "capture/enum_names.h"

#include "capture/row_buffer.h"
#include "util/access.h"

static const char *const memory_kinds[MP_MEMORY_KIND_COUNT] = {
    [MP_MEMORY_UNKNOWN] = "?",         [MP_MEMORY_HEAP] = "heap",
    [MP_MEMORY_MMAP] = "mmap",         [MP_MEMORY_GLOBAL] = "global",
    [MP_MEMORY_NAMED] = "named",       [MP_MEMORY_ALLOCATOR] = "allocator",
    [MP_MEMORY_STACK] = "stack",       [MP_MEMORY_TLS] = "tls",
    [MP_MEMORY_FILE] = "file",         [MP_MEMORY_SHARED] = "shared",
    [MP_MEMORY_ANON] = "anon",         [MP_MEMORY_KERNEL] = "kernel",
    [MP_MEMORY_UNMAPPED] = "unmapped",
};

static const char *const sample_kinds[MP_SAMPLE_KIND_COUNT] = {
    [MP_SAMPLES_TIME] = "time",
    [MP_SAMPLES_ACCESSES] = "accesses",
    [MP_SAMPLES_FAULTS] = "faults",
};

static const char *const resolutions[MP_RESOLUTION_COUNT] = {
    [MP_RESOLUTION_EXACT] = "exact",         [MP_RESOLUTION_OBJECT] = "object",
    [MP_RESOLUTION_ESTIMATED] = "estimated", [MP_RESOLUTION_COMPUTE] = "compute",
    [MP_RESOLUTION_UNKNOWN] = "unknown",
};

static const char *const reasons[MP_REASON_COUNT] = {
    [MP_REASON_NO_CODE] = "no code",
    [MP_REASON_NO_FUNCTION_START] = "no function start",
    [MP_REASON_SEVERAL_PATHS] = "several paths",
    [MP_REASON_REGISTERS_LOST] = "registers lost",
    [MP_REASON_NO_THREAD_POINTER] = "no thread pointer",
    [MP_REASON_VECTOR_ADDRESS] = "vector address",
    [MP_REASON_ADDRESS_REUSED] = "address reused",
    [MP_REASON_RECORDS_LOST] = "records lost",
    [MP_REASON_IN_KERNEL] = "in the kernel",
};

static const char *const directions[] = {
    [MP_DIRECTION_LOAD] = "load",
    [MP_DIRECTION_STORE] = "store",
    [MP_DIRECTION_LOAD | MP_DIRECTION_STORE] = "load and store",
};

static const char *const levels[MP_LEVEL_COUNT] = {
    [MP_LEVEL_L1] = "L1",
    [MP_LEVEL_FILL_BUFFER] = "fill buffer",
    [MP_LEVEL_L2] = "L2",
    [MP_LEVEL_L3] = "L3",
    [MP_LEVEL_PEER_CACHE] = "peer cache",
    [MP_LEVEL_DRAM] = "DRAM",
    [MP_LEVEL_REMOTE_CACHE] = "remote cache",
    [MP_LEVEL_REMOTE_DRAM] = "remote DRAM",
    [MP_LEVEL_PMEM] = "PMEM",
    [MP_LEVEL_CXL] = "CXL",
    [MP_LEVEL_IO] = "I/O",
    [MP_LEVEL_UNCACHED] = "uncached",
    [MP_LEVEL_L1_MISS] = "L1 miss",
    [MP_LEVEL_L3_MISS] = "L3 miss",
};

static const char *const tlbs[MP_TLB_COUNT] = {
    [MP_TLB_L1_HIT] = "L1 hit",
    [MP_TLB_L2_HIT] = "L2 hit",
    [MP_TLB_HIT] = "hit",
    [MP_TLB_MISS] = "miss",
};

static const char *const snoops[MP_SNOOP_COUNT] = {
    [MP_SNOOP_NONE] = "none",
    [MP_SNOOP_MISS] = "miss",
    [MP_SNOOP_HIT] = "hit",
    [MP_SNOOP_HITM] = "HITM",
};

static const char *const patterns[MP_ACCESS_PATTERNS] = {
    [MP_ACCESS_FIXED] = "fixed",
    [MP_ACCESS_STRIDE] = "stride",
    [MP_ACCESS_CHAIN] = "chain",
    [MP_ACCESS_GATHER] = "gather",
};

static const char *const idioms[MP_IDIOMS] = {
    [MP_IDIOM_FILL] = "fill",
    [MP_IDIOM_COPY] = "copy",
    [MP_IDIOM_RELEASE] = "release",
    [MP_IDIOM_DEREFERENCE] = "dereference",
};

static const char *const losses[MP_LOSS_COUNT] = {
    [MP_LOSS_SAMPLES] = "samples",     [MP_LOSS_HOOK_RECORDS] = "hook_records",
    [MP_LOSS_THROTTLES] = "throttles", [MP_LOSS_THREADS] = "threads",
    [MP_LOSS_PROCESSES] = "processes", [MP_LOSS_STREAMS] = "streams",
};

static void add_field(struct mp_rows *rows, const char *field, const char *const *words,
                      size_t count)
{
    for (size_t code = 0; code < count; code++) {
        if (words[code])
            mp_rows_add(rows, MP_ROW_TERM, mp_rows_text(rows, field), code,
                        mp_rows_text(rows, words[code]));
    }
}

void mp_enum_names_add(struct mp_rows *rows)
{
    add_field(rows, "resolution", resolutions, G_N_ELEMENTS(resolutions));
    add_field(rows, "reason", reasons, G_N_ELEMENTS(reasons));
    add_field(rows, "direction", directions, G_N_ELEMENTS(directions));
    add_field(rows, "level", levels, G_N_ELEMENTS(levels));
    add_field(rows, "tlb", tlbs, G_N_ELEMENTS(tlbs));
    add_field(rows, "snoop", snoops, G_N_ELEMENTS(snoops));
    add_field(rows, "pattern", patterns, G_N_ELEMENTS(patterns));
    add_field(rows, "idiom", idioms, G_N_ELEMENTS(idioms));
}

static int parse(const char *name, const char *const *names, int count)
{
    for (int kind = 0; kind < count; kind++) {
        if (g_strcmp0(name, names[kind]) == 0)
            return kind;
    }
    return 0;
}

enum mp_memory_kind mp_memory_kind_parse(const char *name)
{
    return parse(name, memory_kinds, MP_MEMORY_KIND_COUNT);
}

enum mp_sample_kind mp_sample_kind_parse(const char *name)
{
    return parse(name, sample_kinds, MP_SAMPLE_KIND_COUNT);
}

const char *mp_memory_kind_name(enum mp_memory_kind kind)
{
    return memory_kinds[kind];
}

const char *mp_sample_kind_name(enum mp_sample_kind kind)
{
    return sample_kinds[kind];
}

const char *mp_loss_name(enum mp_loss kind)
{
    return losses[kind];
}
