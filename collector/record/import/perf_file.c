#include "record/import/perf_file.h"

#include "util/search.h"

#include <zstd.h>

/* The records that perf itself adds to the kernel's. */
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUX_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_ALIGNED = 83,
};

enum { MAGIC_BYTES = 8, PIPE_HEADER_BYTES = 16, FEATURE_WORDS = 4, FEATURE_DIRECTORY = 24 };

struct perf_section {
    uint64_t offset, size;
};

struct perf_file_header {
    char magic[MAGIC_BYTES];
    uint64_t size, event_bytes;
    struct perf_section events, data, unused;
    uint64_t features[FEATURE_WORDS];
};

/* All the payloads that `perf record -z` writes form one zstd stream, and a record may begin in one
 * and end in the next. */
struct mp_decompressor {
    ZSTD_DStream *stream;
    size_t filled;
    uint8_t window[4 * UINT16_MAX]; /* holds any unfinished record, and more */
};

struct index_entry {
    uint64_t time_ns, offset;
    uint32_t event;
    uint16_t size;
    bool was_compressed; /* the offset is then in the spool */
};

static void note_damage(struct mp_perf_file *file, const char *what, size_t offset)
{
    if (!*file->damage)
        g_snprintf(file->damage, sizeof file->damage, "%s at byte %zu", what, offset);
}

static struct mp_cursor open_section(const struct mp_perf_file *file, struct perf_section section)
{
    if (section.offset > file->size || section.size > file->size - section.offset)
        return (struct mp_cursor){.overrun = true};
    return mp_cursor_over(file->bytes + section.offset, section.size);
}

/* The attributes may be older and shorter than ours, or newer and longer. */
static bool add_event(struct mp_perf_file *file, const uint8_t *attr, size_t attr_bytes,
                      struct mp_cursor ids)
{
    if (!attr || attr_bytes < PERF_ATTR_SIZE_VER0 || ids.overrun)
        return false;
    struct mp_perf_event event = {0};
    memcpy(&event.attr, attr, MIN(attr_bytes, sizeof event.attr));
    while (ids.left >= sizeof(uint64_t)) {
        uint64_t id = mp_cursor_u64(&ids);
        g_hash_table_insert(file->event_of_id, g_memdup2(&id, sizeof id),
                            GUINT_TO_POINTER(file->events->len));
    }
    g_array_append_val(file->events, event);
    return true;
}

static bool read_event_table(struct mp_perf_file *file, const struct perf_file_header *header)
{
    struct mp_cursor table = open_section(file, header->events);
    uint64_t id_bytes = 0;
    if (header->event_bytes < sizeof(struct perf_section))
        return false;
    size_t attr_bytes = header->event_bytes - sizeof(struct perf_section);
    while (table.left > 0) {
        const uint8_t *attr = mp_cursor_take(&table, attr_bytes, 1);
        struct perf_section ids = {0};
        mp_cursor_copy(&table, &ids, sizeof ids);
        id_bytes += ids.size; /* lists that overlap could take quadratic time */
        if (table.overrun || id_bytes > file->size ||
            !add_event(file, attr, attr_bytes, open_section(file, ids)))
            return false;
    }
    return file->events->len > 0;
}

static bool read_event_record(struct mp_perf_file *file, struct mp_cursor body)
{
    struct mp_cursor start = body;
    mp_cursor_u32(&start); /* the type, which comes before the size */
    uint32_t attr_bytes = mp_cursor_u32(&start);
    const uint8_t *attr = mp_cursor_take(&body, attr_bytes, 1);
    return add_event(file, attr, attr_bytes, body);
}

