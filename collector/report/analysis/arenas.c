#include "report/analysis/arenas.h"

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
    if (site->via && g_str_has_prefix(site->via, "arenas of "))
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
    for (guint i = 0; i < samples->numbers->len; i++) {
        struct mp_sample sample = mp_site_sample(samples, i, MP_NEED(STACK));
        const struct mp_type *type = struct_of(annotations, &sample);
        if (type)
            mp_key_counts_add(types, (uintptr_t)type);
    }
    return mp_arenas_evidence(samples->site, types);
}

/* Looks among the parts from first on, and adds the wanted one if it is not there. */
static struct mp_arena_part *part_for(GArray *parts, guint first, struct mp_arena_part wanted)
{
    for (guint i = first; i < parts->len; i++) {
        struct mp_arena_part *part = &g_array_index(parts, struct mp_arena_part, i);
        if (part->function == wanted.function && part->type == wanted.type)
            return part;
    }
    g_array_append_val(parts, wanted);
    return &g_array_index(parts, struct mp_arena_part, parts->len - 1);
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
        for (guint k = 0, first = parts->len; wanted.evidence && k < samples->numbers->len; k++) {
            struct mp_sample sample = mp_site_sample(samples, k, fields);
            if (split != MP_SPLIT_BY_TYPE)
                wanted.function = mp_sites_accessor(query->sites, sample.stack);
            if (split != MP_SPLIT_BY_FUNCTION)
                wanted.type = struct_of(annotations, &sample);
            struct mp_arena_part *part = part_for(parts, first, wanted);
            mp_weight_add_sample(&part->weight, &sample);
            part->percent_of_arena = 100.0 * (double)part->weight.samples / samples->numbers->len;
        }
    }
    g_array_sort(parts, mp_weight_compare);
    return parts;
}
