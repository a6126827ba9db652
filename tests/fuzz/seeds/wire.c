/* Writes streams that between them hold every kind of message and record. */
#include "../../unit/record/perf_builder.h"
#include "../../wire_script.h"
#include "../wire_plan.h"
#include "memprof_script.h"
#include "memprof_trace.h"

enum { CODE = 0x401000, BLOCK = 0x10000, MAPPING = 0x20000, CHILD_TOKEN = 2 };

static void write_memory(GByteArray *out)
{
    SCRIPT_RECORD(out, 0, ALLOC, 1, 10, NULL, BLOCK, 256);
    SCRIPT_RECORD(out, 0, REALLOC, 0, 11, NULL, BLOCK);
    SCRIPT_RECORD(out, 0, REALLOC_FAILED, 0, 12, NULL, 0);
    SCRIPT_RECORD(out, 0, MAP, 1, 13, "/nonexistent/data", MAPPING, 8192, 0, 7, MP_MAP_FILE);
    SCRIPT_RECORD(out, 0, REMAP_FROM, 0, 14, NULL, MAPPING, 4096);
    SCRIPT_RECORD(out, 0, REMAP_TO, 0, 15, NULL, 2 * MAPPING, 8192);
    SCRIPT_RECORD(out, 0, NAME_RANGE, 0, 16, "pool", BLOCK, 64);
    SCRIPT_RECORD(out, 0, FORK, 0, 17, NULL, CHILD_TOKEN);
    SCRIPT_RECORD(out, 0, UNMAP, 0, 18, NULL, 2 * MAPPING, 0);
    SCRIPT_RECORD(out, 0, FORKED, 0, 19, NULL, CHILD_TOKEN);
    SCRIPT_RECORD(out, 0, FREE, 0, 200, NULL, BLOCK);
}

static void write_script(GByteArray *out)
{
    enum { CALL = MP_SCRIPT_FIRST_CALL, ONE_BYTE_EACH = 1 << 16 };
    const uint64_t lengths = (uint64_t)(ONE_BYTE_EACH | 4) << 32 | ONE_BYTE_EACH | 1;
    SCRIPT_RECORD(out, 0, INTERPRETER, MP_INTERPRETER_CPYTHON, 5, "3.11.2", 11ULL << 32, CODE, 0,
                  0);
    SCRIPT_RECORD(out, 0, SCRIPT_CODE, 2, 6, "fa.py\xe8\x04\xd9\x01", 4ULL << 32 | 7, lengths);
    SCRIPT_RECORD(out, 0, SCRIPT_CALL, CALL, 7, NULL, 2ULL << 32 | 2 << 16 | MP_SCRIPT_OUTSIDE);
    SCRIPT_RECORD(out, 0, SHORT_BASE, 0, 8, NULL, BLOCK);
    const struct mp_short_record shorts[] = {
        {MP_SHORT_RECORD | CALL, 47, BLOCK / 16 + 64},
        {MP_SHORT_RECORD | MP_SHORT_RELEASE, 0, BLOCK / 16 + 64}};
    script_batch(out, MP_MESSAGE_RECORDS, 0, shorts, sizeof shorts);
    SCRIPT_RECORD(out, 0, SCRIPT_SAMPLE, CALL, 8, NULL, 0);
    SCRIPT_RECORD(out, 0, ALLOC, MP_SCRIPT_STACK_ALONE | CALL << MP_SCRIPT_STACK_SHIFT, 9, NULL,
                  BLOCK + 512, 32);
}

static void write_trace(GByteArray *out)
{
    enum { STEPS = 60, MISS_TICKS = 400 };
    struct {
        struct mp_record header;
        uint64_t user_ns;
        uint32_t ticks_per_ms;
        uint16_t step_count, instruction_count;
        struct mp_trace_step steps[STEPS];
        struct mp_trace_instruction load;
    } trace = {{MP_RECORD_TRACE, sizeof trace / 8, 0, 25}, 1000, 2000000, STEPS, 1,
               .load = {CODE, 3, {0x48, 0x8b, 0}}};
    for (uint64_t i = 0; i < STEPS; i++)
        trace.steps[i] =
            (struct mp_trace_step){BLOCK + i * i * 64, 0, MISS_TICKS, MP_STEP_LOAD, 8, 0};
    script_batch(out, MP_MESSAGE_RECORDS, 1, &trace, sizeof trace);
    SCRIPT_RECORD(out, 1, UNTIMED, MP_UNTIMED_SIGNAL, 25, NULL, 0);
}

