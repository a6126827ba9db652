/* trial.h: profiles a command, and times it with and without the changes that suit it. This is the
 * folder's interface to the command line. docs/try.md gives the method with its reasons.
 * runner.h says what a trial needs of the process. It prints nothing. */
#pragma once

#include "try/choice.h"
#include "try/variant.h"

/* Borrowed until the trial is cleared. */
struct mp_trial_options {
    char **command;
    uint32_t changes; /* these two as for mp_choice_make */
    char **objects;
    double budget_seconds;
    double extra_seconds; /* beyond that, if noise leaves the only likely gain in doubt */
    char *prepare;        /* a shell command; may be NULL */
    GRegex *metric;       /* NULL for the clock */
    bool higher_is_better;
    GPtrArray *ignored_lines; /* of GRegex */

    /* Called with a sentence as each stage begins. */
    void (*on_stage)(void *context, const char *text);
    /* Called before each run, with the runs so far and the part of the time that has passed. */
    void (*on_run)(void *context, unsigned runs, double fraction);
    void *context;
};

struct mp_trial {
    const struct mp_trial_options *options;
    struct mp_choice choice; /* its lists are NULL if the trial ended before that */
    struct mp_variant *plain;
    GPtrArray *variants; /* the best first, but any combination last */
    GPtrArray *warnings;
    char unit[16];    /* of the figures */
    unsigned runs;    /* of the command, in all */
    int interruption; /* the signal that cut it short, or 0 */
};

/* Even after a failure, the trial holds what is known. Call mp_trial_clear afterwards. */
bool mp_trial_run(struct mp_trial *trial, const struct mp_trial_options *options,
                  struct mp_error *err);
void mp_trial_clear(struct mp_trial *trial);
