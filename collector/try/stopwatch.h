/* stopwatch.h: takes one figure of a variant, and checks that it behaved like the plain program.
 * A failure here is one of the trial as a whole. That of a change is noted in its variant. */
#pragma once

#include "try/output_check.h"
#include "try/trial.h"

struct mp_stopwatch {
    struct mp_trial *trial;
    struct mp_runner *runner;
    struct mp_output_check *checks[MP_RUN_STREAMS];
    struct mp_run first_plain;
    int status;                              /* of the profiled run, then of the plain ones */
    double longest_seconds, least_available; /* of the plain runs */
    /* By the runner's clock. */
    double attempt_seconds;  /* when the latest run's preparation began */
    double expected_seconds; /* when the trial should end; 0 until that is known */
};

/* It keeps files in the folder. Call mp_stopwatch_close afterwards, whatever the result. */
bool mp_stopwatch_open(struct mp_stopwatch *watch, struct mp_trial *trial, const char *folder,
                       struct mp_error *err);
void mp_stopwatch_close(struct mp_stopwatch *watch);

/* After an interruption, the next two succeed without doing anything. */

bool mp_stopwatch_profile(struct mp_stopwatch *watch, const char *capture_path,
                          struct mp_error *err);
/* The figure is NAN if the run gave none. A variant's first run also checks its effect: without
 * one, it is added to the skipped changes, and gives no figure. The plain program must run first.
 */
bool mp_stopwatch_measure(struct mp_stopwatch *watch, struct mp_variant *variant, double *figure,
                          struct mp_error *err);
