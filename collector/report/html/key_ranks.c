#include "report/html/key_ranks.h"

#include "util/search.h"

struct ranked_key {
    uint64_t weight;
    size_t rank;
};

struct mp_key_ranks mp_key_ranks_new(struct mp_query *query)
{
    return (struct mp_key_ranks){mp_query_new_map(query),
                                 mp_query_new_array(query, sizeof(struct ranked_key)),
                                 mp_query_new_list(query)};
}

static struct ranked_key *entry_of(const struct mp_key_ranks *ranks, const void *key)
{
    size_t place = mp_number_map_get(ranks->places, (uintptr_t)key);
    return place ? &g_array_index(ranks->entries, struct ranked_key, place - 1) : NULL;
}

void mp_key_ranks_add(struct mp_key_ranks *ranks, const void *key, uint64_t weight)
{
    struct ranked_key *entry = entry_of(ranks, key);
    if (!entry) {
        g_array_append_vals(ranks->entries, &(struct ranked_key){.weight = weight}, 1);
        mp_number_map_set(ranks->places, (uintptr_t)key, ranks->entries->len);
        g_ptr_array_add(ranks->keys, (void *)key);
    } else {
        entry->weight += weight;
    }
}

static int heaviest_first(const void *left, const void *right, void *ranks)
{
    const struct ranked_key *a = entry_of(ranks, *(void *const *)left);
    const struct ranked_key *b = entry_of(ranks, *(void *const *)right);
    return MP_COMPARE(b->weight, a->weight);
}

void mp_key_ranks_finish(struct mp_key_ranks *ranks, size_t limit)
{
    GPtrArray *keys = ranks->keys;
    g_ptr_array_sort_with_data(keys, heaviest_first, ranks); /* a stable sort */
    for (size_t i = 0; i < keys->len; i++) {
        struct ranked_key *entry = entry_of(ranks, keys->pdata[i]);
        entry->rank = MIN(i, limit);
    }
    g_ptr_array_set_size(keys, (int)MIN(keys->len, limit));
}

size_t mp_key_ranks_get(const struct mp_key_ranks *ranks, const void *key)
{
    const struct ranked_key *entry = entry_of(ranks, key);
    return entry ? entry->rank : ranks->keys->len;
}
