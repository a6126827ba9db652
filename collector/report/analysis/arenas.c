#include "report/analysis/arenas.h"

#include "capture/sites/function_names.h"
#include "report/analysis/key_counts.h"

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
    static const char *const sure[] = {"arena",   "arenas",  "slab",    "slabs",
                                       "obstack", "mempool", "bumpalo", NULL};
    static const char *const stores[] = {"pool", "region", "zone", "bump", NULL};
    static const char *const supplies[] = {"alloc", "allocate", "malloc", "palloc", "mem", "memory",
                                           "chunk", "block",    "grow",   "refill", NULL};
    g_autofree char *function = g_strndup(name, strcspn(name, "("));
    g_auto(GStrv) words = mp_name_words(function);
    return has_word(words, sure) || (has_word(words, stores) && has_word(words, supplies));
}

const char *mp_arenas_evidence(const struct mp_alloc_site *site, const GArray *types)
{
    const struct mp_allocations *allocations = &site->allocations;
    uint64_t block_bytes = allocations->calls ? allocations->bytes / allocations->calls : 0;
    if (site->via && g_str_has_prefix(site->via, "arenas of "))
        return "an allocator maps it";
    if (MAX(block_bytes, site->bytes) >= LEAST_BLOCK_BYTES && is_named_like_arena(site->name))
        return "its name says so";
    bool is_mixed =
        types && types->len >= LEAST_TYPES &&
        g_array_index(types, struct mp_vote, LEAST_TYPES - 1).count >= LEAST_TYPE_SAMPLES;
    return is_mixed && block_bytes >= LEAST_MIXED_BLOCK_BYTES ? "it holds many types" : NULL;
}

static const char *find_evidence(const struct mp_site_samples *history)
{
    g_autoptr(GArray) types = mp_votes_new();
    for (guint i = 0; i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        if (sighting->type)
            mp_votes_add(types, (uintptr_t)sighting->type);
    }
    return mp_arenas_evidence(history->site, types);
}

static void split_arena(GArray *parts, const struct mp_object_samples *sightings,
                        const struct mp_site_samples *history, unsigned split)
{
    const char *evidence = find_evidence(history);
    guint first = parts->len;
    for (guint i = 0; evidence && i < history->sightings->len; i++) {
        const struct mp_object_sample *sighting = history->sightings->pdata[i];
        struct mp_arena_part wanted = {.site = history->site,
                                       .function =
                                           split & MP_SPLIT_BY_FUNCTION ? sighting->accessor : NULL,
                                       .type = split & MP_SPLIT_BY_TYPE ? sighting->type : NULL,
                                       .evidence = evidence};
        guint index = first;
        while (index < parts->len &&
               (g_array_index(parts, struct mp_arena_part, index).function != wanted.function ||
                g_array_index(parts, struct mp_arena_part, index).type != wanted.type))
            index++;
        g_array_append_vals(parts, &wanted, index == parts->len);
        struct mp_arena_part *part = &g_array_index(parts, struct mp_arena_part, index);
        mp_sample_sum_add(&part->load, sightings, sighting);
        part->percent_of_arena = 100.0 * (double)part->load.samples / history->sightings->len;
    }
}

GArray *mp_arenas_split(const struct mp_object_samples *sightings, unsigned split)
{
    GArray *parts = g_array_new(false, false, sizeof(struct mp_arena_part));
    for (guint i = 0; i < sightings->histories->len; i++)
        split_arena(parts, sightings, sightings->histories->pdata[i], split);
    g_array_sort(parts, mp_sample_sum_heaviest_first);
    return parts;
}
