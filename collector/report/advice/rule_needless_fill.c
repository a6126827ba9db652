/* rule_needless_fill.c: a fill or a copy over much more than the program then uses.
 *
 * Either the samples of its use all lie in a small part of it, or they are too few: using every
 * line takes about as long as filling it. */
#include "report/advice/advisor.h"
#include "util/units.h"

#include <math.h>

enum {
    PARTS = 64, /* of the filled range; a bit for each */
    LEAST_EXCESS = 4,
    LEAST_FILLED_BYTES = 512,
    LEAST_SAMPLES_PER_PART = 3,
    /* With less, the use may hide behind the computing that it feeds. */
    LEAST_PERCENT_BY_TIME = 25,
    LEAST_SWEEP_PARTS = 4,
};

struct filled_range {
    struct mp_accesses usage; /* the loads of a copy included */
    const struct mp_frame *frame;
    const struct mp_alloc_site *source; /* NULL unless it is a copy from another site */
    bool is_copy;
    uint64_t start, bytes; /* see mp_sample_position */
};

struct range_use {
    uint64_t samples, parts, swept_parts;
    uint64_t lowest, highest;
    bool is_busier; /* than the fill, by the traces */
};

static bool is_bulk_store(const struct mp_candidate *candidate G_GNUC_UNUSED,
                          const struct mp_hotspot *hotspot, const void *context G_GNUC_UNUSED)
{
    return hotspot->motion == MP_MOTION_BULK && hotspot->weight.stores;
}

static bool is_bulk_at(const struct mp_candidate *candidate G_GNUC_UNUSED,
                       const struct mp_hotspot *hotspot, const void *frame)
{
    const struct mp_frame *own = hotspot->own.frame, *wanted = frame;
    return hotspot->motion == MP_MOTION_BULK && own->function == wanted->function &&
           own->line == wanted->line;
}

static bool is_load_at(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                       const void *frame)
{
    return is_bulk_at(candidate, hotspot, frame) && !hotspot->weight.stores;
}

static bool is_part_of(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                       const void *frame)
{
    return is_bulk_store(candidate, hotspot, NULL) || is_bulk_at(candidate, hotspot, frame);
}

/* A copy's samples fall on its source as well. */
static void add_sources(const struct mp_advisor *advisor, const struct mp_candidate *destination,
                        struct filled_range *fill)
{
    double most_percent = 0;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *other = mp_advisor_candidate(advisor, i);
        if (other == destination)
            continue;
        struct mp_accesses loads =
            mp_candidate_accesses(advisor->query, other, is_load_at, fill->frame);
        fill->usage.percent += loads.percent;
        fill->usage.weight.samples += loads.weight.samples;
        fill->source = loads.percent > most_percent ? other->site : fill->source;
        most_percent = fmax(most_percent, loads.percent);
    }
}

static void find_range(const struct mp_candidate *candidate, struct filled_range *fill)
{
    uint64_t end = 0;
    fill->start = UINT64_MAX;
    for (guint i = 0; i < candidate->hotspots->len; i++) {
        const struct mp_hotspot *hotspot = candidate->hotspots->pdata[i];
        if (!is_bulk_at(candidate, hotspot, fill->frame))
            continue;
        fill->start = MIN(fill->start, hotspot->lowest);
        end = MAX(end, hotspot->highest + 1);
    }
    /* The samples fall short of both ends. */
    uint64_t margin = (end - fill->start) / PARTS,
             block = mp_site_mean_block_bytes(candidate->site);
    fill->start -= MIN(fill->start, margin);
    fill->bytes = end - fill->start;
    if (fill->start == 0 && end <= block && end + 4 * margin >= block)
        fill->bytes = block;
}

static bool find_fill(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                      struct filled_range *fill)
{
    const struct mp_allocator_use *calls = &advisor->allocator_time->sites[candidate->site->id];
    struct mp_accesses stores =
        mp_candidate_accesses(advisor->query, candidate, is_bulk_store, NULL);
    *fill = (struct filled_range){0};
    if (calls->zeroing_samples > (double)stores.weight.samples) {
        fill->usage.weight.samples = (uint64_t)calls->zeroing_samples;
        fill->usage.percent = 100 * calls->zeroing_samples / (double)mp_query_whole(advisor->query);
        fill->frame = mp_sites_own_step(advisor->query->sites, calls->stack).frame;
        fill->bytes = mp_site_mean_block_bytes(candidate->site);
    } else if (stores.top) {
        fill->frame = stores.top->own.frame;
        fill->usage = mp_candidate_accesses(advisor->query, candidate, is_part_of, fill->frame);
        fill->is_copy = stores.top->shape.idiom == MP_IDIOM_COPY;
        find_range(candidate, fill);
        if (fill->is_copy && fill->usage.percent >= 1)
            add_sources(advisor, candidate, fill);
    }
    return fill->bytes >= LEAST_FILLED_BYTES;
}

