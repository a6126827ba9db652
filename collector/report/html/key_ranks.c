#include "report/html/key_ranks.h"

#include "util/search.h"

struct ranked_key {
    uint64_t weight;
    size_t rank;
};

struct mp_key_ranks mp_key_ranks_new(struct mp_query *query)
{
    GHashTable *entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return (struct mp_key_ranks){mp_query_own(query, entries, (GDestroyNotify)g_hash_table_unref),
                                 mp_query_new_list(query)};
}

void mp_key_ranks_add(struct mp_key_ranks *ranks, const void *key, uint64_t weight)
{
    struct ranked_key *entry = g_hash_table_lookup(ranks->entries, key);
    if (!entry) {
        entry = g_new0(struct ranked_key, 1);
        g_hash_table_insert(ranks->entries, (void *)key, entry);
        g_ptr_array_add(ranks->keys, (void *)key);
    }
    entry->weight += weight;
}

static int heaviest_first(const void *left, const void *right, void *entries)
{
    const struct ranked_key *a = g_hash_table_lookup(entries, *(void *const *)left);
    const struct ranked_key *b = g_hash_table_lookup(entries, *(void *const *)right);
    return MP_COMPARE(b->weight, a->weight);
}

void mp_key_ranks_finish(struct mp_key_ranks *ranks, size_t limit)
{
    GPtrArray *keys = ranks->keys;
    g_ptr_array_sort_with_data(keys, heaviest_first, ranks->entries); /* a stable sort */
    for (size_t i = 0; i < keys->len; i++) {
        struct ranked_key *entry = g_hash_table_lookup(ranks->entries, keys->pdata[i]);
        entry->rank = MIN(i, limit);
    }
    g_ptr_array_set_size(keys, (int)MIN(keys->len, limit));
}

size_t mp_key_ranks_get(const struct mp_key_ranks *ranks, const void *key)
{
    const struct ranked_key *entry = g_hash_table_lookup(ranks->entries, key);
    return entry ? entry->rank : ranks->keys->len;
}
