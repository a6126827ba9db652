/* site_variables.h: the variable that holds a stack's blocks, and their type, from what the debug
 * information says of each call on the way. A wrong name is worse than none. */
#pragma once

#include "capture/sites/alloc_stacks.h"

/* Either string may be NULL. They are the profile's, so equal ones are equal pointers. */
struct mp_held_data {
    const char *variable, *type;
    uint64_t type_bytes; /* 0 if a value of the type may have any size */
};

struct mp_held_data mp_trace_held_data(const struct mp_traces *traces,
                                       const struct mp_trace *trace);

/* "float[]" or "struct node"; NULL if blocks of these sizes cannot be of the type. The caller frees
 * it. */
char *mp_held_data_type(const struct mp_held_data *data, const struct mp_allocations *allocations);
