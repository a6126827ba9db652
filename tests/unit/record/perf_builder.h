/* perf_builder.h: writes perf records and perf.data files, for tests and the fuzzers' seeds.
 * It shares no code with the parser. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Fields that a test does not set here get these. perf's register number n holds BUILT_REGISTER+n;
 * the callchain is the user marker, the IP and BUILT_CALLER; the stack is bytes counting from 0. */
enum {
    BUILT_CPU = 3,
    BUILT_PERIOD = 1009,
    BUILT_REGISTER = 0x7000,
    BUILT_CALLER = 0x401234,
    BUILT_STACK_BYTES = 24,
    BUILT_PHYSICAL_ADDRESS = 0x12345000,
};

/* Who wrote a record, and when. */
struct built_origin {
    const struct perf_event_attr *attr;
    uint64_t id, time_ns;
    int32_t pid, tid;
};

struct built_sample {
    uint64_t ip, address, weight, data_source;
    const void *raw; /* raw_bytes + 4 is a multiple of 8 */
    uint32_t raw_bytes;
    bool in_kernel;
    /* Zero or NULL for the values above. */
    uint64_t period, interrupt_ip;
    const uint64_t *user_registers; /* by perf's numbers */
    const void *stack;
    uint64_t stack_bytes; /* a multiple of 8 */
};

void build_bytes(GByteArray *out, const void *bytes, size_t size);
void build_sample(GByteArray *out, struct built_origin origin, struct built_sample sample);
void build_map(GByteArray *out, struct built_origin origin, uint64_t start, uint64_t bytes,
               const char *path);
/* Maps a file that exists, from an offset on, as code. */
void build_code_map(GByteArray *out, struct built_origin origin, uint64_t start, uint64_t offset,
                    const char *path);
void build_comm(GByteArray *out, struct built_origin origin, const char *name, bool exec);
/* type is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void build_task(GByteArray *out, struct built_origin origin, uint32_t type, int32_t parent_pid);
/* Any other record whose body is made of words. */
void build_words(GByteArray *out, struct built_origin origin, struct perf_event_header header,
                 const uint64_t *words, size_t count);

/* An AUX trace record, with so many bytes of payload after it. */
void build_trace(GByteArray *out, size_t bytes);
/* The records as `perf record -z` writes them: one stream, flushed after every piece_bytes. Since
 * perf 6.16 the payloads are padded. */
void build_compressed(GByteArray *out, const GByteArray *records, size_t piece_bytes, bool padded);

/* Event n has the id n + 1. The host is "builder": a Zen 4 whose ibs_op has the type
 * BUILT_IBS_TYPE if the first event has it too, and otherwise an Alder Lake.
 * BUILT_PROGRAM has a build id of 20 bytes that count from 1. */
enum { BUILT_IBS_TYPE = 11 };
#define BUILT_PROGRAM "/nonexistent/app"
enum built_format { BUILT_FILE, BUILT_PIPE };
GByteArray *build_perf_data(enum built_format format, const struct perf_event_attr *attrs,
                            size_t count, const GByteArray *records);

/* The layout of `perf mem record`. */
struct perf_event_attr built_memory_event(uint32_t type, uint64_t config);
