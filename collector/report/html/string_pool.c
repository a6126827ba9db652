#include "report/html/string_pool.h"

#include "report/html/json_strings.h"
#include "util/number_map.h"

#include <string.h>

enum { SORT_DIGITS = 20 };

struct pooled_string {
    json_t *shown;
    const char *sort_key; /* made on first use */
    json_int_t index;     /* in the page; 0 until it is used */
};

/* The list with id 0 is empty. */
struct pooled_list {
    uint32_t first, rest;
    json_int_t index;
};

struct mp_string_pool {
    GHashTable *site_names;
    GStringChunk *chunk;
    GHashTable *ids[2];             /* of texts and of symbols */
    struct mp_number_map *list_ids; /* by first and rest */
    GArray *strings, *lists;
    json_t *used_strings, *used_lists;
};

struct mp_string_pool *mp_string_pool_new(GHashTable *site_names)
{
    struct mp_string_pool pool = {
        site_names,
        g_string_chunk_new(1 << 16),
        {g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)},
        mp_number_map_new(),
        g_array_set_size(g_array_new(false, true, sizeof(struct pooled_string)), 1),
        g_array_set_size(g_array_new(false, true, sizeof(struct pooled_list)), 1),
        json_pack("[s]", ""),
        json_pack("[ii]", 0, 0),
    };
    return g_memdup2(&pool, sizeof pool);
}

static struct pooled_string *string_at(const struct mp_string_pool *pool, uint32_t id)
{
    return &g_array_index(pool->strings, struct pooled_string, id);
}

static struct pooled_list *list_at(const struct mp_string_pool *pool, uint32_t id)
{
    return &g_array_index(pool->lists, struct pooled_list, id);
}

void mp_string_pool_free(struct mp_string_pool *pool)
{
    for (uint32_t id = 0; id < pool->strings->len; id++)
        json_decref(string_at(pool, id)->shown);
    json_decref(pool->used_lists);
    json_decref(pool->used_strings);
    g_array_unref(pool->lists);
    g_array_unref(pool->strings);
    mp_number_map_free(pool->list_ids);
    g_hash_table_unref(pool->ids[0]);
    g_hash_table_unref(pool->ids[1]);
    g_string_chunk_free(pool->chunk);
    g_free(pool);
}

uint32_t mp_string_pool_add(struct mp_string_pool *pool, const char *text, bool is_symbol)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(pool->ids[is_symbol], text));
    if (id)
        return id;
    json_t *site = json_copy(g_hash_table_lookup(pool->site_names, text));
    struct pooled_string string = {.shown = site        ? site
                                            : is_symbol ? mp_html_symbol(text)
                                                        : mp_html_text(text)};
    id = pool->strings->len;
    g_array_append_val(pool->strings, string);
    g_hash_table_insert(pool->ids[is_symbol], g_string_chunk_insert(pool->chunk, text),
                        GUINT_TO_POINTER(id));
    return id;
}

uint32_t mp_string_pool_add_list(struct mp_string_pool *pool, const GPtrArray *symbols)
{
    uint32_t id = 0;
    for (size_t i = symbols->len; i-- > 0;) {
        struct pooled_list list = {mp_string_pool_add(pool, symbols->pdata[i], true), .rest = id};
        uint64_t key = (uint64_t)list.first << 32 | list.rest;
        id = mp_number_map_get(pool->list_ids, key);
        if (!id) {
            id = pool->lists->len;
            g_array_append_val(pool->lists, list);
            mp_number_map_set(pool->list_ids, key, id);
        }
    }
    return id;
}

/* In lower case, and with numbers padded so that 9 comes before 10. */
static const char *sort_key(struct mp_string_pool *pool, uint32_t id)
{
    struct pooled_string *string = string_at(pool, id);
    if (string->sort_key)
        return string->sort_key;
    g_autofree char *lower = g_utf8_strdown(json_string_value(string->shown), -1);
    g_autoptr(GString) key = g_string_new(NULL);
    for (const char *text = lower; *text;) {
        size_t digits = strspn(text, G_CSET_DIGITS);
        size_t length = digits ? digits : strcspn(text, G_CSET_DIGITS);
        for (size_t i = digits; digits && i < SORT_DIGITS; i++)
            g_string_append_c(key, '0');
        g_string_append_len(key, text, (gssize)length);
        text += length;
    }
    return string->sort_key = g_string_chunk_insert(pool->chunk, key->str);
}

int mp_string_pool_compare(struct mp_string_pool *pool, uint32_t left, uint32_t right)
{
    return left == right ? 0 : strcmp(sort_key(pool, left), sort_key(pool, right));
}

int mp_string_pool_compare_lists(struct mp_string_pool *pool, uint32_t left, uint32_t right)
{
    while (left && right && left != right) {
        const struct pooled_list *a = list_at(pool, left), *b = list_at(pool, right);
        int order = mp_string_pool_compare(pool, a->first, b->first);
        if (order)
            return order;
        left = a->rest;
        right = b->rest;
    }
    return (left != 0) - (right != 0);
}

json_int_t mp_string_pool_use(struct mp_string_pool *pool, uint32_t id)
{
    struct pooled_string *string = string_at(pool, id);
    if (id && !string->index) {
        string->index = (json_int_t)json_array_size(pool->used_strings);
        json_array_append(pool->used_strings, string->shown);
    }
    return string->index;
}

json_int_t mp_string_pool_use_list(struct mp_string_pool *pool, uint32_t id)
{
    /* Each new link is followed by its rest, unless that is in the page already. */
    for (struct pooled_list *list = list_at(pool, id); list->first && !list->index;) {
        struct pooled_list *rest = list_at(pool, list->rest);
        list->index = (json_int_t)json_array_size(pool->used_lists) / 2;
        json_array_append_new(pool->used_lists,
                              json_integer(mp_string_pool_use(pool, list->first)));
        json_array_append_new(
            pool->used_lists,
            json_integer(list->rest && !rest->index ? 1 : rest->index - list->index));
        list = rest;
    }
    return list_at(pool, id)->index;
}

void mp_string_pool_describe(const struct mp_string_pool *pool, json_t *object)
{
    json_object_set(object, "strings", pool->used_strings);
    json_object_set(object, "lists", pool->used_lists);
}
