#include "capture/sites/block_types.h"

#include "util/search.h"

#include <string.h>

enum { MOST_TYPES = 3, LEAST_PERCENT = 10 };

struct type_count {
    const char *type;
    uint64_t blocks;
};

static void count_blocks(GArray *counts, const struct mp_typed_blocks *blocks)
{
    for (guint i = 0; i < counts->len; i++) {
        struct type_count *count = &g_array_index(counts, struct type_count, i);
        if (count->type == blocks->type) {
            count->blocks += blocks->count;
            return;
        }
    }
    g_array_append_vals(counts, &(struct type_count){blocks->type, blocks->count}, 1);
}

static int commonest_first(const void *left, const void *right)
{
    const struct type_count *a = left, *b = right;
    return a->blocks != b->blocks ? MP_COMPARE(b->blocks, a->blocks) : strcmp(a->type, b->type);
}

static void set_type(void *site, void *array, void *strings)
{
    GArray *counts = array;
    g_array_sort(counts, commonest_first);
    const struct type_count *all = (const void *)counts->data;
    uint64_t total = 0;
    for (guint i = 0; i < counts->len; i++)
        total += all[i].blocks;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(counts->len, MOST_TYPES); i++) {
        if (all[i].blocks * 100 >= total * LEAST_PERCENT)
            g_string_append_printf(text, "%s%s", i ? ", " : "", all[i].type);
    }
    if (text->len)
        ((struct mp_alloc_site *)site)->type = g_string_chunk_insert_const(strings, text->str);
}

void mp_block_types_apply(const struct mp_profile *profile, struct mp_alloc_site *const *of_object,
                          GStringChunk *strings)
{
    g_autoptr(GHashTable) by_site =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < profile->typed_blocks->len; i++) {
        const struct mp_typed_blocks *blocks =
            &g_array_index(profile->typed_blocks, struct mp_typed_blocks, i);
        struct mp_alloc_site *site = of_object[mp_id_array_index(profile->objects, blocks->object)];
        GArray *counts = g_hash_table_lookup(by_site, site);
        if (!counts) {
            counts = g_array_new(false, false, sizeof(struct type_count));
            g_hash_table_insert(by_site, site, counts);
        }
        count_blocks(counts, blocks);
    }
    g_hash_table_foreach(by_site, set_type, strings);
}
