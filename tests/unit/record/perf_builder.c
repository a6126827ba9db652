#include "perf_builder.h"

#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

enum { FILLER = 0x5a5a, FORMAT_LOST = 1 << 4, BRANCH_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { FEATURE_BUILD_IDS = 2, FEATURE_HOST = 3, FEATURE_CPU_ID = 9, FEATURE_PMUS = 16 };
enum { RECORD_ATTR = 64, RECORD_BUILD_ID = 67, RECORD_FEATURE = 80, FILE_HEADER_BYTES = 104 };

static const unsigned features[] = {FEATURE_BUILD_IDS, FEATURE_HOST, FEATURE_CPU_ID, FEATURE_PMUS};

void build_bytes(GByteArray *out, const void *bytes, size_t size)
{
    g_byte_array_append(out, bytes, size);
}

static void put32(GByteArray *out, uint32_t value)
{
    build_bytes(out, &value, sizeof value);
}

static void put64(GByteArray *out, uint64_t value)
{
    build_bytes(out, &value, sizeof value);
}

static void put_if(GByteArray *out, uint64_t present, uint64_t value)
{
    if (present)
        put64(out, value);
}

static void put_filler(GByteArray *out, size_t words)
{
    while (words--)
        put64(out, FILLER);
}

static void put_counting_bytes(GByteArray *out, uint8_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        build_bytes(out, &(uint8_t){first + i}, 1);
}

static size_t padded_size(const char *text)
{
    return (strlen(text) / 8 + 1) * 8;
}

static void put_text(GByteArray *out, const char *text)
{
    static const char zeros[8];
    build_bytes(out, text, strlen(text));
    build_bytes(out, zeros, padded_size(text) - strlen(text));
}

static uint64_t pair(int32_t low, int32_t high)
{
    return (uint32_t)low | (uint64_t)(uint32_t)high << 32;
}

static size_t begin_record(GByteArray *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    build_bytes(out, &header, sizeof header);
    return out->len - sizeof header;
}

static void end_record(GByteArray *out, size_t start)
{
    uint16_t size = out->len - start;
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

static void end_with_trailer(GByteArray *out, size_t start, struct built_origin origin)
{
    uint64_t fields = origin.attr->sample_id_all ? origin.attr->sample_type : 0;
    put_if(out, fields & PERF_SAMPLE_TID, pair(origin.pid, origin.tid));
    put_if(out, fields & PERF_SAMPLE_TIME, origin.time_ns);
    put_if(out, fields & PERF_SAMPLE_ID, origin.id);
    put_if(out, fields & PERF_SAMPLE_STREAM_ID, FILLER);
    put_if(out, fields & PERF_SAMPLE_CPU, BUILT_CPU);
    put_if(out, fields & PERF_SAMPLE_IDENTIFIER, origin.id);
    end_record(out, start);
}

static void put_counters(GByteArray *out, uint64_t format)
{
    size_t counters = format & PERF_FORMAT_GROUP ? 2 : 1;
    put_if(out, format & PERF_FORMAT_GROUP, counters);
    put_if(out, format & PERF_FORMAT_TOTAL_TIME_ENABLED, FILLER);
    put_if(out, format & PERF_FORMAT_TOTAL_TIME_RUNNING, FILLER);
    while (counters--) {
        put64(out, FILLER);
        put_if(out, format & PERF_FORMAT_ID, FILLER);
        put_if(out, format & FORMAT_LOST, FILLER);
    }
}

static void put_registers(GByteArray *out, uint64_t mask, const uint64_t *values)
{
    put64(out, PERF_SAMPLE_REGS_ABI_64);
    for (unsigned number = 0; number < 64; number++) {
        if (mask >> number & 1)
            put64(out, values ? values[number] : BUILT_REGISTER + number);
    }
}

static void put_variable_fields(GByteArray *out, const struct perf_event_attr *attr,
                                struct built_sample sample)
{
    uint64_t fields = attr->sample_type;
    if (fields & PERF_SAMPLE_READ)
        put_counters(out, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        uint64_t first = sample.interrupt_ip ? sample.interrupt_ip : sample.ip;
        const uint64_t chain[] = {3, PERF_CONTEXT_USER, first, BUILT_CALLER};
        build_bytes(out, chain, sizeof chain);
    }
    if (fields & PERF_SAMPLE_RAW) {
        put32(out, sample.raw_bytes);
        build_bytes(out, sample.raw, sample.raw_bytes);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        put64(out, 2);
        put_if(out, attr->branch_sample_type & BRANCH_INDEX, FILLER);
        put_filler(out, attr->branch_sample_type & BRANCH_COUNTERS ? 2 * 4 : 2 * 3);
    }
    if (fields & PERF_SAMPLE_REGS_USER)
        put_registers(out, attr->sample_regs_user, sample.user_registers);
    if ((fields & PERF_SAMPLE_STACK_USER) && sample.stack) {
        put64(out, sample.stack_bytes);
        build_bytes(out, sample.stack, sample.stack_bytes);
        put64(out, sample.stack_bytes);
    } else if (fields & PERF_SAMPLE_STACK_USER) {
        put64(out, BUILT_STACK_BYTES + 8);
        put_counting_bytes(out, 0, BUILT_STACK_BYTES + 8);
        put64(out, BUILT_STACK_BYTES);
    }
}

void build_sample(GByteArray *out, struct built_origin origin, struct built_sample sample)
{
    uint64_t fields = origin.attr->sample_type;
    uint16_t mode = sample.in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    size_t start = begin_record(out, PERF_RECORD_SAMPLE, mode | PERF_RECORD_MISC_EXACT_IP);
    put_if(out, fields & PERF_SAMPLE_IDENTIFIER, origin.id);
    put_if(out, fields & PERF_SAMPLE_IP, sample.ip);
    put_if(out, fields & PERF_SAMPLE_TID, pair(origin.pid, origin.tid));
    put_if(out, fields & PERF_SAMPLE_TIME, origin.time_ns);
    put_if(out, fields & PERF_SAMPLE_ADDR, sample.address);
    put_if(out, fields & PERF_SAMPLE_ID, origin.id);
    put_if(out, fields & PERF_SAMPLE_STREAM_ID, FILLER);
    put_if(out, fields & PERF_SAMPLE_CPU, BUILT_CPU);
    put_if(out, fields & PERF_SAMPLE_PERIOD, sample.period ? sample.period : BUILT_PERIOD);
    put_variable_fields(out, origin.attr, sample);
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        put64(out, pair((int32_t)sample.weight, FILLER));
    else
        put_if(out, fields & PERF_SAMPLE_WEIGHT, sample.weight);
    put_if(out, fields & PERF_SAMPLE_DATA_SRC, sample.data_source);
    put_if(out, fields & PERF_SAMPLE_TRANSACTION, FILLER);
    if (fields & PERF_SAMPLE_REGS_INTR)
        put_registers(out, origin.attr->sample_regs_intr, NULL);
    put_if(out, fields & PERF_SAMPLE_PHYS_ADDR, BUILT_PHYSICAL_ADDRESS);
    put_if(out, fields & PERF_SAMPLE_CGROUP, FILLER);
    put_if(out, fields & PERF_SAMPLE_DATA_PAGE_SIZE, FILLER);
    put_if(out, fields & PERF_SAMPLE_CODE_PAGE_SIZE, FILLER);
    put_if(out, fields & PERF_SAMPLE_AUX, 8);
    put_if(out, fields & PERF_SAMPLE_AUX, FILLER);
    end_record(out, start);
}

void build_map(GByteArray *out, struct built_origin origin, uint64_t start, uint64_t bytes,
               const char *path)
{
    enum { READ_WRITE = 3, PRIVATE = 2, INODE = 77 };
    size_t record = begin_record(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_DATA);
    const uint64_t words[] = {
        pair(origin.pid, origin.tid), start, bytes, 0, FILLER, INODE, FILLER,
        pair(READ_WRITE, PRIVATE),
    };
    build_bytes(out, words, sizeof words);
    put_text(out, path);
    end_with_trailer(out, record, origin);
}

void build_code_map(GByteArray *out, struct built_origin origin, uint64_t start, uint64_t offset,
                    const char *path)
{
    enum { READ_EXECUTE = 5, PRIVATE = 2 };
    struct stat file = {0};
    stat(path, &file);
    size_t record = begin_record(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    const uint64_t words[] = {
        pair(origin.pid, origin.tid),
        start,
        file.st_size - offset,
        offset,
        FILLER,
        file.st_ino,
        FILLER,
        pair(READ_EXECUTE, PRIVATE),
    };
    build_bytes(out, words, sizeof words);
    put_text(out, path);
    end_with_trailer(out, record, origin);
}

void build_comm(GByteArray *out, struct built_origin origin, const char *name, bool exec)
{
    size_t start = begin_record(out, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put64(out, pair(origin.pid, origin.tid));
    put_text(out, name);
    end_with_trailer(out, start, origin);
}

void build_words(GByteArray *out, struct built_origin origin, struct perf_event_header header,
                 const uint64_t *words, size_t count)
{
    size_t start = begin_record(out, header.type, header.misc);
    build_bytes(out, words, count * sizeof *words);
    end_with_trailer(out, start, origin);
}

void build_task(GByteArray *out, struct built_origin origin, uint32_t type, int32_t parent_pid)
{
    const uint64_t words[] = {pair(origin.pid, parent_pid), pair(origin.tid, parent_pid),
                              origin.time_ns};
    build_words(out, origin, (struct perf_event_header){.type = type}, words, 3);
}

void build_trace(GByteArray *out, size_t bytes)
{
    enum { RECORD_AUX_TRACE = 71 };
    size_t start = begin_record(out, RECORD_AUX_TRACE, 0);
    put64(out, bytes);
    put_filler(out, 4);
    end_record(out, start);
    put_counting_bytes(out, 0, bytes);
}

void build_compressed(GByteArray *out, const GByteArray *records, size_t piece_bytes, bool padded)
{
    enum { RECORD_COMPRESSED = 81, RECORD_COMPRESSED_PADDED = 83 };
    ZSTD_CStream *stream = ZSTD_createCStream();
    for (size_t done = 0; done < records->len; done += piece_bytes) {
        uint8_t payload[60000];
        ZSTD_inBuffer input = {records->data + done, MIN(piece_bytes, records->len - done), 0};
        ZSTD_outBuffer output = {payload, sizeof payload, 0};
        if (ZSTD_compressStream2(stream, &output, &input, ZSTD_e_flush) != 0)
            g_error("a piece does not fit in a record");
        size_t start = begin_record(out, padded ? RECORD_COMPRESSED_PADDED : RECORD_COMPRESSED, 0);
        put_if(out, padded, output.pos);
        build_bytes(out, payload, output.pos);
        put_counting_bytes(out, 1, padded ? -output.pos % 8 : 0);
        end_record(out, start);
    }
    ZSTD_freeCStream(stream);
}

static void put_sized_text(GByteArray *out, const char *text)
{
    put32(out, padded_size(text));
    put_text(out, text);
}

static void put_feature(GByteArray *out, unsigned feature, bool is_amd)
{
    if (feature == FEATURE_BUILD_IDS) {
        size_t start = begin_record(out, RECORD_BUILD_ID, PERF_RECORD_MISC_USER);
        put32(out, UINT32_MAX);
        put_counting_bytes(out, 1, 20);
        put32(out, 0);
        put_text(out, BUILT_PROGRAM);
        end_record(out, start);
    } else if (feature == FEATURE_PMUS) {
        put64(out, pair(1, BUILT_IBS_TYPE));
        put_sized_text(out, "ibs_op");
    } else if (feature == FEATURE_HOST) {
        put_sized_text(out, "builder");
    } else {
        put_sized_text(out, is_amd ? "AuthenticAMD,25,17,1" : "GenuineIntel,6,151,2");
    }
}

static void put_pipe(GByteArray *out, const struct perf_event_attr *attrs, size_t count,
                     const GByteArray *records)
{
    put64(out, 16);
    for (size_t i = 0; i < count; i++) {
        size_t start = begin_record(out, RECORD_ATTR, 0);
        build_bytes(out, &attrs[i], sizeof attrs[i]);
        put64(out, i + 1);
        end_record(out, start);
    }
    bool is_amd = attrs->type == BUILT_IBS_TYPE;
    put_feature(out, FEATURE_BUILD_IDS, is_amd);
    for (size_t i = 1; i < G_N_ELEMENTS(features); i++) {
        size_t start = begin_record(out, RECORD_FEATURE, 0);
        put64(out, features[i]);
        put_feature(out, features[i], is_amd);
        end_record(out, start);
    }
    build_bytes(out, records->data, records->len);
}

static void put_feature_sections(GByteArray *out, bool is_amd)
{
    size_t table = out->len;
    put_filler(out, 2 * G_N_ELEMENTS(features));
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        uint64_t section[2] = {out->len};
        put_feature(out, features[i], is_amd);
        section[1] = out->len - section[0];
        memcpy(out->data + table + i * sizeof section, section, sizeof section);
    }
}

static void put_file(GByteArray *out, const struct perf_event_attr *attrs, size_t count,
                     const GByteArray *records)
{
    uint64_t event_bytes = sizeof *attrs + 16, events = FILE_HEADER_BYTES + 8 * count;
    uint64_t header[12] = {
        FILE_HEADER_BYTES, event_bytes, events, count * event_bytes, events + count * event_bytes,
        records->len};
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        header[8] |= UINT64_C(1) << features[i];
    build_bytes(out, header, sizeof header);
    for (size_t i = 0; i < count; i++)
        put64(out, i + 1);
    for (size_t i = 0; i < count; i++) {
        build_bytes(out, &attrs[i], sizeof attrs[i]);
        put64(out, FILE_HEADER_BYTES + 8 * i);
        put64(out, 8);
    }
    build_bytes(out, records->data, records->len);
    put_feature_sections(out, attrs->type == BUILT_IBS_TYPE);
}

GByteArray *build_perf_data(enum built_format format, const struct perf_event_attr *attrs,
                            size_t count, const GByteArray *records)
{
    GByteArray *out = g_byte_array_new();
    build_bytes(out, "PERFILE2", 8);
    (format == BUILT_PIPE ? put_pipe : put_file)(out, attrs, count, records);
    return out;
}

struct perf_event_attr built_memory_event(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = type,
        .config = config,
        .sample_period = BUILT_PERIOD,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC,
        .sample_id_all = 1,
    };
}
