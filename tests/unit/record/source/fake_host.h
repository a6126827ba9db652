/* fake_host.h: machines that we do not have: a sysfs tree, and a perf_event_open that applies the
 * rules of one kernel release and notes each attempt. One exists at a time. */
#pragma once

#include "record/source/host.h"
#include "record/source/source.h"

enum fake_cpu { NO_PMU, ZEN3, ZEN4, ZEN5, SKYLAKE, SAPPHIRE_RAPIDS, ALDER_LAKE, ARROW_LAKE_H };
enum { FAKE_IBS_TYPE = 11, FAKE_ATOM_TYPE = 10, FAKE_LOW_POWER_TYPE = 12 };
#define LINUX(major, minor) ((major)*100 + (minor))

struct fake_machine {
    enum fake_cpu cpu;
    int release;
    int paranoid;
    bool without_event_files;
    int hardware_error, any_error; /* errnos forced on the PMU's events, or on all */
};

struct fake_attempt {
    struct perf_event_attr attr;
    int cpu, error;
    bool in_group;
};

struct fake_host {
    struct mp_host host;
    struct fake_machine machine;
    struct fake_attempt attempts[64]; /* on hardware PMUs */
    size_t attempt_count;
    struct mp_plan plan;
    struct mp_error err;
};

/* Replaces the previous one. */
struct fake_host *fake_host_boot(struct fake_machine machine);
void fake_host_remove(void);
/* Leaves the outcome in plan or err. */
bool fake_host_choose(struct fake_host *fake, struct mp_source_options options);
