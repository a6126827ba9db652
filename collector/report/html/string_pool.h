/* string_pool.h: the texts and lists of texts in the page's tables, each stored once. Lists share
 * their ends, as stacks do their outer callers. The page gets only those that are used. The caller
 * owns a pool. Use from one thread. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_string_pool;

/* Borrows site_names; see mp_html_overview. */
struct mp_string_pool *mp_string_pool_new(GHashTable *site_names);
void mp_string_pool_free(struct mp_string_pool *pool);

/* These return ids, which are never 0 for a text. A symbol is shortened, as by mp_html_symbol. */
uint32_t mp_string_pool_add(struct mp_string_pool *pool, const char *text, bool is_symbol);
uint32_t mp_string_pool_add_list(struct mp_string_pool *pool, const GPtrArray *symbols);

/* In the order of sortKey in page/table.js, which has to agree on what comes first. */
int mp_string_pool_compare(struct mp_string_pool *pool, uint32_t left, uint32_t right);
int mp_string_pool_compare_lists(struct mp_string_pool *pool, uint32_t left, uint32_t right);

/* Put it into the page, and return its index there. */
json_int_t mp_string_pool_use(struct mp_string_pool *pool, uint32_t id);
json_int_t mp_string_pool_use_list(struct mp_string_pool *pool, uint32_t id);
/* Adds `strings` and `lists` to the object; see Tables in page/data.d.ts. */
void mp_string_pool_describe(const struct mp_string_pool *pool, json_t *object);
