/* rule_large_stride.c: a loop that loads a cache line for a few bytes of it, again and again. */
#include "report/advice/walks.h"
#include "util/units.h"

enum { LEAST_LINES = 256 /* a shorter walk is a tile already */ };

static bool is_long_walk(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                         const void *advisor)
{
    struct mp_walk walk;
    if (!mp_walk_of(advisor, candidate, hotspot, &walk) || walk.lines < LEAST_LINES)
        return false;
    /* The nodes of a list may lie evenly spaced too. */
    bool leaves_block = mp_site_is_untracked(candidate->site)
                            ? hotspot->shape.idiom == MP_IDIOM_DEREFERENCE
                            : candidate->site->allocations.parts &&
                                  mp_site_mean_block_bytes(candidate->site) <= walk.stride_bytes;
    return !(leaves_block && mp_hotspot_keeps_its_place(hotspot));
}

bool mp_rule_large_stride(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        struct mp_accesses usage =
            mp_candidate_accesses(advisor->query, candidate, is_long_walk, advisor);
        struct mp_walk walk;
        if (!mp_walks_are_slow(advisor, candidate, &usage) ||
            !mp_walk_of(advisor, candidate, usage.top, &walk))
            continue;
        struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &usage);
        finding.evidence = mp_advisor_text(
            advisor, "the loop steps by %s, and uses %s of each 64 B cache line; %s",
            mp_walk_describe(advisor, usage.top, walk.stride_bytes),
            mp_spell_bytes(usage.top->used_bytes).text, mp_advisor_waiting(advisor, &usage));
        finding.change =
            mp_hotspot_keeps_its_place(usage.top)
                ? "keep the field that the loop uses in an array of its own, apart from the rest "
                  "of each record"
                : "swap the loops so that the inner one goes along a row; or else transpose the "
                  "array, or work in tiles of about 32 by 32";
        mp_advisor_report(advisor, finding);
        mp_candidate_explain(candidate, is_long_walk, advisor);
    }
    return true;
}
