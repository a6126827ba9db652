#include "report/query/sample_store.h"

#include <string.h>

/* Neighbouring samples have close values. So a chunk of them keeps the least value of each field,
 * and a sample only the distances from those, in as few bits as the chunk needs. */
enum { CHUNK_SAMPLES = MP_BATCH_ROWS };
_Static_assert((int)MP_FIELD_COUNT <= (int)MP_MOST_COLUMNS, "a batch has a column for each field");

struct packed_field {
    int64_t least;
    uint16_t byte; /* where in a row the 64-bit word starts that holds the distance */
    uint8_t shift, bits;
};

/* A row is one sample: a bit for each field that is known, and then the distances. */
struct packed_chunk {
    uint8_t *rows; /* followed by a spare word, since distances are accessed as whole words */
    uint32_t row_bytes;
    struct packed_field fields[MP_FIELD_COUNT];
};

struct mp_sample_store {
    const struct mp_profile *profile;
    uint32_t fields, count;
    uint32_t present; /* the fields that any sample has */
    GArray *chunks;
    struct mp_column_batch *unpacked; /* the chunk that is being filled */
};

static uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return GUINT64_FROM_LE(word);
}

static void set_bits(uint8_t *bytes, uint64_t bits)
{
    uint64_t word = GUINT64_TO_LE(load_word(bytes) | bits);
    memcpy(bytes, &word, sizeof word);
}

/* All ones if the row has the field. Whether it does is too irregular for a branch. */
static uint64_t mask_if_known(const struct mp_column_batch *batch, enum mp_field field, size_t row)
{
    return -(uint64_t)(batch->known[row] >> field & 1);
}

/* Gives a field that some sample has its place in a row, from *next_bit on. */
static struct packed_field lay_out_field(const struct mp_column_batch *batch, enum mp_field field,
                                         unsigned *next_bit)
{
    size_t row = 0;
    while (!mask_if_known(batch, field, row))
        row++;
    const int64_t *values = batch->values[field], any = values[row];
    int64_t least = any, most = any;
    for (; row < batch->count; row++) {
        int64_t value = any ^ (int64_t)((values[row] ^ any) & mask_if_known(batch, field, row));
        least = MIN(least, value);
        most = MAX(most, value);
    }
    if (most == least)
        return (struct packed_field){.least = least};
    unsigned bits = g_bit_storage((uint64_t)most - (uint64_t)least), first = *next_bit;
    if (first % 8 + bits > 64) /* it would not fit in one word */
        first += 8 - first % 8;
    *next_bit = first + bits;
    return (struct packed_field){least, first / 8, first % 8, bits};
}

static void pack_field(struct packed_chunk *chunk, const struct mp_column_batch *batch,
                       enum mp_field field)
{
    struct packed_field place = chunk->fields[field];
    uint8_t *word = chunk->rows + place.byte;
    for (size_t i = 0, count = batch->count, step = chunk->row_bytes; i < count;
         i++, word += step) {
        uint64_t distance = (uint64_t)batch->values[field][i] - place.least;
        set_bits(word, (distance & mask_if_known(batch, field, i)) << place.shift);
    }
}

static void pack_chunk(struct mp_sample_store *store, const struct mp_column_batch *batch)
{
    struct packed_chunk chunk = {0};
    uint32_t present = 0;
    for (size_t i = 0; i < batch->count; i++)
        present |= batch->known[i] & store->fields;
    unsigned row_bits = MP_FIELD_COUNT;
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (present & UINT32_C(1) << field)
            chunk.fields[field] = lay_out_field(batch, field, &row_bits);
    }
    chunk.row_bytes = (row_bits + 7) / 8;
    chunk.rows = g_malloc0(batch->count * chunk.row_bytes + sizeof(uint64_t));
    for (size_t i = 0; i < batch->count; i++)
        set_bits(chunk.rows + i * chunk.row_bytes, batch->known[i] & present);
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (chunk.fields[field].bits)
            pack_field(&chunk, batch, field);
    }
    g_array_append_val(store->chunks, chunk);
    store->present |= present;
}

static void copy_rows(struct mp_column_batch *to, const struct mp_column_batch *from,
                      const uint16_t *rows, size_t count, uint32_t fields)
{
    for (size_t i = 0; i < count; i++)
        to->known[to->count + i] = from->known[rows[i]];
    for (; fields; fields &= fields - 1) {
        enum mp_field field = __builtin_ctz(fields);
        int64_t *values = &to->values[field][to->count];
        for (size_t i = 0; i < count; i++)
            values[i] = from->values[field][rows[i]];
    }
    to->count += count;
}

