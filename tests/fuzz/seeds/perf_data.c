/* Writes small perf.data files, with every kind of record and field, into the folder given. */
#include "../../unit/record/perf_builder.h"

static void add_records(GByteArray *records, struct built_origin origin)
{
    const uint32_t ibs_registers[15] = {[0] = 0xbff, [7] = 3, [9] = 0x120081, [11] = 0x1000};
    const uint64_t words[] = {1, 2, 3};
    const uint32_t types[] = {PERF_RECORD_LOST, PERF_RECORD_THROTTLE, PERF_RECORD_SWITCH};
    struct built_sample sample = {.ip = 0x1010,
                                  .address = 0x1800,
                                  .data_source = 0x1a29081042,
                                  .raw = ibs_registers,
                                  .raw_bytes = sizeof ibs_registers};
    build_task(records, origin, PERF_RECORD_FORK, 1);
    build_comm(records, origin, "app", true);
    build_map(records, origin, 0x1000, 0x1000, BUILT_PROGRAM);
    build_sample(records, origin, sample);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        build_words(records, origin, (struct perf_event_header){.type = types[i]}, words, 3);
}

static bool write_seed(const char *folder, enum built_format format, struct perf_event_attr first)
{
    struct perf_event_attr events[] = {
        first, built_memory_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS)};
    events[1].sample_type |= first.sample_type & PERF_SAMPLE_IDENTIFIER;
    g_autoptr(GByteArray) records = g_byte_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        add_records(records, (struct built_origin){&events[i], i + 1, 100 - i, 10, 10});
    g_autoptr(GByteArray) inner = g_byte_array_new();
    add_records(inner, (struct built_origin){events, 1, 101, 10, 10});
    build_compressed(records, inner, 200, format == BUILT_PIPE);
    build_trace(records, 16);
    g_autoptr(GByteArray) file = build_perf_data(format, events, G_N_ELEMENTS(events), records);
    g_autofree char *path =
        g_strdup_printf("%s/%d-%x-%llx", folder, format, first.type, first.sample_type);
    return g_file_set_contents(path, (const char *)file->data, file->len, NULL);
}

int main(int argc, char **argv)
{
    struct perf_event_attr plain = built_memory_event(BUILT_IBS_TYPE, 0), full = plain;
    full.sample_type = (PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1;
    full.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    full.sample_regs_user = full.sample_regs_intr = 0xff0fff;
    bool written = argc == 2;
    for (enum built_format format = BUILT_FILE; format <= BUILT_PIPE && written; format++)
        written = write_seed(argv[1], format, plain) && write_seed(argv[1], format, full);
    return !written;
}
