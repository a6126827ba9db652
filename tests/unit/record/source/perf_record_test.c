#include "../perf_builder.h"
#include "record/source/perf_record.h"

#include <criterion/criterion.h>

static const struct perf_event_attr plan_attr = {
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
    .sample_id_all = 1,
};

static const struct built_sample written = {
    .ip = 0x401000,
    .address = 0x7f0000001008,
    .weight = 321,
    .data_source = 0x229080142,
    .raw = "abcd",
    .raw_bytes = 4,
};

static struct built_origin origin_of(const struct perf_event_attr *attr)
{
    return (struct built_origin){.attr = attr, .id = 42, .time_ns = 9000, .pid = 10, .tid = 11};
}

static struct mp_perf_record parse(const struct perf_event_attr *attr, const GByteArray *bytes)
{
    struct mp_perf_record record;
    cr_assert(mp_perf_parse(attr, bytes->data, bytes->len, &record), "layout %llx",
              attr->sample_type);
    return record;
}

/* The copy has exactly this size, so that ASan sees any read beyond it. */
static bool parses_when_cut(const struct perf_event_attr *attr, const GByteArray *bytes,
                            uint16_t size)
{
    g_autofree struct perf_event_header *cut = g_memdup2(bytes->data, size);
    struct mp_perf_record record;
    cut->size = size;
    return mp_perf_parse(attr, cut, size, &record);
}

static bool has_every_field(uint64_t layout, const struct mp_perf_record *record)
{
    const struct mp_perf_sample *sample = &record->sample;
    const uint64_t fields[][3] = {
        {PERF_SAMPLE_IP, sample->ip, written.ip},
        {PERF_SAMPLE_TID, record->pid + 1, 10 + 1},
        {PERF_SAMPLE_TID, record->tid + 1, 11 + 1},
        {PERF_SAMPLE_TIME, record->time_ns, 9000},
        {PERF_SAMPLE_ADDR, sample->address, written.address},
        {PERF_SAMPLE_CPU, record->cpu + 1, BUILT_CPU + 1},
        {PERF_SAMPLE_PERIOD, sample->period, BUILT_PERIOD},
        {PERF_SAMPLE_CALLCHAIN, sample->callchain_length, 3},
        {PERF_SAMPLE_RAW, sample->raw ? sample->raw[sample->raw_bytes - 1] : 0, 'd'},
        {PERF_SAMPLE_STACK_USER, sample->stack ? sample->stack[sample->stack_bytes - 1] : 0,
         BUILT_STACK_BYTES - 1},
        {PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, sample->weight, written.weight},
        {PERF_SAMPLE_DATA_SRC, sample->data_source, written.data_source},
        {PERF_SAMPLE_PHYS_ADDR, sample->physical_address, BUILT_PHYSICAL_ADDRESS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (fields[i][1] != (layout & fields[i][0] ? fields[i][2] : 0))
            return false;
    }
    return true;
}

Test(perf_record, finds_each_field_in_any_layout_and_needs_all_its_bytes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        struct perf_event_attr attr = {
            .sample_type = (g_rand_int(random) & 0x1ffffff) | PERF_SAMPLE_TIME,
            .read_format = g_rand_int(random) & 0x1f,
            .branch_sample_type = g_rand_int(random),
            .sample_regs_user = g_rand_int(random),
            .sample_regs_intr = g_rand_int(random),
        };
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        build_sample(bytes, origin_of(&attr), written);
        struct mp_perf_record record;
        if (!mp_perf_parse(&attr, bytes->data, bytes->len, &record) ||
            !has_every_field(attr.sample_type, &record) ||
            parses_when_cut(&attr, bytes, bytes->len - 1))
            cr_assert_fail("layout %llx", attr.sample_type);
    }
}

Test(perf_record, a_trimmed_copy_loses_only_the_unused_room_for_the_stack)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 1000; i++) {
        struct perf_event_attr attr = {
            .sample_type = (g_rand_int(random) & 0x1ffffff) | PERF_SAMPLE_TIME,
            .sample_regs_user = g_rand_int(random),
            .sample_regs_intr = g_rand_int(random),
        };
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        build_sample(bytes, origin_of(&attr), written);
        struct mp_perf_record record, copied;
        bool was_parsed = mp_perf_parse(&attr, bytes->data, bytes->len, &record);
        size_t size = bytes->len - (attr.sample_type & PERF_SAMPLE_STACK_USER ? 8 : 0);
        if (!was_parsed || mp_perf_spare_bytes(&record) != bytes->len - size)
            cr_assert_fail("layout %llx", attr.sample_type);
        g_autofree void *copy = g_malloc(size);
        mp_perf_copy_trimmed(copy, &record, bytes->data, bytes->len);
        if (!mp_perf_parse(&attr, copy, size, &copied) ||
            !has_every_field(attr.sample_type, &copied))
            cr_assert_fail("the copy of layout %llx", attr.sample_type);
    }
}

