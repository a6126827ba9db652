/* criteria.h: the filters that a user asked for, before any capture has been opened. A sample must
 * meet every criterion that is given, and meets one by matching any of its values. A struct
 * mp_criteria owns its values. Use from one thread. */
#pragma once

#include "util/error.h"

#include <glib.h>
#include <stdint.h>

enum mp_criterion {
    MP_BY_HOST,
    MP_BY_PID,
    MP_BY_COMM,
    MP_BY_THREAD,
    MP_BY_FUNCTION,
    MP_BY_CALLER,
    MP_BY_OBJECT,
    MP_BY_PHASE,
    MP_BY_LEVEL,
    /* From here on the values are ranges of numbers, not names. */
    MP_BY_CPU,
    MP_BY_NODE,
    MP_BY_MEMORY_NODE,
    MP_BY_ADDRESS,
    MP_BY_TIME,
    MP_BY_LATENCY,
    /* From here on there are no values. */
    MP_BY_LOCAL,
    MP_BY_REMOTE,
    MP_BY_LOADS,
    MP_BY_STORES,
    MP_CRITERION_COUNT,
    MP_FIRST_RANGE = MP_BY_CPU,
    MP_FIRST_SWITCH = MP_BY_LOCAL,
};

struct mp_criterion_spelling {
    const char *option, *placeholder, *help;
    bool takes_commas;
};
extern const struct mp_criterion_spelling mp_criterion_spellings[MP_CRITERION_COUNT];

/* Starts zeroed, which selects everything. */
struct mp_criteria {
    char **values[MP_CRITERION_COUNT]; /* as typed; NULL where not given, and empty for a switch */
    gboolean relative;                 /* shares are of the selected samples instead of all */
};

/* value is NULL for a switch. Fails for a value that no capture could make sense of. */
bool mp_criteria_add(struct mp_criteria *criteria, enum mp_criterion criterion, const char *value,
                     struct mp_error *err);
void mp_criteria_clear(struct mp_criteria *criteria);
/* As on a command line; NULL if there are none. The caller frees it. */
char *mp_criteria_spell(const struct mp_criteria *criteria);

struct mp_interval {
    uint64_t first, last;
};
bool mp_criterion_parse_range(enum mp_criterion criterion, const char *text,
                              struct mp_interval *range);
