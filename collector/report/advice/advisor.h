/* advisor.h: what the rules in this folder start from, and how they report. advice.c owns the
 * advisor, and lends it to one rule at a time. Use from the query's thread. */
#pragma once

#include "report/advice/advice.h"
#include "report/advice/candidates.h"
#include "report/analysis/allocator_time.h"
#include "report/analysis/fault_time.h"
#include "report/analysis/footprint.h"

struct mp_advisor {
    struct mp_query *query;
    struct mp_advice *advice;
    enum mp_finding_kind kind; /* what the current rule is to look for */
    GArray *drafts;            /* its findings so far, however small */
    const struct mp_topology *topology;
    const GArray *candidates;
    const struct mp_fault_time *faults;
    const struct mp_allocator_time *allocator_time;
    const GArray *by_location; /* struct mp_group_totals, with their waiting */
    double user_fraction;      /* of the CPU time; 1 where not known */
    uint64_t first_ns, last_ns;
    uint64_t left_out;  /* the most samples that a rule could not use, for lack of an address */
    const char *remark; /* what a rule saw and has no fix for, as a clause; may be NULL */
    uint64_t undecided_lines; /* see struct mp_sharing */
};

/* These texts live as long as the advice. */
const char *mp_advisor_text(struct mp_advisor *advisor, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
const char *mp_advisor_code(struct mp_advisor *advisor, const struct mp_frame *frame);
/* "82% of the user time waits here". */
const char *mp_advisor_waiting(struct mp_advisor *advisor, const struct mp_accesses *usage);

/* The share of all the samples in the code around a location, which stands for its loop. */
double mp_advisor_loop_percent(const struct mp_advisor *advisor, const struct mp_location *place);
/* NULL if the site has no samples. */
const struct mp_candidate *mp_advisor_find(const struct mp_advisor *advisor,
                                           const struct mp_alloc_site *site);

/* A finding that lacks only its texts. The change is taken to save the time at stake, and what
 * else the same loops spend without waiting. */
struct mp_finding mp_advisor_finding(const struct mp_advisor *advisor,
                                     const struct mp_alloc_site *site,
                                     const struct mp_accesses *usage);
/* Adds it as one of the current kind. A rule reports every site, since small ones may add up. */
void mp_advisor_report(struct mp_advisor *advisor, struct mp_finding finding);
/* False for a finding that a script can do nothing about. */
bool mp_advisor_adapt_to_script(struct mp_finding *finding);
/* After each rule: joins its findings, and keeps those that matter. */
void mp_advisor_settle(struct mp_advisor *advisor);

/* allocator_settings.c: changes that need no edit, where the allocator and the machine allow them.
 * Each sets the finding's setting, and fails only if the capture cannot be read. */
bool mp_setting_for_huge_pages(struct mp_advisor *advisor, const struct mp_process *process,
                               struct mp_finding *finding, struct mp_error *err);
bool mp_setting_to_keep_pages(struct mp_advisor *advisor, const struct mp_process *process,
                              struct mp_finding *finding, struct mp_error *err);
bool mp_setting_for_allocator(struct mp_advisor *advisor, const struct mp_process *process,
                              struct mp_finding *finding, struct mp_error *err);

/* A rule fails only if the capture cannot be read. */
#define MP_DECLARE_RULE(kind, name, function)                                                      \
    bool function(struct mp_advisor *advisor, struct mp_error *err);
MP_ADVICE_RULES(MP_DECLARE_RULE)

static inline const struct mp_candidate *mp_advisor_candidate(const struct mp_advisor *advisor,
                                                              size_t index)
{
    return &g_array_index(advisor->candidates, struct mp_candidate, index);
}

static inline uint64_t mp_advisor_cache_bytes(const struct mp_advisor *advisor, enum mp_depth depth)
{
    return advisor->topology->curve.levels[depth].bytes;
}

/* Between two samples of a thread; 0 for a source without a frequency. */
static inline double mp_advisor_interval_ns(const struct mp_advisor *advisor)
{
    int64_t hertz = mp_profile_number(advisor->query->profile, "frequency_hz", 0);
    return hertz > 0 ? 1e9 / (double)hertz : 0;
}

/* The share of the CPU time that the kernel spends on other things than the faults that were seen.
 */
static inline double mp_advisor_other_kernel_percent(const struct mp_advisor *advisor)
{
    return MAX(100 * (1 - advisor->user_fraction) - advisor->faults->percent, 0);
}
