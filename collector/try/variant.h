/* variant.h: the program with some changes, as an environment to run it in, and what its runs
 * showed. The plain program is a variant without changes. A variant borrows its proposals. */
#pragma once

#include "try/proposal.h"
#include "try/runner.h"
#include "try/speedup.h"

struct mp_variant {
    GPtrArray *proposals;
    char **environment;
    /* For the first run, which checks that the changes take effect. */
    char **checking_environment;
    char *plan_path;
    unsigned watched;

    /* Each of double. The first two have an item for each run, and the ratios one for each round of
     * the latest stage that has got far enough to show. */
    GArray *figures, *peak_bytes, *ratios;
    double cost_seconds;   /* of a run, with its preparation */
    char *effect;          /* what its changes were seen to do; may be NULL */
    char *failure;         /* NULL while it behaves like the plain program */
    struct mp_run odd_run; /* if only its output is to blame; otherwise zeroed */
    bool is_skipped;       /* a change took no effect */
    enum mp_trial_verdict verdict;
};

/* library is the path of libmemprof-try.so, and the plan is written to plan_path. Both may be NULL
 * without proposals. NULL on failure. */
struct mp_variant *mp_variant_new(const GPtrArray *proposals, const char *library,
                                  const char *plan_path, struct mp_error *err);
void mp_variant_free(void *variant);

/* Given the first runs of it and of the plain program, sets its effect. Returns why a change did
 * not take effect, which the caller frees; NULL if all did. */
char *mp_variant_check_effect(struct mp_variant *variant, const struct mp_run *run,
                              const struct mp_run *plain);

static inline const struct mp_proposal *mp_variant_proposal(const struct mp_variant *variant,
                                                            guint index)
{
    return variant->proposals->pdata[index];
}

static inline struct mp_speedup mp_variant_speedup(const struct mp_variant *variant)
{
    return mp_speedup_of((const void *)variant->ratios->data, variant->ratios->len);
}
