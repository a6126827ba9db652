/* pmu.h: encodes hardware events, from what sysfs says about a PMU or with libpfm4.
 * A PMU is named as in /sys/bus/event_source/devices. libpfm4 must be used from one thread. */
#pragma once

#include "record/source/host.h"

#include <stdint.h>

/* False if there is no such PMU. */
bool mp_pmu_type(const struct mp_host *host, const char *pmu, uint32_t *type);
/* Whether it has a file such as "events/mem-loads". */
bool mp_pmu_has(const struct mp_host *host, const char *pmu, const char *file);
/* Sets the bits that format/TERM describes. False if there is no such term or value is too big. */
bool mp_pmu_set(const struct mp_host *host, const char *pmu, const char *term, uint64_t value,
                struct perf_event_attr *attr);
/* Sets every term of events/NAME. False if there is no such event or it cannot be understood. */
bool mp_pmu_encode(const struct mp_host *host, const char *pmu, const char *name,
                   struct perf_event_attr *attr);
/* The same for a name that libpfm4 knows on this CPU. On failure *cause is a constant string. */
bool mp_pmu_encode_with_libpfm(const char *name, struct perf_event_attr *attr, const char **cause);
