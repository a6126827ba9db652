#include "report/advice/walks.h"

#include "util/strides.h"
#include "util/units.h"

enum { LEAST_WAITING_PERCENT = 25, LEAST_LOOP_PERCENT = 33 };

bool mp_walk_of(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                const struct mp_hotspot *hotspot, struct mp_walk *walk)
{
    const struct mp_alloc_site *site = candidate->site;
    uint64_t stride = mp_stride_bytes(hotspot->shape.stride);
    if (hotspot->motion != MP_MOTION_STRIDE)
        return false;
    uint64_t span = hotspot->highest - hotspot->lowest;
    uint64_t extent = mp_site_is_untracked(site) || site->kind == MP_MEMORY_STACK
                          ? span
                          : MAX(MAX(mp_site_mean_block_bytes(site), site->bytes), span);
    /* Rows that are blocks of their own often lie evenly spaced. */
    uint64_t lines = extent > stride ? extent / stride : site->allocations.peak_blocks;
    *walk = (struct mp_walk){stride, hotspot->walk_lines ? MIN(hotspot->walk_lines, lines) : lines,
                             mp_stride_crowding(hotspot->shape.stride)};
    return walk->lines * walk->crowding * MP_LINE_BYTES > mp_advisor_cache_bytes(advisor, MP_IN_L1);
}

/* A prefetcher can hide the wait for a walk in L3, but not the cost of a line for each element.
 * That shows as a loop whose time is at this access. */
bool mp_walks_are_slow(const struct mp_advisor *advisor, const struct mp_candidate *candidate,
                       const struct mp_accesses *usage)
{
    struct mp_walk walk;
    if (!usage->top || 100 * usage->waiting_share >= LEAST_WAITING_PERCENT)
        return usage->top != NULL;
    return usage->percent >= 1 && mp_walk_of(advisor, candidate, usage->top, &walk) &&
           walk.lines * walk.crowding * MP_LINE_BYTES > mp_advisor_cache_bytes(advisor, MP_IN_L2) &&
           (!usage->top->timing || usage->top->timing->level >= MP_LEVEL_L2) &&
           100 * usage->percent >=
               LEAST_LOOP_PERCENT * mp_advisor_loop_percent(advisor, usage->top->stack->location);
}

const char *mp_walk_describe(struct mp_advisor *advisor, const struct mp_hotspot *hotspot,
                             uint64_t bytes)
{
    const struct mp_type *type = hotspot->code ? hotspot->code->type : NULL;
    uint64_t element =
        type && type->bytes <= MP_LINE_BYTES ? type->bytes : hotspot->shape.element_bytes;
    if (!element || bytes % element || bytes == element)
        return mp_advisor_text(advisor, "%s B", mp_spell_count(bytes).text);
    return mp_advisor_text(advisor, "%s B (%s elements of %s)", mp_spell_count(bytes).text,
                           mp_spell_count(bytes / element).text, mp_spell_bytes(element).text);
}
