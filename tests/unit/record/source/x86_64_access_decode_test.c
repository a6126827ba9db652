/* Decoding IBS and PEBS samples: built here, and recorded on real hardware. */
#include "../../../hardware_samples.h"
#include "../perf_builder.h"
#include "record/source/x86_64_ibs.h"

#include <inttypes.h>

enum {
    LOAD = 1 << 0 | 1 << 17,
    STORE = 1 << 1 | 1 << 17,
    L1_MISS = 1 << 7,
    L2_MISS = L1_MISS | 1 << 20,
    UNCACHEABLE = 1 << 14,
    JOINED = 1 << 16,
    REMOTE = 1 << 4,
    OWNED = 1 << 5,
    LATENCY = 300,
};
enum { CAPS_ZEN2 = 0x3ff, CAPS_ZEN4 = 0xbff, CAPS_ZEN5 = 0x81bff };

static const struct mp_cpu bulldozer = {0x15, 2}, zen2 = {0x17, 0x31}, milan = {0x19, 1},
                           vermeer = {0x19, 0x21}, zen4 = {0x19, 0x11}, zen5 = {0x1a, 2};

struct raw_op {
    uint32_t caps;
    uint64_t control, ip, data, data2, data3, address, physical_address;
} __attribute__((packed));

/* Takes the sample through a record, as from a ring. False if the source drops it. */
static bool decode(const struct mp_source *source, struct mp_cpu cpu, struct built_sample sample,
                   struct mp_access *access)
{
    struct perf_event_attr attr = built_memory_event(BUILT_IBS_TYPE, 0);
    attr.sample_type |= sample.raw ? PERF_SAMPLE_RAW : 0;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    build_sample(bytes, (struct built_origin){.attr = &attr}, sample);
    struct mp_perf_record record;
    cr_assert(mp_perf_parse(&attr, bytes->data, bytes->len, &record));
    struct mp_plan plan = {.source = source, .quirks = mp_ibs_quirks(cpu)};
    return source->decode(&plan, &record.sample, access);
}

static bool decode_op(struct mp_cpu cpu, struct raw_op op, struct mp_access *access)
{
    struct built_sample sample = {.raw = &op, .raw_bytes = sizeof op};
    return decode(mp_source_find("ibs"), cpu, sample, access);
}

static struct mp_access from_registers(struct mp_cpu cpu, uint64_t data2, uint64_t data3)
{
    struct raw_op op = {
        .caps = cpu.family == zen5.family ? CAPS_ZEN5
                : cpu.model == zen4.model ? CAPS_ZEN4
                                          : CAPS_ZEN2,
        .data2 = data2,
        .data3 = data3 | (uint64_t)LATENCY << 32,
        .address = 0x1000,
    };
    struct mp_access access;
    cr_assert(decode_op(cpu, op, &access));
    return access;
}

static struct mp_access from_word(const struct mp_source *source, uint64_t word, uint64_t weight)
{
    struct built_sample sample = {.address = 0x1000, .data_source = word, .weight = weight};
    struct mp_access access;
    cr_assert(decode(source, zen2, sample, &access), "%" PRIx64, word);
    return access;
}

#define BITS(name) PERF_MEM_S(LVL, name)
#define HIT(name) (BITS(name) | BITS(HIT))
#define NUMBER(number) ((uint64_t)(number) << 33)
#define FAR (UINT64_C(1) << 37)
#define HOPS(hops) ((uint64_t)((hops) + 1) << 43)

