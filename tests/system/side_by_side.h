/* side_by_side.h: for tests in which two threads must run at the same time. */
#pragma once

#include "harness.h"

static inline void need_timer_and_two_cpus(void)
{
    need_source("timer");
    if (g_get_num_processors() < 2)
        cr_skip_test("contention needs two CPUs");
    need_machine_alone();
}

/* For a program that does not wait for a second CPU: it is run until it happens to get one. */
static inline const char *record_side_by_side(const char *line)
{
    enum { MOST_TRIES = 5, ENOUGH_OVERLAP_MS = 60 };
    need_timer_and_two_cpus();
    for (int i = 0; i < MOST_TRIES; i++) {
        const char *capture = profile("--source timer", line).capture;
        if (query_number(capture, "SELECT count(*) FROM (SELECT 1 FROM sample GROUP BY time_ns /"
                                  " 2000000 HAVING count(*) = 4 AND count(DISTINCT cpu) = 2)") >=
            ENOUGH_OVERLAP_MS / 2)
            return capture;
    }
    cr_skip_test("the machine is too busy to run two threads side by side");
    return NULL;
}
