/* part_details.c: for each of the heaviest sites, the code that accessed it, and where and when
 * each thread did. One scan finds the axes, and a second fills the grids. */
#include "report/html/axis.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum {
    MAX_SITES = 32,
    MAX_LINES = 20,
    MAX_THREADS = 32,
    HEAT_ROWS = 64,
    HEAT_MIN_BYTES = 8,
    HEAT_COLOURS = 8, /* the last is for all further threads */
    PAGE_COLUMNS = 128,
};

/* The program's own line, and the library or inlined code under it that made the access. */
struct access_line {
    const struct mp_frame *own, *inner;
};

struct site_detail {
    struct mp_key_ranks lines, threads;
    GHashTable *extent;
    struct mp_html_axis rows, columns;
    struct mp_count_grid *code, *waiting, *heat, *pages; /* see Detail in page/data.d.ts */
    uint64_t estimated;                                  /* samples */
};

struct site_details {
    const struct mp_html_overview *overview;
    struct site_detail of_rank[MAX_SITES];
    size_t count;
    GHashTable *lines; /* by a key that all the instructions of a source line share */
    const struct access_line **line_of_stack; /* a cache, by mp_stack_slot */
};

static const struct access_line *line_of(struct site_details *details, const struct mp_stack *stack)
{
    const struct access_line **known =
        &details->line_of_stack[mp_stack_slot(details->overview->query->profile, stack)];
    if (*known)
        return *known;
    const struct mp_frame *inner = stack->location->frames;
    const struct mp_frame *own = mp_sites_own_step(details->overview->query->sites, stack).frame;
    g_autofree char *key = g_strdup_printf("%u %p %u %u %u", own->function->id, (void *)own->file,
                                           own->line, inner->function->id, inner->line);
    struct access_line *line = g_hash_table_lookup(details->lines, key);
    if (!line) {
        line = g_memdup2(&(struct access_line){own, inner}, sizeof *line);
        g_hash_table_insert(details->lines, g_steal_pointer(&key), line);
    }
    return *known = line;
}

static struct site_detail *detail_of(struct site_details *details, const struct mp_sample *sample)
{
    const struct mp_html_overview *overview = details->overview;
    size_t rank = mp_key_ranks_get(&overview->sites, mp_query_site(overview->query, sample));
    return rank < details->count ? &details->of_rank[rank] : NULL;
}

/* Whether the address is accurate. With MP_RESOLUTION_OBJECT it only identifies the block. */
static bool has_offset(const struct mp_sample *sample)
{
    return sample->has_address && mp_sample_knows_page(sample);
}

static bool measure_sample(const struct mp_sample *sample, void *context)
{
    struct site_details *details = context;
    struct site_detail *detail = detail_of(details, sample);
    if (!detail)
        return true;
    mp_key_ranks_add(&detail->lines, line_of(details, sample->stack),
                     mp_query_weight(details->overview->query, sample));
    mp_key_ranks_add(&detail->threads, sample->thread, 1);
    if (has_offset(sample))
        mp_html_extent_add(detail->extent, sample);
    detail->estimated += sample->access.resolution == MP_RESOLUTION_ESTIMATED;
    return true;
}

static struct mp_count_grid *new_grid(struct mp_query *query, size_t rows, size_t columns)
{
    return mp_query_own(query, mp_count_grid_new(rows, columns), g_free);
}

