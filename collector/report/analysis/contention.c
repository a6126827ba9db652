#include "report/analysis/contention.h"

#include "util/search.h"

enum {
    FEWEST_MEETINGS = 5,
    MEETING_PERCENT = 70, /* of those expected; turns of two sampling periods reach about 50 */
    /* One thread often wins the line for a while, and only the other stalls, so that they meet less
     * than expected. Turns cannot put a touch between two successive ones of the other thread. */
    FEWEST_INTERLEAVINGS = 3,
    INTERLEAVED_MEETING_PERCENT = 35,
    /* None where this many are expected means turns that keep step with the sampling. */
    TELLING_INTERLEAVINGS = 8,
    FEWEST_HITMS = 3,
    COMMON_PERCENT = 5,   /* of a party's touches; fewer on common bytes leave the sharing false */
    TOUCHES_PER_PLACE = 3 /* with fewer, places in common may just not have been sampled */
};

static const struct mp_touch *last_of(const struct mp_contender *party)
{
    return &party->touches[party->count - 1];
}

/* The touches from the other's first to its last. There may be none. */
static struct mp_contender during(struct mp_contender party, const struct mp_contender *other)
{
    for (; party.count > 0 && party.touches->time_ns < other->touches->time_ns; party.count--)
        party.touches++;
    while (party.count > 0 && last_of(&party)->time_ns > last_of(other)->time_ns)
        party.count--;
    return party;
}

/* The first of the two ticks around that time. NULL unless the thread was surely running then. */
static const struct mp_tick *tick_before(const GArray *ticks, uint64_t time_ns,
                                         uint64_t longest_gap_ns)
{
    size_t low = MP_COUNT_UP_TO(ticks, struct mp_tick, time_ns, time_ns);
    if (low == 0 || low == ticks->len)
        return NULL;
    const struct mp_tick *after = &g_array_index(ticks, struct mp_tick, low), *before = after - 1;
    return after->time_ns - before->time_ns > longest_gap_ns ? NULL : before;
}

/* Whether a tick is one of the host's touches, made on another CPU than the guest's. */
static bool is_beside(const struct mp_tick *tick, const struct mp_contender *host,
                      const struct mp_touch *guest)
{
    const struct mp_touch *own = tick->touch;
    return own && own >= host->touches && own <= last_of(host) &&
           (own->cpu < 0 || own->cpu != guest->cpu);
}

struct encounters {
    size_t with_writer, interleavings;
    double expected_interleavings;
    double percent; /* the meetings, of those expected */
};

/* Both parties are cut to the time that they have in common. */
static struct encounters count_encounters(const struct mp_contender *guest,
                                          const struct mp_contender *host, uint64_t gap_ns)
{
    size_t chances = 0, meetings = 0, with_writer = 0, interleavings = 0;
    for (const struct mp_touch *touch = guest->touches; touch <= last_of(guest); touch++) {
        const struct mp_tick *before = tick_before(host->ticks, touch->time_ns, gap_ns);
        if (!before)
            continue;
        chances++;
        const struct mp_tick *after = before + 1;
        const struct mp_tick *nearest =
            touch->time_ns - before->time_ns <= after->time_ns - touch->time_ns ? before : after;
        if (!is_beside(nearest, host, touch))
            continue;
        meetings++;
        with_writer += touch->written || nearest->touch->written;
        interleavings += is_beside(before, host, touch) && is_beside(after, host, touch);
    }
    double host_share = (double)host->count / (last_of(host)->tick - host->touches->tick + 1);
    return (struct encounters){with_writer, interleavings, (double)meetings * host_share,
                               100.0 * (double)meetings / ((double)MAX(chances, 1) * host_share)};
}

static bool meet(const struct mp_contender *left, const struct mp_contender *right, uint64_t gap_ns)
{
    struct encounters one = count_encounters(left, right, gap_ns);
    struct encounters other = count_encounters(right, left, gap_ns);
    size_t interleavings = one.interleavings + other.interleavings;
    if (!interleavings &&
        one.expected_interleavings + other.expected_interleavings >= TELLING_INTERLEAVINGS)
        return false;
    bool interleave = interleavings >= FEWEST_INTERLEAVINGS;
    return MIN(one.with_writer, other.with_writer) >= FEWEST_MEETINGS &&
           MIN(one.percent, other.percent) >=
               (interleave ? INTERLEAVED_MEETING_PERCENT : MEETING_PERCENT);
}

struct usage {
    uint64_t used, written;
    size_t hitms, places;
};

static struct usage usage_of(const struct mp_contender *party)
{
    struct usage usage = {0};
    for (const struct mp_touch *touch = party->touches; touch <= last_of(party); touch++) {
        usage.places += (touch->used & ~usage.used) != 0;
        usage.used |= touch->used;
        usage.written |= touch->written;
        usage.hitms += touch->hitm;
    }
    return usage;
}

static bool often_conflicts(const struct mp_contender *party, const struct usage *other)
{
    size_t conflicts = 0;
    for (const struct mp_touch *touch = party->touches; touch <= last_of(party); touch++)
        conflicts += (touch->used & other->written) || (touch->written & other->used);
    return conflicts * 100 > party->count * COMMON_PERCENT;
}

enum mp_verdict mp_contention_judge(const struct mp_contender *a, const struct mp_contender *b,
                                    uint64_t longest_gap_ns)
{
    struct mp_contender left = during(*a, b), right = during(*b, a);
    if (a->touches->thread == b->touches->thread || !left.count || !right.count)
        return MP_VERDICT_NONE;
    struct usage on_left = usage_of(&left), on_right = usage_of(&right);
    bool hardware_saw_it = (on_left.hitms >= FEWEST_HITMS && on_right.written) ||
                           (on_right.hitms >= FEWEST_HITMS && on_left.written);
    if (!hardware_saw_it && !meet(&left, &right, longest_gap_ns))
        return MP_VERDICT_NONE;
    if (often_conflicts(&left, &on_right) || often_conflicts(&right, &on_left))
        return MP_VERDICT_TRUE;
    bool is_clear = left.count >= on_left.places * TOUCHES_PER_PLACE &&
                    right.count >= on_right.places * TOUCHES_PER_PLACE;
    return is_clear ? MP_VERDICT_FALSE : MP_VERDICT_NONE;
}
