/* cpu_time.h: the CPU time of a recording, by which reports tell how much the samples missed. A
 * plain value, without a lock of its own. */
#pragma once

#include "memprof_wire.h"
#include "record/write/writer.h"

struct mp_cpu_time {
    struct mp_usage usage;
    uint64_t sampling_user_ns; /* the part for which sampling was not paused */
};

/* Adds the growth from *last to *now of one process's time, and moves *last on. */
void mp_cpu_time_add(struct mp_cpu_time *time, struct mp_usage *last, const struct mp_usage *now,
                     bool was_paused);
/* Takes in a total that the kernel keeps, which also covers processes that nobody followed. */
void mp_cpu_time_raise(struct mp_cpu_time *time, const struct mp_usage *least);
void mp_cpu_time_write(const struct mp_cpu_time *time, struct mp_writer *writer);