/* All events of a file keep the id at the same place, so the first one's layout finds it. */
static uint64_t find_event_id(const struct perf_event_attr *first, const uint8_t *bytes,
                              const struct perf_event_header *header)
{
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t from_end = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    uint64_t id = 0, fields = first->sample_type;
    if (!is_sample && !first->sample_id_all)
        return 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        return mp_perf_identifier(bytes, header->size, &id) ? id : 0;
    if (!(fields & PERF_SAMPLE_ID))
        return 0;
    size_t offset = is_sample ? sizeof *header + sizeof id * __builtin_popcountll(fields & before)
                              : header->size - sizeof id * __builtin_popcountll(fields & from_end);
    struct mp_cursor cursor = mp_cursor_over(bytes, header->size);
    mp_cursor_take(&cursor, offset, 1);
    return mp_cursor_u64(&cursor);
}

/* Records that perf synthesized have the id 0, and the first event's layout. */
static bool find_event(const struct mp_perf_file *file, const uint8_t *bytes,
                       const struct perf_event_header *header, uint32_t *number)
{
    *number = 0;
    if (file->events->len <= 1)
        return file->events->len == 1;
    uint64_t id = find_event_id(&mp_perf_file_event(file, 0)->attr, bytes, header);
    void *found;
    if (!g_hash_table_lookup_extended(file->event_of_id, &id, NULL, &found))
        return id == 0 || header->type != PERF_RECORD_SAMPLE;
    *number = GPOINTER_TO_UINT(found);
    return true;
}

static bool index_kernel_record(struct mp_perf_file *file, const uint8_t *bytes,
                                const struct perf_event_header *header, bool was_compressed)
{
    struct index_entry entry = {.offset = was_compressed ? file->spool.size
                                                         : (uint64_t)(bytes - file->bytes),
                                .size = header->size,
                                .was_compressed = was_compressed};
    struct mp_perf_record record;
    if (header->type == 0 || !find_event(file, bytes, header, &entry.event))
        return false;
    struct mp_perf_event *event = mp_perf_file_event(file, entry.event);
    if (!mp_perf_parse(&event->attr, bytes, header->size, &record))
        return false;
    if (record.kind == MP_PERF_OTHER)
        return true;
    if (record.kind == MP_PERF_SAMPLE) {
        event->samples++;
        event->samples_with_address += record.sample.address != 0;
        event->periods.sum += record.sample.period;
        event->periods.sum_of_squares += (long double)record.sample.period * record.sample.period;
    }
    if (record.time_ns) {
        file->start_ns = file->start_ns ? MIN(file->start_ns, record.time_ns) : record.time_ns;
        file->end_ns = MAX(file->end_ns, record.time_ns);
    }
    /* Where only samples have times, other records keep their place in the file. */
    entry.time_ns = record.time_ns || event->attr.sample_id_all ? record.time_ns : file->end_ns;
    g_array_append_val(file->index, entry);
    if (was_compressed)
        mp_spool_append(&file->spool, bytes, header->size);
    return true;
}

/* Leaves the start of an unfinished record at the front of the window. */
static bool index_window(struct mp_perf_file *file)
{
    struct mp_decompressor *decompressor = file->decompressor;
    const uint8_t *next = decompressor->window;
    struct perf_event_header header;
    while (decompressor->filled >= sizeof header) {
        memcpy(&header, next, sizeof header);
        if (header.size > decompressor->filled)
            break;
        /* perf compresses only what it takes from the kernel's rings. */
        if (header.size < sizeof header || header.type >= RECORD_ATTR ||
            !index_kernel_record(file, next, &header, true))
            return false;
        next += header.size;
        decompressor->filled -= header.size;
    }
    memmove(decompressor->window, next, decompressor->filled);
    return true;
}

static bool read_compressed(struct mp_perf_file *file, struct mp_cursor body, bool is_padded)
{
    uint64_t size = is_padded ? mp_cursor_u64(&body) : body.left;
    ZSTD_inBuffer input = {mp_cursor_take(&body, size, 1), size, 0};
    if (!file->decompressor) {
        file->decompressor = g_new0(struct mp_decompressor, 1);
        file->decompressor->stream = ZSTD_createDStream();
    }
    struct mp_decompressor *decompressor = file->decompressor;
    for (bool may_have_more = input.src && size > 0; may_have_more;) {
        ZSTD_outBuffer output = {decompressor->window, sizeof decompressor->window,
                                 decompressor->filled};
        if (!decompressor->stream ||
            ZSTD_isError(ZSTD_decompressStream(decompressor->stream, &output, &input)))
            return false;
        decompressor->filled = output.pos;
        if (!index_window(file))
            return false;
        may_have_more = input.pos < input.size || output.pos == output.size;
    }
    return input.src != NULL;
}

