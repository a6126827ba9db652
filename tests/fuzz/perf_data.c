/* Reads any bytes as a perf.data file, and follows every pointer that the reader hands out. */
#include "record/import/event_choice.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static volatile size_t sink;

static void touch(const uint8_t *bytes, size_t size)
{
    if (size > 0)
        sink += bytes[0] + bytes[size - 1];
}

static void use_sample(const struct mp_plan *plan, const struct mp_perf_sample *sample)
{
    struct mp_access access;
    touch(sample->raw, sample->raw_bytes);
    touch(sample->stack, sample->stack_bytes);
    touch(sample->callchain, sample->callchain_length * sizeof(uint64_t));
    if (plan->source->decode && plan->source->decode(plan, sample, &access)) {
        g_assert(access.level < MP_LEVEL_COUNT && access.tlb < MP_TLB_COUNT);
        g_assert(access.has_latency || access.latency_cycles == 0);
    }
}

static void use_records(const struct mp_perf_file *file, const struct mp_event_choice *choice)
{
    uint64_t previous_ns = 0;
    for (size_t i = 0; i < file->record_count; i++) {
        struct mp_perf_record record;
        const struct mp_perf_event *event =
            mp_perf_file_event(file, mp_perf_file_record(file, i, &record));
        g_assert(record.kind != MP_PERF_OTHER && record.time_ns >= previous_ns);
        previous_ns = record.time_ns;
        if (record.kind == MP_PERF_SAMPLE && event->is_kept) {
            use_sample(&choice->plan, &record.sample);
            uint64_t common = event->common_period;
            g_assert(!common || record.sample.period / common <= 2 * file->record_count);
        } else if (record.kind == MP_PERF_MAP) {
            g_assert(strlen(record.map.path) > 0 && record.map.start <= record.map.end);
            touch(record.map.build_id, record.map.build_id_bytes);
        } else if (record.kind == MP_PERF_COMM) {
            sink += strlen(record.comm.name);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct mp_error err;
    struct mp_event_choice choice;
    struct mp_perf_file *file = mp_perf_file_open("input", bytes, size, &err);
    if (file && mp_event_choice_make(file, &choice))
        use_records(file, &choice);
    mp_perf_file_close(file);
    return 0;
}
