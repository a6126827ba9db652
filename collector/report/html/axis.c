#include "report/html/axis.h"

#include "report/html/json_strings.h"
#include "util/hash.h"
#include "util/search.h"

/* Addresses are collected in chunks of 1 MiB. A gap wider than a chunk is left out. */
enum { CHUNK_BITS = 20 };

struct axis_span {
    uint32_t process_id;
    uint32_t first_block, last_block;
    uint64_t first, last; /* addresses */
    uint64_t position;    /* of first, in bytes along the axis */
};

static guint hash_chunk(const void *key)
{
    const struct axis_span *span = key;
    return mp_hash_bits((span->first >> CHUNK_BITS) + ((uint64_t)span->process_id << 44), 32);
}

static gboolean same_chunk(const void *left, const void *right)
{
    const struct axis_span *a = left, *b = right;
    return a->process_id == b->process_id && a->first >> CHUNK_BITS == b->first >> CHUNK_BITS;
}

static struct axis_span span_of(const struct mp_sample *sample)
{
    uint64_t address = sample->access.address;
    return (struct axis_span){
        sample->thread->process->id, sample->block_id, sample->block_id, address, address, 0};
}

GHashTable *mp_html_extent_new(struct mp_query *query)
{
    GHashTable *extent = g_hash_table_new_full(hash_chunk, same_chunk, g_free, NULL);
    return mp_query_own(query, extent, (GDestroyNotify)g_hash_table_unref);
}

void mp_html_extent_add(GHashTable *extent, const struct mp_sample *sample)
{
    struct axis_span point = span_of(sample);
    struct axis_span *chunk = g_hash_table_lookup(extent, &point);
    if (!chunk) {
        g_hash_table_add(extent, g_memdup2(&point, sizeof point));
    } else if (point.first < chunk->first) {
        chunk->first = point.first;
        chunk->first_block = point.first_block;
    } else if (point.last > chunk->last) {
        chunk->last = point.last;
        chunk->last_block = point.last_block;
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct axis_span *a = left, *b = right;
    int by_process = MP_COMPARE(a->process_id, b->process_id);
    return by_process ? by_process : MP_COMPARE(a->first, b->first);
}

/* A gap inside one block is kept, because it shows that part of the block was not sampled. */
static bool continues(const struct axis_span *span, const struct axis_span *next)
{
    return span->process_id == next->process_id &&
           ((next->first - span->last) >> CHUNK_BITS == 0 || span->last_block == next->first_block);
}

static GArray *join_chunks(struct mp_query *query, GHashTable *extent)
{
    GArray *spans = mp_query_new_array(query, sizeof(struct axis_span));
    GList *chunks = g_list_sort(g_hash_table_get_keys(extent), compare_spans);
    for (GList *link = chunks; link; link = link->next) {
        const struct axis_span *chunk = link->data;
        struct axis_span *previous =
            spans->len ? &g_array_index(spans, struct axis_span, spans->len - 1) : NULL;
        if (previous && continues(previous, chunk)) {
            previous->last = chunk->last;
            previous->last_block = chunk->last_block;
        } else {
            g_array_append_vals(spans, chunk, 1);
        }
    }
    g_list_free(chunks);
    return spans;
}

void mp_html_axis_init(struct mp_html_axis *axis, struct mp_query *query, GHashTable *extent,
                       uint64_t min_step_bytes, size_t max_steps)
{
    *axis =
        (struct mp_html_axis){.spans = join_chunks(query, extent), .step_bytes = min_step_bytes};
    uint64_t bytes = 0;
    for (size_t i = 0; i < axis->spans->len; i++) {
        struct axis_span *span = &g_array_index(axis->spans, struct axis_span, i);
        span->first &= ~(min_step_bytes - 1);
        span->last |= min_step_bytes - 1;
        span->position = bytes;
        bytes += span->last - span->first + 1;
    }
    uint64_t last_position = bytes ? bytes - 1 : 0;
    while (last_position / axis->step_bytes >= max_steps)
        axis->step_bytes *= 2;
    axis->steps = last_position / axis->step_bytes + 1;
}

static bool starts_at_or_before(const void *spans, size_t index, const void *point)
{
    return compare_spans((const struct axis_span *)spans + index, point) <= 0;
}

size_t mp_html_axis_step(const struct mp_html_axis *axis, const struct mp_sample *sample)
{
    struct axis_span point = span_of(sample);
    if (axis->spans->len == 0)
        return 0;
    size_t count =
        mp_count_before(axis->spans->data, axis->spans->len, starts_at_or_before, &point);
    const struct axis_span *span = &g_array_index(axis->spans, struct axis_span, MAX(count, 1) - 1);
    return MIN((span->position + point.first - span->first) / axis->step_bytes, axis->steps - 1);
}

json_t *mp_html_axis_json(const struct mp_html_axis *axis)
{
    json_t *addresses = json_array();
    const GArray *spans = axis->spans;
    for (size_t step = 0, i = 0; spans->len > 0 && step < axis->steps; step++) {
        uint64_t position = step * axis->step_bytes;
        while (i + 1 < spans->len &&
               g_array_index(spans, struct axis_span, i + 1).position <= position)
            i++;
        const struct axis_span *span = &g_array_index(spans, struct axis_span, i);
        json_array_append_new(addresses, mp_html_address(span->first + position - span->position));
    }
    return json_pack("{so sI si}", "addresses", addresses, "stepBytes",
                     (json_int_t)axis->step_bytes, "spans", (int)spans->len);
}
