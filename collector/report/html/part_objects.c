/* part_objects.c: the heaviest sites, and how they and all the samples spread over time. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"
#include "report/output/look_alikes.h"

enum { MAX_FRAMES = 40, SITES_WITH_WHOLE_STACKS = 100, FRAMES_OF_OTHERS = 8 };

struct time_series {
    const struct mp_html_overview *overview;
    struct mp_count_grid *samples, *weights; /* by site, with a last row for the other sites */
    struct mp_count_grid *activity, *all_samples;
};

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct time_series *series = context;
    const struct mp_alloc_site *site = mp_query_site(series->overview->query, sample);
    size_t bin = mp_html_bin(series->overview, sample);
    uint64_t weight = mp_query_weight(series->overview->query, sample);
    *mp_count_grid_at(series->activity, mp_html_activity(sample), bin) += weight;
    ++*mp_count_grid_at(series->all_samples, 0, bin);
    if (site) {
        size_t rank = mp_key_ranks_get(&series->overview->sites, site);
        ++*mp_count_grid_at(series->samples, rank, bin);
        *mp_count_grid_at(series->weights, rank, bin) += weight;
    }
    return true;
}

/* Innermost first. A final null means that further frames are missing. */
static json_t *describe_stack(const struct mp_stack *stack, size_t max_frames)
{
    json_t *frames = json_array();
    for (; stack; stack = stack->caller) {
        for (size_t i = 0; i < stack->location->frame_count; i++) {
            const struct mp_frame *frame = &stack->location->frames[i];
            if (json_array_size(frames) == max_frames) {
                json_array_append_new(frames, json_null());
                return frames;
            }
            json_array_append_new(frames, json_pack("[oo]", mp_html_symbol(frame->function->name),
                                                    mp_html_source_line(frame)));
        }
        if (!stack->caller && !stack->complete)
            json_array_append_new(frames, json_null());
    }
    return frames;
}

static json_t *count_if(bool known, uint64_t count)
{
    return known ? json_integer((json_int_t)count) : json_null();
}

static json_t *describe_site(const struct mp_alloc_site *site, bool needs_whole_name, json_t *stack)
{
    const struct mp_allocations *allocations = &site->allocations;
    bool allocated = allocations->parts > 0;
    uint64_t bytes = allocated ? allocations->peak_bytes : site->bytes;
    /* clang-format off */
    return json_pack("{so so so so so so so so so so sb si so}",
        "name",        needs_whole_name ? mp_html_text(site->name) : mp_html_symbol(site->name),
        "kind",        mp_html_text(mp_memory_kind_name(site->kind)),
        "via",         mp_html_symbol(site->via),
        "variable",    mp_html_text(site->variable),
        "type",        mp_html_symbol(site->type),
        "file",        mp_html_text(site->file),
        "module",      mp_html_text(site->module),
        "bytes",       count_if(allocated || bytes > 0, bytes),
        "blocks",      count_if(allocated, allocations->peak_blocks),
        "allocations", count_if(allocated, allocations->calls),
        "exact",       mp_site_peak_is_exact(site),
        "stacks",      (int)site->stack_count,
        "stack",       stack);
    /* clang-format on */
}

/* A site's stack is that of its most sampled object. */
static json_t *describe_sites(const struct mp_html_overview *overview)
{
    const GPtrArray *sites = overview->sites.keys, *objects = overview->objects.keys;
    g_autofree const struct mp_stack **stacks = g_new0(const struct mp_stack *, sites->len + 1);
    for (size_t i = objects->len; i-- > 0;) {
        const struct mp_object *object = objects->pdata[i];
        const struct mp_alloc_site *site = mp_sites_of_object(overview->query->sites, object);
        stacks[mp_key_ranks_get(&overview->sites, site)] = object->stack;
    }
    json_t *list = json_array();
    g_autoptr(GHashTable) names = mp_look_alikes_new();
    for (size_t i = 0; i < sites->len; i++) {
        const struct mp_alloc_site *site = sites->pdata[i];
        size_t frames = i < SITES_WITH_WHOLE_STACKS ? MAX_FRAMES : FRAMES_OF_OTHERS;
        json_array_append_new(list, describe_site(site, mp_look_alikes_add(names, site->name),
                                                  describe_stack(stacks[i], frames)));
    }
    return list;
}

json_t *mp_html_objects(const struct mp_html_overview *overview, struct mp_error *err)
{
    size_t rows = overview->sites.keys->len + 1;
    g_autofree struct mp_count_grid *samples = mp_count_grid_new(rows, overview->bins);
    g_autofree struct mp_count_grid *weights = mp_count_grid_new(rows, overview->bins);
    g_autofree struct mp_count_grid *activity =
        mp_count_grid_new(MP_HTML_ACTIVITIES, overview->bins);
    g_autofree struct mp_count_grid *all_samples = mp_count_grid_new(1, overview->bins);
    struct time_series series = {overview, samples, weights, activity, all_samples};
    if (!mp_html_scan(overview, 0, count_sample, &series, err))
        return NULL;
    bool by_latency = mp_query_weighs_latency(overview->query);
    return json_pack("{so so so? so so}", "sites", describe_sites(overview), "samples",
                     mp_count_grid_json(samples), "weights",
                     by_latency ? mp_count_grid_json(weights) : NULL, "activity",
                     mp_count_grid_json(activity), "allSamples", mp_count_grid_json(all_samples));
}
