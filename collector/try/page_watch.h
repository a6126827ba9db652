/* page_watch.h: looks at a run's memory from outside, so that the program makes no system call that
 * is not its own. May be called from any thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { MP_WATCH_SIZES = 1, MP_WATCH_POLICIES = 2 };

/* Resident bytes. */
struct mp_page_counts {
    uint64_t anonymous, huge; /* the sizes */
    uint64_t interleaved;
    uint64_t placed; /* under a policy for a node, or for that of the first touch */
};

/* Raises each watched count to the sum over the session's processes, if that is more. */
void mp_page_watch_look(pid_t session, unsigned watched, struct mp_page_counts *most);
/* The share of the machine's memory that programs could still get, from 0 to 1. */
double mp_page_watch_available(void);
