#include "report/query/sample_store.h"

#include <string.h>

/* Neighbouring samples have close values. So a chunk of them keeps the least value of each field,
 * and a sample only the distances from those, in as few bits as the chunk needs. */
enum { CHUNK_SAMPLES = 1024 };

struct packed_field {
    int64_t least;
    uint64_t mask;
    uint16_t byte; /* where in a row the 64-bit word starts that holds the distance */
    uint8_t shift;
};

/* A row is one sample: a bit for each field that is known, and then the distances. */
struct packed_chunk {
    uint8_t *rows; /* followed by a spare word, since distances are accessed as whole words */
    size_t row_bytes;
    struct packed_field fields[MP_FIELD_COUNT];
};

struct mp_sample_store {
    const struct mp_profile *profile;
    struct mp_sample blank;
    uint32_t fields, count;
    GArray *chunks;
    struct mp_raw_sample *unpacked; /* the chunk that is being filled */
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

/* Gives the field its place in a row, from *next_bit on. */
static struct packed_field lay_out_field(const struct mp_raw_sample *samples, size_t count,
                                         enum mp_field field, unsigned *next_bit)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].known & UINT32_C(1) << field) {
            least = MIN(least, samples[i].values[field]);
            most = MAX(most, samples[i].values[field]);
        }
    }
    if (most <= least)
        return (struct packed_field){.least = least};
    unsigned bits = g_bit_storage((uint64_t)most - (uint64_t)least), first = *next_bit;
    if (first % 8 + bits > 64) /* it would not fit in one word */
        first += 8 - first % 8;
    *next_bit = first + bits;
    return (struct packed_field){least, UINT64_MAX >> (64 - bits), first / 8, first % 8};
}

static void pack_field(struct packed_chunk *chunk, const struct mp_raw_sample *samples,
                       size_t count, enum mp_field field)
{
    struct packed_field place = chunk->fields[field];
    uint8_t *word = chunk->rows + place.byte;
    for (size_t i = 0, step = chunk->row_bytes; i < count; i++, word += step) {
        if (samples[i].known & UINT32_C(1) << field)
            set_bits(word, ((uint64_t)samples[i].values[field] - place.least) << place.shift);
    }
}

static void pack_chunk(struct mp_sample_store *store, size_t count)
{
    const struct mp_raw_sample *samples = store->unpacked;
    struct packed_chunk chunk = {0};
    uint32_t present = 0;
    for (size_t i = 0; i < count; i++)
        present |= samples[i].known & store->fields;
    unsigned row_bits = MP_FIELD_COUNT;
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (present & UINT32_C(1) << field)
            chunk.fields[field] = lay_out_field(samples, count, field, &row_bits);
    }
    chunk.row_bytes = (row_bits + 7) / 8;
    chunk.rows = g_malloc0(count * chunk.row_bytes + sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        set_bits(chunk.rows + i * chunk.row_bytes, samples[i].known & present);
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (chunk.fields[field].mask)
            pack_field(&chunk, samples, count, field);
    }
    g_array_append_val(store->chunks, chunk);
}

void mp_sample_store_add(struct mp_sample_store *store, const struct mp_raw_sample *raw)
{
    store->unpacked[store->count++ % CHUNK_SAMPLES] = *raw;
    if (store->count % CHUNK_SAMPLES == 0)
        pack_chunk(store, CHUNK_SAMPLES);
}

void mp_sample_store_finish(struct mp_sample_store *store)
{
    pack_chunk(store, store->count % CHUNK_SAMPLES);
    g_clear_pointer(&store->unpacked, g_free);
}

static const struct packed_chunk *chunk_of(const struct mp_sample_store *store, uint32_t number)
{
    return &g_array_index(store->chunks, struct packed_chunk, number / CHUNK_SAMPLES);
}

static const uint8_t *row_of(const struct packed_chunk *chunk, uint32_t number)
{
    return chunk->rows + number % CHUNK_SAMPLES * chunk->row_bytes;
}

void mp_sample_store_read(const struct mp_sample_store *store, uint32_t number, uint32_t fields,
                          struct mp_sample *sample)
{
    const struct packed_chunk *chunk = chunk_of(store, number);
    const uint8_t *row = row_of(chunk, number);
    struct mp_raw_sample raw;
    raw.known = load_word(row) & fields;
    for (uint32_t rest = raw.known; rest; rest &= rest - 1) {
        enum mp_field field = __builtin_ctz(rest);
        const struct packed_field *place = &chunk->fields[field];
        uint64_t distance = load_word(row + place->byte) >> place->shift & place->mask;
        raw.values[field] = (int64_t)(place->least + distance);
    }
    *sample = store->blank;
    sample->number = number;
    mp_sample_decode(sample, &raw, fields, store->profile);
}

void mp_sample_store_prefetch(const struct mp_sample_store *store, uint32_t number)
{
    __builtin_prefetch(row_of(chunk_of(store, number), number));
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
        .blank = mp_sample_blank(profile),
        .fields = fields,
        .chunks = g_array_new(false, false, sizeof(struct packed_chunk)),
        .unpacked = g_new(struct mp_raw_sample, CHUNK_SAMPLES),
    };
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
