/* choice.h: chooses the changes to try, from a capture's findings and the user's options. */
#pragma once

#include "report/query/criteria.h"
#include "try/proposal.h"

struct mp_choice {
    GPtrArray *proposals; /* the most promising first */
    GArray *skipped;      /* struct mp_skipped_change */
    char *why_none;       /* a clause; NULL unless both lists are empty */
    double cpu_seconds;   /* of the profiled run; 0 where not known */
};

/* changes is a set of MP_CHANGE_BIT(), and objects a NULL-terminated list of patterns. 0 and NULL
 * leave the choice to the findings. Call mp_choice_clear afterwards, whatever the result. */
bool mp_choice_make(struct mp_choice *choice, const char *capture_path, uint32_t changes,
                    char *const *objects, struct mp_error *err);
void mp_choice_clear(struct mp_choice *choice);