void mp_sample_store_add(struct mp_sample_store *store, const struct mp_column_batch *batch,
                         const uint16_t *rows, size_t count)
{
    struct mp_column_batch *unpacked = store->unpacked;
    store->count += count;
    if (count == CHUNK_SAMPLES && unpacked->count == 0) {
        pack_chunk(store, batch);
        return;
    }
    size_t fitting = MIN(count, CHUNK_SAMPLES - unpacked->count);
    copy_rows(unpacked, batch, rows, fitting, store->fields);
    if (unpacked->count < CHUNK_SAMPLES)
        return;
    pack_chunk(store, unpacked);
    unpacked->count = 0;
    copy_rows(unpacked, batch, rows + fitting, count - fitting, store->fields);
}

void mp_sample_store_finish(struct mp_sample_store *store)
{
    pack_chunk(store, store->unpacked);
    g_clear_pointer(&store->unpacked, g_free);
}

static const struct packed_chunk *chunk_of(const struct mp_sample_store *store, uint32_t number)
{
    return &g_array_index(store->chunks, struct packed_chunk, number / CHUNK_SAMPLES);
}

static const uint8_t *row_of(const struct packed_chunk *chunk, uint32_t number)
{
    return chunk->rows + (size_t)(number % CHUNK_SAMPLES) * chunk->row_bytes;
}

static int64_t unpack(struct packed_field place, const uint8_t *row)
{
    uint64_t mask = place.bits ? UINT64_MAX >> (64 - place.bits) : 0;
    return (int64_t)(place.least + (load_word(row + place.byte) >> place.shift & mask));
}

void mp_sample_store_read_range(const struct mp_sample_store *store, uint32_t first, size_t count,
                                uint32_t fields, struct mp_sample *samples)
{
    const struct packed_chunk *chunk = chunk_of(store, first);
    const uint8_t *rows = row_of(chunk, first);
    uint32_t known[MP_DECODED_SAMPLES];
    int64_t values[MP_DECODED_SAMPLES];
    for (size_t i = 0; i < count; i++)
        known[i] = load_word(rows + i * chunk->row_bytes);
    for (uint32_t rest = fields & store->present; rest; rest &= rest - 1) {
        enum mp_field field = __builtin_ctz(rest);
        for (size_t i = 0; i < count; i++)
            values[i] = unpack(chunk->fields[field], rows + i * chunk->row_bytes);
        mp_samples_decode(samples, count, field, known, values, store->profile);
    }
    mp_samples_prefetch(samples, count, fields);
}

/* The samples lie far apart. Each loop's cache misses overlap, since none depends on another. */
void mp_sample_store_read(const struct mp_sample_store *store, const uint32_t *numbers,
                          size_t count, uint32_t fields, struct mp_sample *samples)
{
    const uint8_t *rows[MP_DECODED_SAMPLES];
    uint32_t known[MP_DECODED_SAMPLES], present = 0;
    int64_t values[MP_DECODED_SAMPLES];
    for (size_t i = 0; i < count; i++) {
        const struct packed_chunk *chunk = chunk_of(store, numbers[i]);
        rows[i] = row_of(chunk, numbers[i]);
        __builtin_prefetch(rows[i]);
        __builtin_prefetch(rows[i] + chunk->row_bytes);
    }
    mp_samples_clear(samples, count, store->profile);
    for (size_t i = 0; i < count; i++) {
        present |= known[i] = load_word(rows[i]);
        samples[i].number = numbers[i];
    }
    for (uint32_t rest = fields & present; rest; rest &= rest - 1) {
        enum mp_field field = __builtin_ctz(rest);
        for (size_t i = 0; i < count; i++)
            values[i] = unpack(chunk_of(store, numbers[i])->fields[field], rows[i]);
        mp_samples_decode(samples, count, field, known, values, store->profile);
    }
    mp_samples_prefetch(samples, count, fields);
}

uint32_t mp_sample_store_fields(const struct mp_sample_store *store)
{
    return store ? store->fields : 0;
}

uint32_t mp_sample_store_count(const struct mp_sample_store *store)
{
    return store->count;
}

struct mp_sample_store *mp_sample_store_new(const struct mp_profile *profile, uint32_t fields)
{
    struct mp_sample_store *store = g_new(struct mp_sample_store, 1);
    *store = (struct mp_sample_store){
        .profile = profile,
        .fields = fields,
        .chunks = g_array_new(false, false, sizeof(struct packed_chunk)),
        .unpacked = g_new(struct mp_column_batch, 1),
    };
    store->unpacked->count = 0;
    return store;
}

void mp_sample_store_free(struct mp_sample_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->chunks->len; i++)
        g_free(g_array_index(store->chunks, struct packed_chunk, i).rows);
    g_array_unref(store->chunks);
    g_free(store->unpacked);
    g_free(store);
}
