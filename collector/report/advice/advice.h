/* advice.h: what to change in a program, or why there is nothing to say. docs/advice.md gives the
 * rules with their reasons. Wrong advice is worse than none, so a rule in doubt says nothing.
 * Use from the query's thread. */
#pragma once

#include "report/advice/changes.h"

/* The rules: a kind of finding, its name, and the function that looks for it. A new rule is a row
 * here and a file rule_*.c. They run in this order, which findings with equal gains keep. */
/* clang-format off */
#define MP_ADVICE_RULES(RULE)                                                   \
    RULE(FRESH_PAGES,          "fresh pages",          mp_rule_fresh_pages)     \
    RULE(NEEDLESS_FILL,        "needless fill",        mp_rule_needless_fill)   \
    RULE(ALLOCATION_CHURN,     "allocation churn",     mp_rule_churn)           \
    RULE(REFERENCE_COUNT,      "reference count",      mp_rule_reference_count) \
    RULE(FALSE_SHARING,        "false sharing",        mp_rule_contention)      \
    RULE(CONTENDED_ATOMIC,     "contended atomic",     mp_rule_contention)      \
    RULE(CACHE_CONFLICT,       "cache conflict",       mp_rule_cache_conflict)  \
    RULE(SPARSE_STRUCT,        "sparse struct",        mp_rule_hot_fields)      \
    RULE(LARGE_STRIDE,         "large stride",         mp_rule_large_stride)    \
    RULE(POINTER_CHASING,      "pointer chasing",      mp_rule_pointer_chasing) \
    RULE(REMOTE_PLACEMENT,     "remote placement",     mp_rule_numa)            \
    RULE(USED_IN_TURNS,        "used in turns",        mp_rule_numa)            \
    RULE(READ_ACROSS_NODES,    "read across nodes",    mp_rule_numa)            \
    RULE(WRITTEN_ACROSS_NODES, "written across nodes", mp_rule_numa)            \
    RULE(RANDOM_ACCESS,        "random access",        mp_rule_huge_pages)      \
    RULE(STREAMING,            "streaming",            mp_rule_streaming)
/* clang-format on */

#define MP_FINDING_ENUMERATOR(kind, name, function) MP_FINDING_##kind,
enum mp_finding_kind { MP_ADVICE_RULES(MP_FINDING_ENUMERATOR) MP_FINDING_KIND_COUNT };

const char *mp_finding_kind_name(enum mp_finding_kind kind);

struct mp_finding {
    enum mp_finding_kind kind;
    const struct mp_alloc_site *site;
    GPtrArray *other_sites;       /* the names of those that count too, heaviest first */
    const struct mp_frame *frame; /* the program's own line at the most sampled access */
    const char *code;             /* that, as "function (file:line)" */
    const char *evidence, *change;
    const char *setting; /* environment variables that help without an edit; may be NULL */
    uint32_t changes;    /* those of `memprof try` that stand for the fix or the setting, as bits */
    const struct mp_hotspot *hotspot;  /* its heaviest accesses; may be NULL */
    const struct mp_shared_line *line; /* the most contended, if it is about that; or NULL */
    uint64_t samples;
    double percent;      /* at stake: a share as in every other view */
    double gain_percent; /* the most that the change can save, of user and system time together */

    /* For this folder alone. */
    uint64_t first_ns, last_ns; /* of its samples; 0 where not known */
    GPtrArray *places;          /* the locations whose loops the change speeds up; may be NULL */
    bool is_joined;             /* its evidence is that of its heaviest part */
    bool comes_first;           /* among the findings on its object in its function */
};

struct mp_advice {
    GArray *findings;     /* struct mp_finding, the largest gain first */
    const char *why_none; /* a clause; NULL if there are findings */
};

/* The query owns the result. NULL on failure. */
const struct mp_advice *mp_advice_of(struct mp_query *query, struct mp_error *err);
/* Call it before any scan, and the capture is read only once. See mp_query_start. */
bool mp_advice_start(struct mp_query *query, struct mp_error *err);