Test(ibs, each_row_of_the_kernels_mapping_decodes_alike_in_every_form)
{
    const struct {
        struct mp_cpu cpu;
        uint64_t data2, data3;
        uint64_t word_in_6_1, added_in_6_6;
        enum mp_level level;
        bool remote;
    } rows[] = {
        {zen4, 3, UNCACHEABLE | L2_MISS, HIT(UNC), NUMBER(8), MP_LEVEL_UNCACHED, false},
        {zen4, 3, 0, HIT(L1), NUMBER(1), MP_LEVEL_L1, false},
        {zen4, 3, L1_MISS, HIT(L2), NUMBER(2), MP_LEVEL_L2, false},
        {zen4, 1, L2_MISS, HIT(L3), NUMBER(3), MP_LEVEL_L3, false},
        {zen4, 2, L2_MISS, HIT(REM_CCE1), NUMBER(11) | FAR | HOPS(0), MP_LEVEL_PEER_CACHE, false},
        {zen2, 2, L2_MISS, HIT(L3) | BITS(REM_CCE1), NUMBER(11) | HOPS(0), MP_LEVEL_L3, false},
        {zen4, 5, L2_MISS, HIT(REM_CCE2), NUMBER(11) | FAR | HOPS(1), MP_LEVEL_REMOTE_CACHE, true},
        {zen2, 4, L2_MISS, HIT(REM_CCE2), NUMBER(11) | FAR | HOPS(1), MP_LEVEL_REMOTE_CACHE, true},
        {zen4, 3, L2_MISS, HIT(LOC_RAM), NUMBER(13), MP_LEVEL_DRAM, false},
        {zen2, 3 | REMOTE, L2_MISS, HIT(REM_RAM1), NUMBER(13) | FAR | HOPS(1), MP_LEVEL_REMOTE_DRAM,
         true},
        {zen4, 6, L2_MISS, NUMBER(14), 0, MP_LEVEL_PMEM, false},
        {zen4, 1 << 6 | REMOTE, L2_MISS, NUMBER(9) | FAR | HOPS(1), 0, MP_LEVEL_CXL, true},
        {zen4, 7, UNCACHEABLE | L2_MISS, BITS(IO), BITS(HIT) | NUMBER(10), MP_LEVEL_IO, false},
        {zen4, 0, L2_MISS | JOINED, HIT(LFB), NUMBER(12), MP_LEVEL_FILL_BUFFER, false},
        {zen4, 0, L2_MISS, BITS(NA), NUMBER(15), MP_LEVEL_UNKNOWN, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        uint64_t word = PERF_MEM_OP_LOAD | rows[i].word_in_6_1;
        uint64_t weight = rows[i].data3 & L1_MISS ? LATENCY : 0;
        const struct mp_access forms[] = {
            from_registers(rows[i].cpu, rows[i].data2, LOAD | rows[i].data3),
            from_word(mp_source_find("ibs"), word, weight),
            from_word(mp_source_find("ibs"), word | rows[i].added_in_6_6, weight),
        };
        uint32_t latency = rows[i].data3 & UNCACHEABLE ? 0 : weight;
        for (size_t form = 0; form < G_N_ELEMENTS(forms); form++) {
            const struct mp_access *access = &forms[form];
            cr_expect(access->level == rows[i].level && access->remote == rows[i].remote &&
                          access->latency_cycles == latency && access->has_latency == (latency > 0),
                      "row %zu, form %zu", i, form);
        }
    }
}

Test(ibs, a_store_takes_nothing_from_the_stale_source_and_latency)
{
    struct mp_access access = from_registers(zen4, 3 | REMOTE, STORE | L2_MISS);
    cr_expect(access.direction == MP_DIRECTION_STORE && access.level == MP_LEVEL_UNKNOWN);
    cr_expect(!access.remote && !access.has_latency);
}

Test(ibs, reports_a_modified_line_except_on_zen3)
{
    cr_expect_eq(from_registers(zen4, 1, LOAD | L2_MISS).snoop, MP_SNOOP_HITM);
    cr_expect_eq(from_registers(zen2, 2, LOAD | L2_MISS).snoop, MP_SNOOP_HITM);
    cr_expect_eq(from_registers(zen4, 1 | OWNED, LOAD | L2_MISS).snoop, MP_SNOOP_UNKNOWN);
    cr_expect_eq(from_registers(zen4, 1, LOAD).snoop, MP_SNOOP_UNKNOWN);
    cr_expect_eq(from_registers(milan, 2, LOAD | L2_MISS).snoop, MP_SNOOP_UNKNOWN);
    cr_expect_eq(from_registers(vermeer, 2, LOAD | L2_MISS).snoop, MP_SNOOP_UNKNOWN);
}

Test(ibs, distrusts_the_levels_that_milan_and_older_cpus_get_wrong)
{
    cr_expect_eq(from_registers(milan, 3, LOAD | L2_MISS | JOINED).level, MP_LEVEL_FILL_BUFFER);
    cr_expect_eq(from_registers(milan, 3, LOAD | L1_MISS | JOINED).level, MP_LEVEL_FILL_BUFFER);
    cr_expect_eq(from_registers(vermeer, 3, LOAD | L2_MISS | JOINED).level, MP_LEVEL_DRAM);
    cr_expect_eq(from_registers(bulldozer, 3, LOAD | L1_MISS).level, MP_LEVEL_L1_MISS);
}

Test(ibs, decodes_tlb_lock_and_width)
{
    cr_expect_eq(from_registers(zen4, 0, LOAD).tlb, MP_TLB_L1_HIT);
    cr_expect_eq(from_registers(zen4, 0, LOAD | 4).tlb, MP_TLB_L2_HIT);
    cr_expect_eq(from_registers(zen4, 0, LOAD | 4 | 8).tlb, MP_TLB_MISS);
    cr_expect_eq(from_registers(zen5, 0, LOAD | 4).tlb, MP_TLB_UNKNOWN);
    cr_expect_eq(from_registers(zen5, 0, LOAD | 4 | 1 << 18).tlb, MP_TLB_L2_HIT);
    struct mp_access access = from_registers(zen4, 0, LOAD | STORE | 1 << 15 | 4 << 22);
    cr_expect(access.locked && access.size_bytes == 8);
    cr_expect_eq(access.direction, MP_DIRECTION_LOAD | MP_DIRECTION_STORE);
}

Test(ibs, keeps_only_loads_and_stores_with_an_address)
{
    const uint64_t dropped[] = {1 << 17, 1, LOAD | 1 << 21};
    struct mp_access access;
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        cr_expect_not(decode_op(zen4, (struct raw_op){.data3 = dropped[i], .address = 8}, &access));
    struct built_sample other_op = {.address = 8, .data_source = 0x1e05080021};
    struct built_sample no_address = {.data_source = 0x229080142};
    cr_expect_not(decode(mp_source_find("ibs"), zen4, other_op, &access));
    cr_expect_not(decode(mp_source_find("ibs"), zen4, no_address, &access));
    cr_expect_not(decode(mp_source_find("pebs"), zen4, no_address, &access));
}

Test(pebs, tells_remote_memory_and_misses_in_old_and_new_encodings)
{
    const struct {
        uint64_t word;
        enum mp_level level;
        bool remote;
    } rows[] = {
        {BITS(HIT) | NUMBER(13) | FAR, MP_LEVEL_REMOTE_DRAM, true},
        {BITS(HIT) | NUMBER(11) | FAR, MP_LEVEL_REMOTE_CACHE, true},
        {BITS(HIT) | NUMBER(14) | FAR, MP_LEVEL_PMEM, true},
        {HIT(REM_RAM1) | NUMBER(3) | FAR, MP_LEVEL_REMOTE_DRAM, true},
        {HIT(REM_CCE1) | NUMBER(3) | FAR, MP_LEVEL_REMOTE_CACHE, true},
        {HIT(REM_CCE1), MP_LEVEL_REMOTE_CACHE, true},
        {BITS(MISS) | BITS(L3) | NUMBER(3), MP_LEVEL_L3_MISS, false},
        {HIT(L2) | NUMBER(2) | UINT64_C(1) << 46, MP_LEVEL_L2, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct mp_access access =
            from_word(mp_source_find("pebs"), PERF_MEM_OP_LOAD | rows[i].word, 90);
        cr_expect(access.level == rows[i].level && access.remote == rows[i].remote, "row %zu", i);
        cr_expect(access.has_latency && access.latency_cycles == 90);
    }
    cr_expect_not(from_word(mp_source_find("pebs"), PERF_MEM_OP_STORE | HIT(L1), 90).has_latency);
}

Test(pebs, the_event_tells_an_e_cores_store_from_a_load)
{
    const struct built_sample sample = {
        .address = 0x1000, .weight = 90, .data_source = PERF_MEM_OP_LOAD | HIT(L2) | NUMBER(2)};
    for (int is_store = 0; is_store <= 1; is_store++) {
        struct perf_event_attr attr = built_memory_event(10, is_store ? 0x6d0 : 0x5d0);
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        build_sample(bytes, (struct built_origin){.attr = &attr}, sample);
        struct mp_perf_record record;
        struct mp_access access;
        cr_assert(mp_perf_parse(&attr, bytes->data, bytes->len, &record));
        cr_assert(mp_source_find("pebs")->decode(&(struct mp_plan){0}, &record.sample, &access));
        cr_expect_eq(access.direction, is_store ? MP_DIRECTION_STORE : MP_DIRECTION_LOAD);
        cr_expect(access.has_latency == !is_store && access.level == MP_LEVEL_L2);
    }
}

/* Real hardware. */

static struct mp_access decode_real_record(const char *name, uint64_t layout,
                                           const struct mp_source *source)
{
    size_t size;
    g_autofree char *bytes = read_hardware_sample(name, &size);
    struct mp_perf_record record;
    struct mp_access access;
    cr_assert(
        mp_perf_parse(&(struct perf_event_attr){.sample_type = layout}, bytes, size, &record));
    cr_expect(record.sample.in_kernel && record.sample.exact_ip);
    cr_assert(source->decode(&(struct mp_plan){0}, &record.sample, &access));
    cr_expect(access.direction == MP_DIRECTION_LOAD && access.level == MP_LEVEL_DRAM);
    return access;
}

Test(ibs, a_record_from_a_genoa_is_a_load_from_dram)
{
    struct mp_access access =
        decode_real_record("ibs-zen4-sample-record.bin", 0x4c7, mp_source_find("ibs"));
    cr_expect(access.latency_cycles == 476 && access.size_bytes == 4 && !access.remote);
    cr_expect(access.address == 0xffff899f7c3b5784 && access.physical_address == 0x11f7c3b5784);
}

Test(pebs, a_real_record_is_a_load_from_dram)
{
    struct mp_access access =
        decode_real_record("pebs-ram-sample-record.bin", 0xc10f, mp_source_find("pebs"));
    cr_expect(access.latency_cycles == 173 && access.address == 0xffff914cd42a5100);
}

/* Reads "Name=12" from perf's decoding of the registers. */
static unsigned published(const char *decoding, const char *name)
{
    g_autofree char *key = g_strconcat(" ", name, "=", NULL);
    const char *found = strstr(decoding, key);
    cr_assert_not_null(found, "%s", name);
    return strtoul(found + strlen(key), NULL, 10);
}

static void expect_published_op(const struct mp_access *access, const char *text)
{
    bool is_load = published(text, "LdOp");
    cr_expect_eq(access->direction, is_load | published(text, "StOp") << 1);
    cr_expect_eq(access->size_bytes, published(text, "OpMemWidth"));
    cr_expect_eq(access->latency_cycles, published(text, "DcMissLat"));
    cr_expect_eq(access->locked, published(text, "DcLockedOp"));
    cr_expect_eq(access->tlb == MP_TLB_L1_HIT, !published(text, "DcL1TlbMiss"));
    cr_expect_eq(access->level == MP_LEVEL_L1, !published(text, "DcMiss"));
    if (is_load && published(text, "L2Miss")) {
        cr_expect_eq(access->level,
                     published(text, "DataSrc") == 3 ? MP_LEVEL_DRAM : MP_LEVEL_PEER_CACHE);
        cr_expect_eq(access->remote, published(text, "RmtNode"));
    }
}

Test(ibs, real_registers_decode_as_perf_published_them)
{
    enum { ZEN4 = 2, DATA2 = 7, DATA3, ADDRESS, PUBLISHED = 12, OP, WEIGHT, WORD_6_1, WORD_6_6 };
    g_auto(GStrv) lines = read_hardware_sample_lines("ibs-vectors.tsv");
    int compared = 0;
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) row = g_strsplit(*line, "\t", -1);
        struct raw_op op = {
            .caps = *row[ZEN4] == '1' ? CAPS_ZEN4 : CAPS_ZEN2,
            .data2 = strtoull(row[DATA2], NULL, 16),
            .data3 = strtoull(row[DATA3], NULL, 16),
            .address = *row[ADDRESS] == '-' ? 8 : strtoull(row[ADDRESS], NULL, 16),
        };
        struct mp_access access;
        bool kept = decode_op(zen2, op, &access);
        cr_assert_eq(kept, strcmp(row[OP], "none") != 0, "%s", row[0]);
        if (kept)
            cr_expect_eq(access.latency_cycles, strtoul(row[WEIGHT], NULL, 10), "%s", row[0]);
        if (*row[PUBLISHED] == '-')
            continue;
        expect_published_op(&access, row[PUBLISHED]);
        compared++;
        for (int column = WORD_6_1; column <= WORD_6_6; column++) {
            struct mp_access generic =
                from_word(mp_source_find("ibs"), strtoull(row[column], NULL, 16), 0);
            cr_expect(generic.level == access.level && generic.snoop == access.snoop, "%s", row[0]);
        }
    }
    cr_expect_geq(compared, 4);
}

