#include "report/analysis/contention.h"

#include "util/search.h"

enum {
    FEWEST_COINCIDENCES = 5,
    COINCIDENCE_PERCENT = 70, /* of those expected; turns of two sampling periods reach about 50 */
    /* One thread often holds the line for a while and only the other stalls, so their samples
     * coincide less often than expected. An interleaving still shows contention: threads that take
     * turns cannot put an access between two successive ones of the other. */
    FEWEST_INTERLEAVINGS = 3,
    INTERLEAVED_COINCIDENCE_PERCENT = 35,
    /* If this many are expected and none is seen, the turns are in step with the sampling. */
    MANY_INTERLEAVINGS = 8,
    FEWEST_HITMS = 3,
    COMMON_PERCENT =
        5, /* of a contender's accesses; fewer on common bytes leave the sharing false */
    ACCESSES_PER_PLACE = 3 /* with fewer, places in common may just not have been sampled */
};

static const struct mp_line_access *last_of(const struct mp_contender *contender)
{
    return &contender->accesses[contender->count - 1];
}

/* The accesses from the other's first to its last. There may be none. */
static struct mp_contender during(struct mp_contender contender, const struct mp_contender *other)
{
    for (; contender.count > 0 && contender.accesses->time_ns < other->accesses->time_ns;
         contender.count--)
        contender.accesses++;
    while (contender.count > 0 && last_of(&contender)->time_ns > last_of(other)->time_ns)
        contender.count--;
    return contender;
}

static bool is_tick_by(const void *ticks, size_t index, const void *time_ns)
{
    return ((const struct mp_tick *)ticks)[index].time_ns <= *(const uint64_t *)time_ns;
}

/* The first of the two ticks around that time. NULL unless the thread was surely running then. */
static const struct mp_tick *tick_before(const struct mp_ticks *ticks, uint64_t time_ns,
                                         uint64_t longest_gap_ns)
{
    size_t low = mp_count_before(ticks->all, ticks->count, is_tick_by, &time_ns);
    if (low == 0 || low == ticks->count)
        return NULL;
    const struct mp_tick *after = &ticks->all[low], *before = after - 1;
    return after->time_ns - before->time_ns > longest_gap_ns ? NULL : before;
}

/* Whether a tick is one of the observed's accesses, made on another CPU than the observer's. */
static bool is_beside(const struct mp_tick *tick, const struct mp_contender *observed,
                      const struct mp_line_access *observer)
{
    const struct mp_line_access *own = tick->access;
    return own && own >= observed->accesses && own <= last_of(observed) &&
           (own->cpu < 0 || own->cpu != observer->cpu);
}

struct coincidences {
    size_t with_writer, interleavings;
    double expected_interleavings;
    double percent; /* the samples that coincide, of those expected */
};

/* Both contenders are cut to the time that they have in common. */
static struct coincidences count_coincidences(const struct mp_contender *observer,
                                              const struct mp_contender *observed, uint64_t gap_ns)
{
    size_t chances = 0, coinciding = 0, with_writer = 0, interleavings = 0;
    for (const struct mp_line_access *access = observer->accesses; access <= last_of(observer);
         access++) {
        const struct mp_tick *before = tick_before(observed->ticks, access->time_ns, gap_ns);
        if (!before)
            continue;
        chances++;
        const struct mp_tick *after = before + 1;
        const struct mp_tick *nearest =
            access->time_ns - before->time_ns <= after->time_ns - access->time_ns ? before : after;
        if (!is_beside(nearest, observed, access))
            continue;
        coinciding++;
        with_writer += access->written || nearest->access->written;
        interleavings += is_beside(before, observed, access) && is_beside(after, observed, access);
    }
    double observed_share =
        (double)observed->count / (last_of(observed)->tick - observed->accesses->tick + 1);
    return (struct coincidences){with_writer, interleavings, (double)coinciding * observed_share,
                                 100.0 * (double)coinciding /
                                     ((double)MAX(chances, 1) * observed_share)};
}

static bool overlap_in_time(const struct mp_contender *left, const struct mp_contender *right,
                            uint64_t gap_ns)
{
    struct coincidences one = count_coincidences(left, right, gap_ns);
    struct coincidences other = count_coincidences(right, left, gap_ns);
    size_t interleavings = one.interleavings + other.interleavings;
    if (!interleavings &&
        one.expected_interleavings + other.expected_interleavings >= MANY_INTERLEAVINGS)
        return false;
    bool interleave = interleavings >= FEWEST_INTERLEAVINGS;
    return MIN(one.with_writer, other.with_writer) >= FEWEST_COINCIDENCES &&
           MIN(one.percent, other.percent) >=
               (interleave ? INTERLEAVED_COINCIDENCE_PERCENT : COINCIDENCE_PERCENT);
}

struct line_use {
    uint64_t used, written;
    size_t hitms, places;
};

static struct line_use use_of(const struct mp_contender *contender)
{
    struct line_use use = {0};
    for (const struct mp_line_access *access = contender->accesses; access <= last_of(contender);
         access++) {
        use.places += (access->used & ~use.used) != 0;
        use.used |= access->used;
        use.written |= access->written;
        use.hitms += access->hitm;
    }
    return use;
}

static bool often_conflicts(const struct mp_contender *contender, const struct line_use *other)
{
    size_t conflicts = 0;
    for (const struct mp_line_access *access = contender->accesses; access <= last_of(contender);
         access++)
        conflicts += (access->used & other->written) || (access->written & other->used);
    return conflicts * 100 > contender->count * COMMON_PERCENT;
}

enum mp_verdict mp_contention_judge(const struct mp_contender *a, const struct mp_contender *b,
                                    uint64_t longest_gap_ns)
{
    struct mp_contender left = during(*a, b), right = during(*b, a);
    if (a->accesses->thread == b->accesses->thread || !left.count || !right.count)
        return MP_VERDICT_NONE;
    struct line_use on_left = use_of(&left), on_right = use_of(&right);
    bool hardware_saw_it = (on_left.hitms >= FEWEST_HITMS && on_right.written) ||
                           (on_right.hitms >= FEWEST_HITMS && on_left.written);
    if (!hardware_saw_it && !overlap_in_time(&left, &right, longest_gap_ns))
        return MP_VERDICT_NONE;
    if (often_conflicts(&left, &on_right) || often_conflicts(&right, &on_left))
        return MP_VERDICT_TRUE;
    bool is_clear = left.count >= on_left.places * ACCESSES_PER_PLACE &&
                    right.count >= on_right.places * ACCESSES_PER_PLACE;
    return is_clear ? MP_VERDICT_FALSE : MP_VERDICT_NONE;
}
