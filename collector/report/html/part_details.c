/* details.c: for each of the heaviest sites, the code that accessed it, and where and when each
 * thread did. One scan finds the axes, and a second fills the grids. */
#include "report/html/axis.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum {
    MAX_SITES = 32,
    MAX_PLACES = 20,
    MAX_THREADS = 32,
    HEAT_ROWS = 64,
    HEAT_MIN_BYTES = 8,
    HEAT_COLOURS = 8, /* the last is for all further threads */
    PAGE_COLUMNS = 128,
    PAGE_BYTES = 4096,
};

/* The program's own line, and the library or inlined code under it that made the access. */
struct place {
    const struct mp_frame *own, *inner;
};

struct detail {
    struct mp_html_podium places, threads;
    GHashTable *extent;
    struct mp_html_axis rows, columns;
    struct mp_html_grid *code, *heat, *pages;
    uint64_t unplaced, estimated;
};

struct details {
    const struct mp_html_survey *survey;
    struct detail of_rank[MAX_SITES];
    size_t count;
    GHashTable *places;         /* by a text that is the same for instructions of one line */
    GHashTable *place_of_stack; /* a cache */
};

static const struct mp_frame *find_frame(const struct mp_stack *stack,
                                         const struct mp_function *function)
{
    for (const struct mp_stack *call = stack; call; call = call->caller) {
        for (size_t i = 0; i < call->location->frame_count; i++) {
            if (call->location->frames[i].function == function)
                return &call->location->frames[i];
        }
    }
    return stack->location->frames;
}

static const struct place *place_of(struct details *details, const struct mp_stack *stack)
{
    struct place *place = g_hash_table_lookup(details->place_of_stack, stack);
    if (place)
        return place;
    const struct mp_frame *inner = stack->location->frames;
    const struct mp_frame *own =
        find_frame(stack, mp_sites_accessor(details->survey->query->sites, stack));
    g_autofree char *key = g_strdup_printf("%u %p %u %u %u", own->function->id, (void *)own->file,
                                           own->line, inner->function->id, inner->line);
    place = g_hash_table_lookup(details->places, key);
    if (!place) {
        place = g_memdup2(&(struct place){own, inner}, sizeof *place);
        g_hash_table_insert(details->places, g_steal_pointer(&key), place);
    }
    g_hash_table_insert(details->place_of_stack, (void *)stack, place);
    return place;
}

static struct detail *detail_of(struct details *details, const struct mp_sample *sample)
{
    const struct mp_html_survey *survey = details->survey;
    size_t rank = mp_html_podium_rank(&survey->sites, mp_html_site(survey, sample));
    return rank < details->count ? &details->of_rank[rank] : NULL;
}

/* The address of any other sample only says which block it was in. */
static bool is_placed(const struct mp_sample *sample)
{
    return sample->has_address && sample->access.resolution != MP_RESOLUTION_OBJECT;
}

static bool scout_sample(const struct mp_sample *sample, void *context)
{
    struct details *details = context;
    struct detail *detail = detail_of(details, sample);
    if (!detail)
        return true;
    mp_html_podium_add(&detail->places, place_of(details, sample->stack),
                       mp_html_weight(details->survey, sample));
    if (is_placed(sample)) {
        mp_html_podium_add(&detail->threads, sample->thread, 1);
        mp_html_extent_add(detail->extent, sample);
    }
    detail->unplaced += !is_placed(sample);
    detail->estimated += sample->access.resolution == MP_RESOLUTION_ESTIMATED;
    return true;
}

