/* symbolizer_state.h: the state behind symbolizer.h, which is private to symbolizer.c and
 * symbolizer_warnings.c. */
#pragma once

#include "binary/symbol/call_receivers.h"
#include "capture/symbol_ids.h"
#include "record/write/spin_loops.h"
#include "record/write/symbolizer.h"
#include "record/write/timed_rows.h"

struct module_names {
    struct mp_opened_module file;
    struct mp_names *names;         /* NULL until needed, and after the module is closed */
    struct mp_receivers *receivers; /* NULL until needed too */
    GHashTable *regions;            /* see mp_region_cache_new; lives as long as names */
    bool readable, has_symbols, has_lines;
    const struct mp_debug *debug;      /* belongs to names */
    char *debug_warning;               /* NULL unless a part of its DWARF could not be read */
    uint64_t samples, unnamed_samples; /* in its code, or in blocks that it allocated */
};

/* The linker may fold identical functions into one piece of code. Such code gets an extra location
 * for each of them that a caller is seen to call. So the location ids in the capture differ from
 * those that the writer assigned, which are called place ids here. */
struct named_location {
    uint64_t address;
    struct mp_spin *spin; /* the spin loop that it is in, once annotated; may be NULL */
    uint32_t module_id, function_number;
    bool named, annotated, is_shared, was_sampled, call_examined;
};

struct mp_symbolizer {
    struct mp_debug_search search;
    char **debug_dirs;
    struct mp_symbol_ids *ids;
    GHashTable *spins;
    struct mp_timed_rows *timed;
    GArray *modules;               /* by id; the first stands for code outside any file */
    GArray *locations;             /* by id */
    GArray *ids_of_places;         /* location ids, by place id */
    GArray *ids_of_stacks;         /* the id of each stack's innermost location */
    GArray *callers_of_stacks;     /* stack ids; 0 for none */
    GArray *stacks_in_scripts;     /* 1 for each stack that has a script's frame */
    GHashTable *ids_of_folded;     /* location ids, by function number and shared location id */
    GHashTable *annotated_globals; /* their object ids */
    GHashTable *examined_stacks;   /* their ids */
    GArray *frames;
    GHashTable *warnings; /* the texts about modules that the capture has now */
    uint64_t samples;
    atomic_ullong *progress;
    bool hurried;
};

static inline struct module_names *module_by_id(const struct mp_symbolizer *symbolizer, uint32_t id)
{
    return &g_array_index(symbolizer->modules, struct module_names, id);
}

static inline uint32_t mapped_id(const GArray *map, uint64_t key)
{
    return key < map->len ? g_array_index(map, uint32_t, key) : 0;
}

static inline struct named_location *location_by_id(const struct mp_symbolizer *symbolizer,
                                                    uint32_t id)
{
    return &g_array_index(symbolizer->locations, struct named_location, id);
}

/* unnamed_data_in is the module in whose unnamed data the sample fell, or 0. */
void mp_symbolizer_count_sample(struct mp_symbolizer *symbolizer,
                                const struct mp_queued_sample *sample, uint32_t unnamed_data_in);
void mp_symbolizer_review_warnings(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                                   bool is_last);
