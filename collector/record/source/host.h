/* host.h: the machine on which a source is chosen: sysfs, the CPU and perf_event_open.
 * Tests supply a fake one. A host owns nothing and never changes, so any thread may use it. */
#pragma once

#include "util/error.h"

#include <linux/perf_event.h>
#include <stddef.h>

enum { MP_NS_PER_SECOND = 1000000000 };

struct mp_cpu {
    unsigned family, model; /* as /proc/cpuinfo shows them */
};

enum {
    MP_THIS_THREAD = -1, /* in place of a CPU number */
    MP_NO_GROUP = -1,
    /* In place of an errno: */
    MP_KILLED = 4096,    /* the call was fatal */
    MP_NO_LOCKED_MEMORY, /* the event would own a ring, and not even a small one can be mapped */
};

struct mp_host {
    const char *root; /* prefixes /sys and /proc; "" on the real machine */
    struct mp_cpu cpu;
    int online_cpu;
    unsigned tick_hz;
    bool has_registers; /* MP_ARCH_HAS_REGISTERS */
    bool has_seccomp_filter;
    /* For the calling thread, or for all on one CPU. Returns a descriptor, or an errno negated. */
    int (*open_event)(const struct mp_host *host, const struct perf_event_attr *attr, int cpu,
                      int group_fd);
    void *context;
};

/* The caller frees it. Without its newline; NULL if the file cannot be read. */
char *mp_host_read(const struct mp_host *host, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The number in /proc/sys/kernel/NAME, or the fallback. */
long mp_host_setting(const struct mp_host *host, const char *name, long fallback);

/* Fills *err with the cause and remedy for an error from open_event, and returns false.
 * paranoid_level is the highest kernel.perf_event_paranoid (0 to 2) that allows the event. */
bool mp_host_explain(const struct mp_host *host, int error, int paranoid_level,
                     struct mp_error *err);
/* Whether mp_host_explain blamed the error on the paranoid level. */
bool mp_host_blames_paranoid(const struct mp_error *err);

/* Runs probe on the real machine in a throwaway child, and copies *result back; it must hold no
 * pointers to the heap. If the child is killed, probe runs again here, on a host whose open_event
 * fails with MP_KILLED. False if no child could be run. Call it before starting threads. */
bool mp_host_probe(void (*probe)(const struct mp_host *host, void *result), void *result,
                   size_t result_bytes, struct mp_error *err);
