#include "record/merge/cpu_time.h"

#include <glib.h>

void mp_cpu_time_add(struct mp_cpu_time *time, struct mp_usage *last, const struct mp_usage *now,
                     bool was_paused)
{
    uint64_t user_ns = MAX(now->user_ns, last->user_ns);
    uint64_t system_ns = MAX(now->system_ns, last->system_ns);
    time->usage.user_ns += user_ns - last->user_ns;
    time->usage.system_ns += system_ns - last->system_ns;
    time->sampling_user_ns += was_paused ? 0 : user_ns - last->user_ns;
    *last = (struct mp_usage){user_ns, system_ns};
}

void mp_cpu_time_raise(struct mp_cpu_time *time, const struct mp_usage *least)
{
    /* If sampling was ever paused, the extra time may belong to the pause, so count it as paused.
     */
    struct mp_usage counted = time->usage;
    mp_cpu_time_add(time, &counted, least, time->sampling_user_ns < counted.user_ns);
}

void mp_cpu_time_write(const struct mp_cpu_time *time, struct mp_writer *writer)
{
    mp_writer_meta_number(writer, "user_ns", (int64_t)time->usage.user_ns);
    mp_writer_meta_number(writer, "system_ns", (int64_t)time->usage.system_ns);
    mp_writer_meta_number(writer, "sampling_user_ns", (int64_t)time->sampling_user_ns);
}
