/* part_objects.c: the heaviest sites, and how they and all the samples spread over time. */
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum { MAX_STACKS = 500, MAX_FRAMES = 40, SITES_WITH_WHOLE_STACKS = 100, FRAMES_OF_OTHERS = 8 };

struct time_series {
    const struct mp_html_overview *overview;
    struct mp_count_grid *samples, *weights, *waiting; /* by site, with a last row for the others */
    struct mp_count_grid *activity, *all_samples;
};

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct time_series *series = context;
    const struct mp_alloc_site *site = mp_query_site(series->overview->query, sample);
    size_t bin = mp_html_bin(series->overview, sample);
    mp_html_count_activity(series->overview, sample, series->activity, 0);
    ++*mp_count_grid_at(series->all_samples, 0, bin);
    if (site) {
        size_t rank = mp_key_ranks_get(&series->overview->sites, site);
        ++*mp_count_grid_at(series->samples, rank, bin);
        *mp_count_grid_at(series->weights, rank, bin) +=
            mp_query_weight(series->overview->query, sample);
        *mp_count_grid_at(series->waiting, rank, bin) +=
            mp_html_waiting(series->overview, sample, MP_WAITING_OF_DATA);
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

/* A site's stack is that of its most sampled object. */
static json_t *describe_stacks(const struct mp_html_overview *overview)
{
    const GPtrArray *sites = overview->sites.keys, *objects = overview->objects.keys;
    g_autofree const struct mp_stack **stacks = g_new0(const struct mp_stack *, sites->len + 1);
    for (size_t i = objects->len; i-- > 0;) {
        const struct mp_object *object = objects->pdata[i];
        const struct mp_alloc_site *site = mp_sites_of_object(overview->query->sites, object);
        stacks[mp_key_ranks_get(&overview->sites, site)] = object->stack;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(sites->len, MAX_STACKS); i++) {
        size_t frames = i < SITES_WITH_WHOLE_STACKS ? MAX_FRAMES : FRAMES_OF_OTHERS;
        json_array_append_new(list, describe_stack(stacks[i], frames));
    }
    return list;
}

json_t *mp_html_objects(const struct mp_html_overview *overview, struct mp_error *err)
{
    const GPtrArray *sites = overview->sites.keys;
    size_t bins = overview->bins;
    g_autofree struct mp_count_grid *samples = mp_count_grid_new(sites->len + 1, bins);
    g_autofree struct mp_count_grid *weights = mp_count_grid_new(sites->len + 1, bins);
    g_autofree struct mp_count_grid *waiting = mp_count_grid_new(sites->len + 1, bins);
    g_autofree struct mp_count_grid *activity = mp_count_grid_new(MP_HTML_ACTIVITIES, bins);
    g_autofree struct mp_count_grid *all_samples = mp_count_grid_new(1, bins);
    struct time_series series = {overview, samples, weights, waiting, activity, all_samples};
    if (!mp_html_scan(overview, 0, count_sample, &series, err))
        return NULL;
    json_t *names = json_array();
    for (size_t i = 0; i < sites->len; i++)
        json_array_append_new(names, mp_html_site_name(overview, sites->pdata[i]));
    bool by_latency = mp_query_weighs_latency(overview->query);
    /* clang-format off */
    return json_pack("{so so so so? so so so}",
        "names",      names,
        "stacks",     describe_stacks(overview),
        "samples",    mp_count_grid_json(samples),
        "weights",    by_latency ? mp_count_grid_json(weights) : NULL,
        "waiting",    mp_count_grid_json(waiting),
        "activity",   mp_count_grid_json(activity),
        "allSamples", mp_count_grid_json(all_samples));
    /* clang-format on */
}