static void lay_out(struct detail *detail, size_t bins)
{
    mp_html_podium_close(&detail->places, MAX_PLACES);
    mp_html_podium_close(&detail->threads, MAX_THREADS);
    mp_html_axis_init(&detail->rows, detail->extent, HEAT_MIN_BYTES, HEAT_ROWS);
    mp_html_axis_init(&detail->columns, detail->extent, PAGE_BYTES, PAGE_COLUMNS);
    detail->code = mp_html_grid_new(detail->places.keys->len + 1, bins);
    detail->heat = mp_html_grid_new(detail->rows.steps, bins);
    detail->pages = mp_html_grid_new(detail->threads.keys->len + 1, detail->columns.steps);
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct details *details = context;
    struct detail *detail = detail_of(details, sample);
    if (!detail)
        return true;
    size_t bin = mp_html_bin(details->survey, sample);
    size_t place = mp_html_podium_rank(&detail->places, place_of(details, sample->stack));
    *mp_html_grid_at(detail->code, place, bin) += mp_html_weight(details->survey, sample);
    if (!is_placed(sample))
        return true;
    size_t thread = mp_html_podium_rank(&detail->threads, sample->thread);
    ++*mp_html_grid_at(detail->pages, thread, mp_html_axis_step(&detail->columns, sample));
    /* A cell holds its samples, above one bit for each colour of thread that was there. */
    uint64_t *cell = mp_html_grid_at(detail->heat, mp_html_axis_step(&detail->rows, sample), bin);
    *cell = (*cell + (1U << HEAT_COLOURS)) | 1U << MIN(thread, HEAT_COLOURS - 1);
    return true;
}

static json_t *describe_place(const struct place *place)
{
    json_t *inner = place->inner == place->own
                        ? json_null()
                        : json_pack("[oo]", mp_html_symbol(place->inner->function->name),
                                    mp_html_place(place->inner));
    return json_pack("{s[oo] so}", "own", mp_html_symbol(place->own->function->name),
                     mp_html_place(place->own), "inner", inner);
}

static json_t *describe_detail(const struct detail *detail)
{
    json_t *places = json_array(), *threads = json_array();
    for (size_t i = 0; i < detail->places.keys->len; i++)
        json_array_append_new(places, describe_place(detail->places.keys->pdata[i]));
    for (size_t i = 0; i < detail->threads.keys->len; i++)
        json_array_append_new(threads, mp_html_thread(detail->threads.keys->pdata[i]));
    /* clang-format off */
    return json_pack("{so so so so so so so sI sI}",
        "places",    places,
        "code",      mp_html_grid_json(detail->code),
        "threads",   threads,
        "heatAxis",  mp_html_axis_json(&detail->rows),
        "heat",      mp_html_grid_json(detail->heat),
        "pageAxis",  mp_html_axis_json(&detail->columns),
        "pages",     mp_html_grid_json(detail->pages),
        "unplaced",  (json_int_t)detail->unplaced,
        "estimated", (json_int_t)detail->estimated);
    /* clang-format on */
}

static json_t *describe_details(struct details *details, struct mp_error *err)
{
    uint32_t fields = MP_NEED(STACK) | MP_NEED(THREAD) | MP_NEED(ADDRESS);
    if (!mp_html_scan(details->survey, fields | MP_NEED(BLOCK), scout_sample, details, err))
        return NULL;
    for (size_t i = 0; i < details->count; i++)
        lay_out(&details->of_rank[i], details->survey->bins);
    if (!mp_html_scan(details->survey, fields, count_sample, details, err))
        return NULL;
    json_t *list = json_array();
    for (size_t i = 0; i < details->count; i++)
        json_array_append_new(list, describe_detail(&details->of_rank[i]));
    return list;
}

static void clear_detail(struct detail *detail)
{
    mp_html_podium_clear(&detail->places);
    mp_html_podium_clear(&detail->threads);
    mp_html_axis_clear(&detail->rows);
    mp_html_axis_clear(&detail->columns);
    g_hash_table_unref(detail->extent);
    g_free(detail->code);
    g_free(detail->heat);
    g_free(detail->pages);
}

json_t *mp_html_details(const struct mp_html_survey *survey, struct mp_error *err)
{
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) place_of_stack = g_hash_table_new(NULL, NULL);
    struct details details = {.survey = survey,
                              .count = MIN(survey->sites.keys->len, MAX_SITES),
                              .places = places,
                              .place_of_stack = place_of_stack};
    for (size_t i = 0; i < details.count; i++) {
        mp_html_podium_init(&details.of_rank[i].places);
        mp_html_podium_init(&details.of_rank[i].threads);
        details.of_rank[i].extent = mp_html_extent_new();
    }
    json_t *described = describe_details(&details, err);
    for (size_t i = 0; i < details.count; i++)
        clear_detail(&details.of_rank[i]);
    return described;
}