Test(perf_record, puts_registers_in_dwarf_order_whatever_else_the_mask_holds)
{
    if (!MP_ARCH_HAS_REGISTERS)
        cr_skip_test("registers are decoded only on x86-64");
    static const unsigned perf_numbers[] = {0,  3,  2,  1,  4,  5,  6,  7, 16,
                                            17, 18, 19, 20, 21, 22, 23, 8, 9};
    const uint64_t masks[] = {mp_arch.perf_register_mask, 0xff0fff};
    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++) {
        struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER,
                                       .sample_regs_user = masks[i]};
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        build_sample(bytes, origin_of(&attr), written);
        struct mp_perf_sample sample = parse(&attr, bytes).sample;
        cr_assert(sample.has_registers);
        for (size_t number = 0; number < MP_REGISTER_COUNT; number++)
            cr_expect_eq(sample.registers.value[number], BUILT_REGISTER + perf_numbers[number]);

        bytes->data[sizeof(struct perf_event_header)] = PERF_SAMPLE_REGS_ABI_32;
        cr_expect_not(parse(&attr, bytes).sample.has_registers);
    }
}

Test(perf_record, has_no_registers_unless_it_has_them_all)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = 0x1ff};
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    build_sample(bytes, origin_of(&attr), written);
    cr_expect_not(parse(&attr, bytes).sample.has_registers);
}

Test(perf_record, rejects_a_stack_longer_than_its_copy)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_STACK_USER};
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    build_sample(bytes, origin_of(&attr), written);
    bytes->data[bytes->len - 8] = 200;
    cr_expect_not(parses_when_cut(&attr, bytes, bytes->len));
}

Test(perf_record, reads_a_mapping_with_its_time_and_inode)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    build_map(bytes, origin_of(&plan_attr), 0x10000, 0x2000, "/lib/a.so");
    struct mp_perf_record record = parse(&plan_attr, bytes);
    cr_assert_eq(record.kind, MP_PERF_MAP);
    cr_expect(record.time_ns == 9000 && record.pid == 10 && record.cpu == BUILT_CPU);
    cr_expect(record.map.start == 0x10000 && record.map.end == 0x12000 && record.map.inode == 77);
    cr_expect(!record.map.executable && !record.map.shared);
    cr_expect_str_eq(record.map.path, "/lib/a.so");
    cr_expect_not(parses_when_cut(&plan_attr, bytes, bytes->len - 8), "the path has no end");
}

Test(perf_record, reads_names_forks_losses_and_switches)
{
    struct built_origin origin = origin_of(&plan_attr);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    build_comm(bytes, origin, "worker", true);
    struct mp_perf_record record = parse(&plan_attr, bytes);
    cr_expect(record.kind == MP_PERF_COMM && record.comm.exec);
    cr_expect_str_eq(record.comm.name, "worker");

    build_task(g_byte_array_set_size(bytes, 0), origin, PERF_RECORD_FORK, 7);
    record = parse(&plan_attr, bytes);
    cr_expect(record.kind == MP_PERF_FORK && record.tid == 11 && record.task.parent_pid == 7);

    const uint64_t id_and_count[] = {42, 331};
    struct perf_event_header header = {.type = PERF_RECORD_LOST};
    build_words(g_byte_array_set_size(bytes, 0), origin, header, id_and_count, 2);
    cr_expect_eq(parse(&plan_attr, bytes).lost, 331);
    header.type = PERF_RECORD_LOST_SAMPLES;
    build_words(g_byte_array_set_size(bytes, 0), origin, header, id_and_count + 1, 1);
    cr_expect_eq(parse(&plan_attr, bytes).lost, 331);

    header = (struct perf_event_header){PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, 0};
    build_words(g_byte_array_set_size(bytes, 0), origin, header, id_and_count, 0);
    record = parse(&plan_attr, bytes);
    cr_expect(record.kind == MP_PERF_SWITCH && record.tid == 11 && record.time_ns == 9000);
    cr_expect(record.context_switch.out && !record.context_switch.preempted);
}

Test(perf_record, finds_the_identifier_at_either_end)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint64_t sample_id = 0, comm_id = 0;
    build_sample(bytes, origin_of(&plan_attr), written);
    cr_expect(mp_perf_identifier(bytes->data, bytes->len, &sample_id) && sample_id == 42);
    build_comm(g_byte_array_set_size(bytes, 0), origin_of(&plan_attr), "a", false);
    cr_expect(mp_perf_identifier(bytes->data, bytes->len, &comm_id) && comm_id == 42);
    cr_expect_not(mp_perf_identifier(bytes->data, 15, &comm_id));
}
