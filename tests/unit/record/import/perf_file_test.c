#include "../../../hardware_samples.h"
#include "../perf_builder.h"
#include "record/import/event_choice.h"

enum { LOADS, STORES, FAULTS, CYCLES, EVENT_COUNT };

static struct perf_event_attr events[EVENT_COUNT];
static GByteArray *records, *bytes;
static struct mp_perf_file *file;
static struct mp_error err;

static void set_up(void)
{
    events[LOADS] = events[STORES] = built_memory_event(BUILT_IBS_TYPE, 0);
    events[FAULTS] = built_memory_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    events[FAULTS].sample_type |= PERF_SAMPLE_CALLCHAIN; /* a layout of its own */
    events[CYCLES] = built_memory_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    records = g_byte_array_new();
}

static void tear_down(void)
{
    mp_perf_file_close(file);
    g_clear_pointer(&bytes, g_byte_array_unref);
    g_byte_array_unref(records);
}

TestSuite(perf_file, .init = set_up, .fini = tear_down);

static struct built_origin from(size_t event, uint64_t time_ns)
{
    return (struct built_origin){&events[event], event + 1, time_ns, 10, 10};
}

static void add_sample(size_t event, uint64_t time_ns)
{
    struct built_sample sample = {.address = event == CYCLES ? 0 : 0x1000, .weight = time_ns};
    build_sample(records, from(event, time_ns), sample);
}

static bool open_bytes(const void *start, size_t size)
{
    mp_perf_file_close(file);
    file = mp_perf_file_open("perf.data", start, size, &err);
    return file != NULL;
}

static bool open_built(enum built_format format)
{
    g_clear_pointer(&bytes, g_byte_array_unref);
    bytes = build_perf_data(format, events, EVENT_COUNT, records);
    return open_bytes(bytes->data, bytes->len);
}

Test(perf_file, both_formats_give_records_in_time_order_with_their_events_and_features)
{
    add_sample(FAULTS, 30);
    add_sample(LOADS, 10);
    add_sample(STORES, 20);
    build_map(records, (struct built_origin){.attr = events}, 0x1000, 0x1000, BUILT_PROGRAM);
    for (enum built_format format = BUILT_FILE; format <= BUILT_PIPE; format++) {
        cr_assert(open_built(format), "%s", err.message);
        cr_assert_eq(file->record_count, 4);
        cr_expect_str_empty(file->damage);
        cr_expect_str_eq(file->features.host, "builder");
        cr_expect(file->features.cpu.model == 0x11 && file->start_ns == 10 && file->end_ns == 30);

        struct mp_perf_record record;
        mp_perf_file_record(file, 0, &record);
        cr_assert(record.kind == MP_PERF_MAP && record.map.build_id_bytes == 20);
        cr_expect_eq(record.map.build_id[19], 20);
        for (size_t event = LOADS; event <= FAULTS; event++) {
            cr_expect_eq(mp_perf_file_record(file, event + 1, &record), event);
            cr_expect_eq(record.sample.weight, (event + 1) * 10);
        }
    }
}

Test(perf_file, a_file_cut_anywhere_is_refused_or_marked)
{
    for (uint64_t time_ns = 1; time_ns <= 5; time_ns++)
        add_sample(LOADS, time_ns);
    cr_assert(open_built(BUILT_FILE));
    size_t most_records = 0;
    for (size_t size = 0; size < bytes->len; size++) {
        g_autofree void *cut = g_memdup2(bytes->data, size);
        if (!open_bytes(cut, size))
            continue;
        cr_assert(strstr(file->damage, "is cut off"), "%zu bytes: '%s'", size, file->damage);
        cr_assert_geq(file->record_count, most_records);
        most_records = file->record_count;
    }
    cr_expect_eq(most_records, 5);
}

Test(perf_file, reads_what_a_killed_perf_left)
{
    enum { DATA_SIZE_OFFSET = 48 };
    add_sample(LOADS, 1);
    cr_assert(open_built(BUILT_FILE));
    uint64_t data[2];
    memcpy(data, bytes->data + DATA_SIZE_OFFSET - 8, sizeof data);
    memset(bytes->data + DATA_SIZE_OFFSET, 0, 8);
    cr_assert(open_bytes(bytes->data, data[0] + data[1]));
    cr_expect(file->record_count == 1 && strstr(file->damage, "is cut off"));
}

Test(perf_file, stops_at_a_corrupt_record)
{
    add_sample(LOADS, 1);
    build_bytes(records, &(struct perf_event_header){.type = PERF_RECORD_SAMPLE}, 8);
    add_sample(LOADS, 2);
    cr_assert(open_built(BUILT_PIPE));
    cr_expect(file->record_count == 1 && strstr(file->damage, "is corrupt at byte"));
}