static void write_life(GByteArray *out)
{
    script_record(out, 0, (struct mp_record){.type = MP_RECORD_MAPS}, (uint64_t[]){0}, 0,
                  "401000-402000 r-xp 1000 0:0 1 " BUILT_PROGRAM "\t0123456789abcdef\n"
                  "10000-11000 rw-p 0 0:0 0 [heap]");
    SCRIPT_RECORD(out, 1, THREAD, 9, 20, NULL, 0x9000, 0x8000, 0x8800, 0x8800, 0x9100, 0, 't', 0);
    SCRIPT_RECORD(out, 1, MARK, 0, 21, "phase", 0x20);
    SCRIPT_RECORD(out, 1, REQUEST, 1, 22, NULL, 0);
    SCRIPT_RECORD(out, 1, USAGE, 0, 23, NULL, 1000, 1000);
    SCRIPT_RECORD(out, 1, NOTICE, MP_NOTICE_TIMERS_OFF, 24, NULL, 0);
    const uint64_t sample[24] = {[MP_RSP] = 0x8100, [MP_RIP] = CODE};
    script_record(out, 1, (struct mp_record){MP_RECORD_SAMPLE, 0, 0, 25}, sample, 24, NULL);
    write_trace(out);
    SCRIPT_RECORD(out, 1, THREAD_EXIT, 0, 26, NULL, 0);
}

static void write_perf(GByteArray *out)
{
    struct mp_plan plan = wire_plan();
    struct built_origin origins[3];
    for (size_t i = 0; i < G_N_ELEMENTS(origins); i++)
        origins[i] =
            (struct built_origin){&plan.thread_events[i].attr, i + 1, 100, SCRIPT_PID, SCRIPT_PID};
    g_autoptr(GByteArray) records = g_byte_array_new();
    build_map(records, origins[0], CODE, 4096, BUILT_PROGRAM);
    build_comm(records, origins[0], "renamed", false);
    build_sample(records, origins[1], (struct built_sample){.ip = CODE});
    build_sample(records, origins[2], (struct built_sample){.ip = CODE, .address = BLOCK + 128});
    build_task(records, origins[0], PERF_RECORD_EXIT, 1);
    script_batch(out, MP_MESSAGE_SAMPLES, SCRIPT_PID, records->data, records->len);
}

static void save(const char *folder, unsigned number, const GByteArray *script)
{
    g_autofree char *path = g_strdup_printf("%s/%u", folder, number);
    if (!g_file_set_contents(path, (const char *)script->data, script->len, NULL))
        g_error("cannot write %s", path);
}

int main(int argc, char **argv)
{
    enum { MEMORY = 1, LIFE = 2, PERF = 4, FORKED = 8, COMBINATIONS = 16 };
    if (argc != 2)
        return 2;
    g_autoptr(GByteArray) script = g_byte_array_new();
    script_message(script, MP_MESSAGE_CONTROL, "status", strlen("status"));
    save(argv[1], 0, script);
    for (unsigned parts = 1; parts < COMBINATIONS; parts++) {
        g_byte_array_set_size(script, 0);
        script_hello(script, SCRIPT_PID, parts & FORKED ? CHILD_TOKEN : 1, parts & FORKED ? 1 : 0);
        script_thread(script, 0, SCRIPT_PID, 1);
        script_stack(script, 0, 1, 2, CODE);
        if (parts & MEMORY) {
            write_script(script);
            write_memory(script);
        }
        if (parts & LIFE)
            write_life(script);
        if (parts & PERF)
            write_perf(script);
        save(argv[1], parts, script);
    }
    return 0;
}