static bool matches_phrase(const struct mp_access *access, const char *phrase)
{
    const struct {
        const char *phrase;
        bool holds;
    } meanings[] = {
        {"LOAD", access->direction == MP_DIRECTION_LOAD},
        {"STORE", access->direction == MP_DIRECTION_STORE},
        {"N/A in every field", !access->direction && !access->level && !access->tlb},
        {"LVL N/A", access->level == MP_LEVEL_UNKNOWN},
        {"L1 hit", access->level == MP_LEVEL_L1},
        {"L1 miss", access->level == MP_LEVEL_L1_MISS},
        {"LFB/MAB hit", access->level == MP_LEVEL_FILL_BUFFER},
        {"L2", access->level == MP_LEVEL_L2},
        {"L2 hit", access->level == MP_LEVEL_L2},
        {"L3 hit", access->level == MP_LEVEL_L3},
        {"L3 or Remote Cache (1 hop) hit", access->level == MP_LEVEL_L3},
        {"core, same node Any cache hit", access->level == MP_LEVEL_L3 && !access->remote},
        {"RAM", access->level == MP_LEVEL_DRAM},
        {"RAM hit", access->level == MP_LEVEL_DRAM},
        {"SNP N/A", access->snoop == MP_SNOOP_UNKNOWN},
        {"SNP None", access->snoop == MP_SNOOP_NONE},
        {"SNP Hit", access->snoop == MP_SNOOP_HIT},
        {"SNP HitM", access->snoop == MP_SNOOP_HITM},
        {"TLB N/A", access->tlb == MP_TLB_UNKNOWN},
        {"TLB L1 hit", access->tlb == MP_TLB_L1_HIT},
        {"TLB L2 hit", access->tlb == MP_TLB_L2_HIT},
        {"TLB L1 or L2 hit", access->tlb == MP_TLB_HIT},
        {"TLB L2 miss", access->tlb == MP_TLB_MISS},
        {"LCK No", !access->locked},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (strcmp(meanings[i].phrase, phrase) == 0)
            return meanings[i].holds;
    }
    return false;
}

Test(data_source, real_words_decode_as_perf_published_them)
{
    g_auto(GStrv) lines = read_hardware_sample_lines("data-src-vectors.tsv");
    cr_assert_gt(g_strv_length(lines), 19);
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) row = g_strsplit(*line, "\t", -1);
        g_auto(GStrv) phrases = g_strsplit(row[2], "|", -1);
        struct built_sample sample = {.address = 8, .data_source = strtoull(row[1], NULL, 16)};
        struct mp_access access;
        bool kept = decode(*row[0] == 'i' ? mp_source_find("ibs") : mp_source_find("pebs"), zen2,
                           sample, &access);
        cr_expect_eq(kept, !g_str_has_prefix(row[2], "N/A"));
        for (char **phrase = phrases; *phrase; phrase++)
            cr_expect(matches_phrase(&access, *phrase), "%s: %s", row[1], *phrase);
    }
}
