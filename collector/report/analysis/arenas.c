#include "report/analysis/arenas.h"

#include "binary/symbol/allocator_code.h"
#include "capture/sites/function_names.h"
#include "report/analysis/key_counts.h"
#include "report/query/site_index.h"

#include <string.h>

enum {
    LEAST_BLOCK_BYTES = 4000, /* a page, less a header */
    /* A struct and those nested in it are several types too, but seldom in so large a block. */
    LEAST_MIXED_BLOCK_BYTES = 64 << 10,
    LEAST_TYPES = 3,
    LEAST_TYPE_SAMPLES = 5,
};

static bool has_word(char **words, const char *const *wanted)
{
    for (char **word = words; *word; word++) {
        if (g_strv_contains(wanted, *word))
            return true;
    }
    return false;
}

/* A pool may as well hold threads or connections, so that word does not decide alone. */
static bool is_named_like_arena(const char *name)
{
    static const char *const arena_words[] = {"arena",   "arenas",  "slab",    "slabs",
                                              "obstack", "mempool", "bumpalo", NULL};
    static const char *const pool_words[] = {"pool", "region", "zone", "bump", NULL};
    static const char *const memory_words[] = {"alloc", "allocate", "malloc", "palloc",
                                               "mem",   "memory",   "chunk",  "block",
                                               "grow",  "refill",   NULL};
    g_autofree char *function = g_strndup(name, strcspn(name, "("));
    g_auto(GStrv) words = mp_name_words(function);
    return has_word(words, arena_words) ||
           (has_word(words, pool_words) && has_word(words, memory_words));
}

const char *mp_arenas_evidence(const struct mp_alloc_site *site, const GArray *types)
{
    const struct mp_allocations *allocations = &site->allocations;
    uint64_t block_bytes = allocations->calls ? allocations->bytes / allocations->calls : 0;
    if ((site->via && g_str_has_prefix(site->via, "arenas of ")) ||
        (site->kind == MP_MEMORY_ANON && mp_allocator_is_heap_name(site->name)))
        return "an allocator maps it";
    if (site->kind == MP_MEMORY_ANON && mp_language_is_heap(site->name))
        return "a language's run time divides it up";
    if (MAX(block_bytes, site->bytes) >= LEAST_BLOCK_BYTES && is_named_like_arena(site->name))
        return "its name says so";
    bool is_mixed =
        types && types->len >= LEAST_TYPES &&
        g_array_index(types, struct mp_key_count, LEAST_TYPES - 1).count >= LEAST_TYPE_SAMPLES;
    return is_mixed && block_bytes >= LEAST_MIXED_BLOCK_BYTES ? "it holds many types" : NULL;
}

static const struct mp_type *struct_of(const struct mp_annotations *annotations,
                                       const struct mp_sample *sample)
{
    return mp_annotation_struct(mp_annotations_of_location(annotations, sample->stack->location));
}

static const char *find_evidence(const struct mp_annotations *annotations,
                                 const struct mp_site_samples *samples)
{
    g_autoptr(GArray) types = mp_key_counts_new();
    struct mp_site_cursor cursor = {samples, .fields = MP_NEED(STACK)};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        const struct mp_type *type = struct_of(annotations, sample);
        if (type)
            mp_key_counts_add(types, (uintptr_t)type);
    }
    return mp_arenas_evidence(samples->site, types);
}

struct part_totals {
    struct mp_arena_part part;
    GArray *running; /* counts the functions that the samples were in */
};

static unsigned hash_part(const void *pointer)
{
    const struct mp_arena_part *part = pointer;
    return g_direct_hash(part->function) * 31 + g_direct_hash(part->type);
}

static gboolean is_same_part(const void *left, const void *right)
{
    const struct mp_arena_part *a = left, *b = right;
    return a->function == b->function && a->type == b->type;
}

/* wanted has the site and the evidence. */
static void split_site(struct mp_query *query, const struct mp_annotations *annotations,
                       const struct mp_site_samples *samples, enum mp_arena_split split,
                       struct mp_arena_part wanted, GArray *parts)
{
    uint32_t fields = mp_query_available(query, MP_NEED(STACK) | MP_NEED(LATENCY));
    g_autoptr(GHashTable) known = g_hash_table_new(hash_part, is_same_part);
    g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(g_free);
    struct mp_site_cursor cursor = {samples, .fields = fields};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        if (split != MP_SPLIT_BY_TYPE)
            wanted.function = mp_sites_accessor(query->sites, sample->stack);
        if (split != MP_SPLIT_BY_FUNCTION)
            wanted.type = struct_of(annotations, sample);
        struct part_totals *totals = g_hash_table_lookup(known, &wanted);
        if (!totals) {
            totals = g_memdup2(&(struct part_totals){wanted, mp_key_counts_new()}, sizeof *totals);
            g_hash_table_add(known, totals);
            g_ptr_array_add(in_order, totals);
        }
        mp_weight_add_sample(&totals->part.weight, sample);
        if (wanted.function)
            mp_key_counts_add(totals->running,
                              (uintptr_t)mp_sites_running_function(query->sites, sample->stack));
    }
    for (guint i = 0; i < in_order->len; i++) {
        struct part_totals *totals = in_order->pdata[i];
        struct mp_arena_part *part = &totals->part;
        const struct mp_function *running = (void *)mp_key_counts_commonest(totals->running).key;
        part->callee = running != part->function ? running : NULL;
        part->percent_of_arena = 100.0 * (double)part->weight.samples / samples->numbers->len;
        g_array_append_vals(parts, part, 1);
        g_array_unref(totals->running);
    }
}

GArray *mp_arenas_split(struct mp_query *query, enum mp_arena_split split, struct mp_error *err)
{
    uint32_t fields = mp_query_available(query, MP_NEED(STACK) | MP_NEED(LATENCY));
    const struct mp_annotations *annotations = mp_annotations_of(query, err);
    const struct mp_site_index *index = annotations ? mp_site_index_of(query, fields, err) : NULL;
    if (!index)
        return NULL;
    GArray *parts = g_array_new(false, false, sizeof(struct mp_arena_part));
    for (guint i = 0; i < index->sampled->len; i++) {
        const struct mp_site_samples *samples = index->sampled->pdata[i];
        struct mp_arena_part wanted = {.site = samples->site,
                                       .evidence = find_evidence(annotations, samples)};
        if (wanted.evidence)
            split_site(query, annotations, samples, split, wanted, parts);
    }
    g_array_sort(parts, mp_weight_compare);
    return parts;
}