/* Some records are followed by a payload that their size does not count, which this takes from
 * the stream. */
static bool read_record(struct mp_perf_file *file, const uint8_t *bytes,
                        const struct perf_event_header *header, struct mp_cursor *stream)
{
    struct mp_cursor body = mp_cursor_over(bytes + sizeof *header, header->size - sizeof *header);
    switch (header->type) {
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED_ALIGNED:
        return read_compressed(file, body, header->type == RECORD_COMPRESSED_ALIGNED);
    case RECORD_ATTR:
        return read_event_record(file, body);
    case RECORD_BUILD_ID:
        return mp_perf_features_read_build_ids(&file->features,
                                               mp_cursor_over(bytes, header->size));
    case RECORD_FEATURE: {
        uint64_t feature = mp_cursor_u64(&body);
        return mp_perf_features_read(&file->features, feature, body);
    }
    case RECORD_TRACING_DATA:
        return mp_cursor_take(stream, mp_cursor_u32(&body), 1) != NULL;
    case RECORD_AUX_TRACE: {
        uint64_t size = mp_cursor_u64(&body);
        file->trace_bytes += MIN(size, stream->left);
        return mp_cursor_take(stream, size, 1) != NULL;
    }
    default:
        return header->type > RECORD_ATTR || index_kernel_record(file, bytes, header, false);
    }
}

/* Nothing after a bad record can be trusted: it may have been a mapping, or have a wrong size. */
static void read_records(struct mp_perf_file *file, struct mp_cursor stream)
{
    while (stream.left > 0) {
        const uint8_t *bytes = stream.at;
        struct perf_event_header header = {0};
        mp_cursor_copy(&stream, &header, sizeof header);
        bool has_size = header.size >= sizeof header;
        if (has_size)
            mp_cursor_take(&stream, header.size - sizeof header, 1);
        if (!has_size || stream.overrun || !read_record(file, bytes, &header, &stream)) {
            note_damage(file, stream.overrun ? "is cut off" : "is corrupt", bytes - file->bytes);
            return;
        }
    }
    if (file->decompressor && file->decompressor->filled > 0)
        note_damage(file, "is cut off", stream.at - file->bytes);
}

static void read_features(struct mp_perf_file *file, const struct perf_file_header *header)
{
    uint64_t data_end = header->data.offset + header->data.size;
    struct mp_cursor table =
        open_section(file, (struct perf_section){data_end, file->size - data_end});
    for (unsigned feature = 0; feature < FEATURE_WORDS * 64; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        struct perf_section place = {0};
        mp_cursor_copy(&table, &place, sizeof place);
        struct mp_cursor section = open_section(file, place);
        if (table.overrun || section.overrun)
            note_damage(file, "is cut off", file->size);
        else if (!mp_perf_features_read(&file->features, feature, section))
            note_damage(file, "is corrupt", place.offset);
    }
}

static void read_data_and_features(struct mp_perf_file *file, const struct perf_file_header *header)
{
    /* perf writes the size last, so it is 0 if perf was killed. */
    struct mp_cursor data = open_section(file, header->data);
    if (header->data.size != 0 && !data.overrun) {
        read_records(file, data);
        read_features(file, header);
        return;
    }
    uint64_t start = MIN(header->data.offset, file->size);
    read_records(file, mp_cursor_over(file->bytes + start, file->size - start));
    note_damage(file, "is cut off", file->size);
}

