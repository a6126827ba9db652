/* stack_ids.h: gives each distinct pair of a caller's stack and a location an id, from 1 up. A
 * large program has millions, so a hash table of them all would miss the cache at every frame. But
 * the frames of a new stack get successive ids, so most stacks directly follow their caller, and
 * only the others need a table. Use from one thread at a time. */
#pragma once

#include "util/number_map.h"

#include <stdbool.h>

struct mp_stack_link {
    uint32_t caller_id, location_id;
};

/* All zero is empty. */
struct mp_stack_ids {
    struct mp_stack_link *by_id;
    uint32_t count, room;
    struct mp_number_map *branches; /* the ids that do not follow their caller's, by link */
};

/* The caller's id may also be a mark that is no stack's id. */
uint32_t mp_stack_ids_intern(struct mp_stack_ids *stacks, struct mp_stack_link link, bool *is_new);
void mp_stack_ids_free(struct mp_stack_ids *stacks);