/* A loop that computes much on what it loads gets no samples at its loads, but traces see them. */
static bool is_use_busier(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                          const struct filled_range *fill)
{
    double busy_ns = candidate->timing ? candidate->timing->busy_ns : 0;
    for (guint i = 0; i < candidate->hotspots->len; i++) {
        const struct mp_hotspot *hotspot = candidate->hotspots->pdata[i];
        if (hotspot->timing && is_part_of(candidate, hotspot, fill->frame))
            busy_ns -= hotspot->timing->busy_ns;
    }
    return !advisor->query->selection &&
           busy_ns > (double)fill->usage.weight.samples * mp_advisor_interval_ns(advisor);
}

static struct range_use find_use(const struct mp_advisor *advisor,
                                 const struct mp_candidate *candidate,
                                 const struct filled_range *fill)
{
    struct range_use use = {.lowest = UINT64_MAX,
                            .is_busier = is_use_busier(advisor, candidate, fill)};
    struct mp_site_cursor cursor = {candidate->samples, .fields = MP_CANDIDATE_NEEDS};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot_of(candidate, sample);
        uint64_t position = mp_sample_position(sample) - fill->start;
        if (is_part_of(candidate, hotspot, fill->frame))
            continue;
        if (!mp_sample_knows_page(sample)) {
            use.samples++;
            use.parts = UINT64_MAX;
        } else if (position < fill->bytes) {
            uint64_t part = UINT64_C(1) << position / (fill->bytes / PARTS + 1);
            bool sweeps = hotspot->motion == MP_MOTION_SWEEP || hotspot->motion == MP_MOTION_BULK;
            use.samples++;
            use.parts |= part;
            use.swept_parts |= sweeps ? part : 0;
            use.lowest = MIN(use.lowest, position);
            use.highest = MAX(use.highest, position + sample->access.size_bytes);
        }
    }
    return use;
}

/* NULL if it may all be used. */
static const char *describe_use(struct mp_advisor *advisor, const struct filled_range *fill,
                                const struct range_use *use)
{
    uint64_t parts = __builtin_popcountll(use->parts);
    uint64_t span = use->highest - MIN(use->lowest, use->highest);
    bool is_local = parts && parts <= PARTS / LEAST_EXCESS &&
                    use->samples >= MAX(LEAST_SAMPLES_PER_PART * parts, LEAST_SWEEP_PARTS * 2);
    if (is_local)
        return mp_advisor_text(advisor, "the program uses only about %s of that",
                               mp_spell_bytes(MIN(span, parts * fill->bytes / PARTS)).text);
    bool is_swept =
        __builtin_popcountll(use->swept_parts) >= LEAST_SWEEP_PARTS && span > fill->bytes / 2;
    uint64_t excess = fill->usage.weight.samples / (use->samples + 2);
    if (is_swept || use->is_busier || excess < LEAST_EXCESS ||
        fill->usage.percent < LEAST_PERCENT_BY_TIME)
        return NULL;
    return mp_advisor_text(advisor,
                           "all use of it takes under 1/%s of that time, enough for about %s",
                           mp_spell_count(excess).text, mp_spell_bytes(fill->bytes / excess).text);
}

static const char *choose_change(const struct filled_range *fill)
{
    if (!fill->is_copy)
        return "fill only the part that is used, or leave it uninitialised; if little of it "
               "changes in between, reset just those entries, or stamp each with a round number";
    if (fill->source)
        return "copy only the part that is used, or pass a reference or a slice instead";
    return "copy only the part that is used; if this shifts the elements of an array, move an "
           "index instead, or use a deque";
}

static void examine(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    struct filled_range fill;
    /* What the kernel reads or writes, as for a file or a socket, leaves no samples. */
    if (candidate->site->kind == MP_MEMORY_ALLOCATOR || !find_fill(advisor, candidate, &fill) ||
        2 * mp_advisor_other_kernel_percent(advisor) > fill.usage.percent * advisor->user_fraction)
        return;
    struct range_use use = find_use(advisor, candidate, &fill);
    const char *used = describe_use(advisor, &fill, &use);
    if (!used)
        return;
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &fill.usage);
    finding.frame = fill.frame;
    finding.evidence =
        mp_advisor_text(advisor, "this line %s %s%s%s, but %s", fill.is_copy ? "copies" : "fills",
                        mp_spell_bytes(fill.bytes).text, fill.source ? " from " : "",
                        fill.source ? fill.source->name : "", used);
    finding.change = choose_change(&fill);
    mp_advisor_report(advisor, finding);
    for (guint i = 0; i < advisor->candidates->len; i++)
        mp_candidate_explain(mp_advisor_candidate(advisor, i), is_load_at, fill.frame);
    mp_candidate_explain(candidate, is_part_of, fill.frame);
}

bool mp_rule_needless_fill(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++)
        examine(advisor, mp_advisor_candidate(advisor, i));
    return true;
}