static void lay_out(struct mp_query *query, struct site_detail *detail, size_t bins)
{
    mp_key_ranks_finish(&detail->lines, MAX_LINES);
    mp_key_ranks_finish(&detail->threads, MAX_THREADS);
    mp_html_axis_init(&detail->rows, query, detail->extent, HEAT_MIN_BYTES, HEAT_ROWS);
    mp_html_axis_init(&detail->columns, query, detail->extent, MP_PAGE_BYTES, PAGE_COLUMNS);
    detail->code = new_grid(query, detail->lines.keys->len + 1, bins);
    detail->waiting = new_grid(query, detail->lines.keys->len + 1, bins);
    detail->heat = new_grid(query, detail->rows.steps + 1, bins);
    detail->pages = new_grid(query, detail->threads.keys->len + 1, detail->columns.steps);
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct site_details *details = context;
    struct site_detail *detail = detail_of(details, sample);
    if (!detail)
        return true;
    size_t bin = mp_html_bin(details->overview, sample);
    size_t line = mp_key_ranks_get(&detail->lines, line_of(details, sample->stack));
    *mp_count_grid_at(detail->code, line, bin) += mp_query_weight(details->overview->query, sample);
    *mp_count_grid_at(detail->waiting, line, bin) +=
        mp_html_waiting(details->overview, sample, MP_WAITING_OF_DATA);
    size_t thread = mp_key_ranks_get(&detail->threads, sample->thread), row = detail->rows.steps;
    if (has_offset(sample)) {
        ++*mp_count_grid_at(detail->pages, thread, mp_html_axis_step(&detail->columns, sample));
        row = mp_html_axis_step(&detail->rows, sample);
    }
    /* A cell's low bits mark the threads that were there, and its high bits count the samples. */
    uint64_t *cell = mp_count_grid_at(detail->heat, row, bin);
    *cell = (*cell + (1U << HEAT_COLOURS)) | 1U << MIN(thread, HEAT_COLOURS - 1);
    return true;
}

static json_t *describe_line(const struct access_line *line)
{
    json_t *inner = line->inner == line->own
                        ? json_null()
                        : json_pack("[oo]", mp_html_symbol(line->inner->function->name),
                                    mp_html_source_line(line->inner));
    return json_pack("{s[oo] so so}", "own", mp_html_symbol(line->own->function->name),
                     mp_html_source_line(line->own), "inner", inner, "line",
                     mp_html_line_id(line->own));
}

static json_t *describe_detail(const struct site_detail *detail)
{
    json_t *lines = json_array(), *threads = json_array();
    for (size_t i = 0; i < detail->lines.keys->len; i++)
        json_array_append_new(lines, describe_line(detail->lines.keys->pdata[i]));
    for (size_t i = 0; i < detail->threads.keys->len; i++)
        json_array_append_new(threads, mp_html_thread(detail->threads.keys->pdata[i]));
    /* clang-format off */
    return json_pack("{so so so so so so so so sI}",
        "places",    lines,
        "code",      mp_count_grid_json(detail->code),
        "waiting",   mp_count_grid_json(detail->waiting),
        "threads",   threads,
        "heatAxis",  mp_html_axis_json(&detail->rows),
        "heat",      mp_count_grid_json(detail->heat),
        "pageAxis",  mp_html_axis_json(&detail->columns),
        "pages",     mp_count_grid_json(detail->pages),
        "estimated", (json_int_t)detail->estimated);
    /* clang-format on */
}

json_t *mp_html_details(const struct mp_html_overview *overview, struct mp_error *err)
{
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree const struct access_line **line_of_stack =
        g_new0(const struct access_line *, overview->query->profile->stacks->len + 1);
    struct site_details details = {.overview = overview,
                                   .count = MIN(overview->sites.keys->len, MAX_SITES),
                                   .lines = lines,
                                   .line_of_stack = line_of_stack};
    struct mp_query *query = overview->query;
    for (size_t i = 0; i < details.count; i++)
        details.of_rank[i] = (struct site_detail){mp_key_ranks_new(query), mp_key_ranks_new(query),
                                                  .extent = mp_html_extent_new(query)};

    uint32_t fields = MP_NEED(STACK) | MP_NEED(THREAD) | MP_NEED(ADDRESS);
    if (!mp_html_scan(overview, fields | MP_NEED(BLOCK), measure_sample, &details, err))
        return NULL;
    for (size_t i = 0; i < details.count; i++)
        lay_out(query, &details.of_rank[i], overview->bins);
    if (!mp_html_scan(overview, fields, count_sample, &details, err))
        return NULL;

    json_t *list = json_array();
    for (size_t i = 0; i < details.count; i++)
        json_array_append_new(list, describe_detail(&details.of_rank[i]));
    return list;
}