static bool check_magic(const char *name, const struct perf_file_header *header,
                        struct mp_error *err)
{
    if (memcmp(header->magic, "PERFILE2", MAGIC_BYTES) == 0)
        return true;
    if (memcmp(header->magic, "2ELIFREP", MAGIC_BYTES) == 0)
        return mp_fail(err, "import it on a machine like the one that recorded it",
                       "%s has the other byte order", name);
    return mp_fail(err, "give a file written by 'perf mem record' or 'perf record -d'",
                   "%s is not a perf.data file", name);
}

static bool read_contents(struct mp_perf_file *file, const char *name, struct mp_error *err)
{
    struct perf_file_header header = {0};
    if (file->size > 0)
        memcpy(&header, file->bytes, MIN(file->size, sizeof header));
    if (!check_magic(name, &header, err))
        return false;

    if (header.size == PIPE_HEADER_BYTES) {
        struct perf_section rest = {PIPE_HEADER_BYTES, file->size - PIPE_HEADER_BYTES};
        read_records(file, open_section(file, rest));
    } else if (header.features[0] >> FEATURE_DIRECTORY & 1) {
        return mp_fail(err, "record without --threads", "%s is only part of a recording", name);
    } else if (file->size >= sizeof header && read_event_table(file, &header)) {
        read_data_and_features(file, &header);
    } else {
        g_array_set_size(file->events, 0);
    }
    if (file->spool.size > 0 && !(file->decompressed = mp_spool_finish(&file->spool, name, err)))
        return false;
    return file->events->len > 0 ||
           mp_fail(err, "copy or record it again", "the header of %s is cut off or corrupt", name);
}

static int compare_entries(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;
    return MP_COMPARE(a->time_ns, b->time_ns);
}

struct mp_perf_file *mp_perf_file_open(const char *name, const void *bytes, size_t size,
                                       struct mp_error *err)
{
    struct mp_perf_file *file = g_new0(struct mp_perf_file, 1);
    mp_perf_features_init(&file->features);
    file->events = g_array_new(FALSE, FALSE, sizeof(struct mp_perf_event));
    file->bytes = bytes;
    file->size = size;
    file->index = g_array_new(FALSE, FALSE, sizeof(struct index_entry));
    file->event_of_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (!read_contents(file, name, err)) {
        mp_perf_file_close(file);
        return NULL;
    }
    g_array_sort(file->index, compare_entries); /* stable */
    file->record_count = file->index->len;
    return file;
}

void mp_perf_file_close(struct mp_perf_file *file)
{
    if (!file)
        return;
    mp_perf_features_clear(&file->features);
    g_array_unref(file->events);
    g_array_unref(file->index);
    g_hash_table_unref(file->event_of_id);
    if (file->decompressor)
        ZSTD_freeDStream(file->decompressor->stream);
    g_free(file->decompressor);
    g_clear_pointer(&file->decompressed, g_mapped_file_unref);
    g_free(file);
}

size_t mp_perf_file_record(const struct mp_perf_file *file, size_t position,
                           struct mp_perf_record *record)
{
    const struct index_entry *entry = &g_array_index(file->index, struct index_entry, position);
    const struct perf_event_attr *attr = &mp_perf_file_event(file, entry->event)->attr;
    const uint8_t *bytes = entry->was_compressed
                               ? (const uint8_t *)g_mapped_file_get_contents(file->decompressed)
                               : file->bytes;
    if (!mp_perf_parse(attr, bytes + entry->offset, entry->size, record))
        *record = (struct mp_perf_record){.kind = MP_PERF_OTHER}; /* the file has changed */
    record->time_ns = entry->time_ns;
    if (record->kind == MP_PERF_MAP && record->map.build_id_bytes == 0) {
        GBytes *id = g_hash_table_lookup(file->features.build_ids, record->map.path);
        if (id)
            record->map.build_id = g_bytes_get_data(id, &record->map.build_id_bytes);
    }
    return entry->event;
}

const char *mp_perf_file_event_name(const struct mp_perf_file *file, size_t number)
{
    const GPtrArray *names = file->features.event_names;
    return number < names->len ? names->pdata[number] : "event";
}