Test(perf_file, says_why_it_cannot_read_a_file)
{
    cr_expect(!open_bytes("#!/bin/sh\n", 10) && strstr(err.message, "not a perf.data file"));
    cr_expect(!open_bytes("2ELIFREP", 8) && strstr(err.message, "byte order"));
}

static void compress_records(size_t piece_bytes, bool padded)
{
    g_autoptr(GByteArray) plain = records;
    records = g_byte_array_new();
    build_compressed(records, plain, piece_bytes, padded);
}

Test(perf_file, reads_compressed_records_wherever_the_pieces_end)
{
    enum { SAMPLES = 9000 };
    const size_t pieces[] = {13, 4096, 400000};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(pieces); i++) {
        g_byte_array_set_size(records, 0);
        for (uint64_t time_ns = 2; time_ns <= SAMPLES; time_ns++)
            add_sample(LOADS, time_ns);
        compress_records(pieces[i / 2], i % 2);
        add_sample(LOADS, 1);
        cr_assert(open_built(i % 2 ? BUILT_PIPE : BUILT_FILE), "%s", err.message);
        cr_assert(file->record_count == SAMPLES && !*file->damage, "case %zu", i);
        size_t right = 0;
        for (size_t position = 0; position < SAMPLES; position++) {
            struct mp_perf_record record;
            mp_perf_file_record(file, position, &record);
            right += record.sample.weight == position + 1;
        }
        cr_expect_eq(right, SAMPLES);
    }
}

Test(perf_file, marks_compressed_data_that_is_cut_off_or_corrupt)
{
    add_sample(LOADS, 1);
    add_sample(LOADS, 2);
    g_byte_array_set_size(records, records->len - 1);
    compress_records(1000, false);
    cr_assert(open_built(BUILT_PIPE));
    cr_expect(file->record_count == 1 && strstr(file->damage, "is cut off"));
    records->data[sizeof(struct perf_event_header)] ^= 1; /* zstd's magic number */
    cr_assert(open_built(BUILT_PIPE));
    cr_expect(file->record_count == 0 && strstr(file->damage, "is corrupt"));
}

/* One letter for each event with samples: Sampler, Faults, or - for left out. */
static void expect_choice(const char *source, const char *roles)
{
    struct mp_event_choice choice;
    cr_assert(open_built(BUILT_FILE) && mp_event_choice_make(file, &choice));
    cr_expect_str_eq(choice.plan.source->name, source);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        const struct mp_perf_event *event = mp_perf_file_event(file, i);
        cr_expect_eq(roles[i], !event->is_kept ? '-' : event->role == MP_ROLE_SAMPLER ? 'S' : 'F');
    }
}

Test(perf_file, the_most_useful_events_make_the_profile)
{
    struct mp_event_choice choice;
    cr_expect(open_built(BUILT_FILE) && !mp_event_choice_make(file, &choice));
    add_sample(CYCLES, 1);
    add_sample(CYCLES, 2);
    expect_choice("event", "---S");
    add_sample(FAULTS, 3);
    expect_choice("faults", "--S-");
    add_sample(LOADS, 4);
    add_sample(STORES, 5);
    expect_choice("ibs", "SSF-");
}

Test(perf_file, one_event_on_two_kinds_of_core_makes_one_profile)
{
    events[STORES] = events[CYCLES];
    events[STORES].config |= UINT64_C(10) << 32;
    build_sample(records, from(STORES, 1), (struct built_sample){0});
    add_sample(CYCLES, 2);
    expect_choice("event", "-S-S");
}

static size_t count_real_records(const char *name, enum mp_perf_kind kind)
{
    size_t size, count = 0;
    g_autofree char *contents = read_hardware_sample(name, &size);
    cr_assert(open_bytes(contents, size), "%s", err.message);
    cr_expect_str_empty(file->damage);
    for (size_t i = 0; i < file->record_count; i++) {
        struct mp_perf_record record;
        mp_perf_file_record(file, i, &record);
        count += record.kind == kind;
    }
    return count;
}

/* The counts are those of `perf report --stats`. */
Test(perf_file, finds_the_records_that_perf_finds_in_real_files)
{
    cr_expect_eq(count_real_records("rec-lost_samples.perf.data", MP_PERF_LOST), 2);
    cr_expect_eq(mp_perf_file_event(file, 1)->samples, 80);
    cr_expect_str_eq(mp_perf_file_event_name(file, 1), "instructions:pp");
    cr_expect_eq(count_real_records("rec-switch.perf.data", MP_PERF_SWITCH), 2);
    cr_expect_eq(count_real_records("rec-throttle.pipe.perf.data", MP_PERF_THROTTLE), 1);
    cr_expect_eq(mp_perf_file_event(file, 0)->samples, 228);
    cr_expect_eq(count_real_records("pebs-skx-loads.perf.data", MP_PERF_MAP), 15 + 6930);
    cr_expect_str_eq(file->features.kernel, "4.15.0-smp-923.44.0.0");
}
