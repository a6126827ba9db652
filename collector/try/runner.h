/* runner.h: runs a command once, and measures it. Each run has a session of its own, so the
 * terminal's signals come here and are passed on.
 *
 * While a runner is open, the process must have one thread and no other children. It holds back the
 * signals that would end the process, and reports them as an interruption. */
#pragma once

#include "try/page_watch.h"
#include "try/run_output.h"
#include "util/error.h"

struct mp_run_request {
    char **words;
    char **environment; /* NULL for our own */
    /* It gets no input, and what it leaves running is left alone, such as a server. */
    bool is_preparation;
    unsigned watched; /* see page_watch.h */
    /* A run with a limit is an experiment, which the kernel is to kill first if memory runs out. */
    double limit_seconds;
    double least_available; /* it is stopped below this share of the machine's memory */
};

enum mp_run_end {
    MP_RUN_ENDED,
    MP_RUN_TOO_LONG,
    MP_RUN_TOO_LARGE,
    MP_RUN_INTERRUPTED,
};

enum { MP_STANDARD_OUTPUT, MP_STANDARD_ERROR, MP_RUN_STREAMS };

struct mp_run {
    enum mp_run_end end;
    int status;          /* as from wait, without the flag for a core dump */
    bool was_suspended;  /* so its time means nothing */
    bool left_processes; /* which were ended */
    double seconds, cpu_seconds;
    uint64_t peak_bytes; /* of its largest process */
    uint64_t faults;
    double least_available;
    struct mp_page_counts pages;
    struct mp_run_output outputs[MP_RUN_STREAMS];
};

struct mp_runner;

/* It keeps files in the folder. NULL on failure. */
struct mp_runner *mp_runner_open(const char *folder, struct mp_error *err);
void mp_runner_close(struct mp_runner *runner); /* accepts NULL */
/* The signal that interrupted the runs, or 0. After one, no run starts. */
int mp_runner_interruption(struct mp_runner *runner);

/* Since it was opened, less any time for which Ctrl-Z held it. */
double mp_runner_seconds(const struct mp_runner *runner);

/* Call mp_run_clear afterwards, whatever the result. */
bool mp_runner_run(struct mp_runner *runner, const struct mp_run_request *request,
                   struct mp_run *run, struct mp_error *err);
void mp_run_clear(struct mp_run *run);
/* "ended with status 1: its last message". The caller frees it. */
char *mp_run_describe_end(const struct mp_run *run);
