#include "report/query/sample_store.h"

#include <string.h>

/* Neighbouring values are close, so each is kept as a few bytes of distance from the least. */
struct __attribute__((packed)) header {
    uint64_t known;
    int64_t least;
    uint8_t value_bytes;
};

static struct header measure(const struct mp_column_part *part)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (uint64_t rest = part->known; rest; rest &= rest - 1) {
        least = MIN(least, part->values[__builtin_ctzll(rest)]);
        most = MAX(most, part->values[__builtin_ctzll(rest)]);
    }
    struct header header = {part->known, least, 0};
    for (uint64_t spread = part->known ? (uint64_t)most - (uint64_t)least : 0; spread; spread >>= 8)
        header.value_bytes++;
    return header;
}

/* Values are moved as whole words, so a column has room for one beyond its end. */
static void pack(GString *column, const struct mp_column_part *part)
{
    struct header header = measure(part);
    size_t end = column->len;
    g_string_set_size(column, end + sizeof header + sizeof part->values + sizeof(uint64_t));
    memcpy(column->str + end, &header, sizeof header);
    end += sizeof header;
    for (uint64_t rest = part->known; rest; rest &= rest - 1, end += header.value_bytes) {
        uint64_t distance =
            GUINT64_TO_LE((uint64_t)part->values[__builtin_ctzll(rest)] - (uint64_t)header.least);
        memcpy(column->str + end, &distance, sizeof distance);
    }
    g_string_truncate(column, end);
}

/* Returns the offset of the next part. */
static size_t unpack(const GString *column, size_t offset, struct mp_column_part *part)
{
    struct header header;
    memcpy(&header, column->str + offset, sizeof header);
    offset += sizeof header;
    uint64_t mask = header.value_bytes ? UINT64_MAX >> (64 - 8 * header.value_bytes) : 0;
    part->known = header.known;
    for (uint64_t rest = header.known; rest; rest &= rest - 1, offset += header.value_bytes) {
        uint64_t word;
        memcpy(&word, column->str + offset, sizeof word);
        part->values[__builtin_ctzll(rest)] =
            (int64_t)((uint64_t)header.least + (GUINT64_FROM_LE(word) & mask));
    }
    return offset;
}

void mp_column_cache_add(struct mp_column_cache *shelf, uint32_t fields,
                         const struct mp_column_batch *batch)
{
    for (; fields; fields &= fields - 1) {
        int field = __builtin_ctz(fields);
        if (!shelf->columns[field])
            shelf->columns[field] = g_string_new(NULL);
        pack(shelf->columns[field], &batch->columns[field]);
    }
    shelf->count += batch->count;
}

bool mp_column_cache_take(const struct mp_column_cache *shelf, uint32_t fields,
                          struct mp_column_cursor *cursor, struct mp_column_batch *batch)
{
    batch->count = MIN(shelf->count - cursor->taken, MP_COLUMN_BATCH_SAMPLES);
    cursor->taken += batch->count;
    for (; fields && batch->count > 0; fields &= fields - 1) {
        int field = __builtin_ctz(fields);
        cursor->offsets[field] =
            unpack(shelf->columns[field], cursor->offsets[field], &batch->columns[field]);
    }
    return batch->count > 0;
}

void mp_column_cache_empty(struct mp_column_cache *shelf)
{
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (shelf->columns[field])
            g_string_free(shelf->columns[field], true);
    }
    *shelf = (struct mp_column_cache){.wanted = shelf->wanted};
}
