#include "record/track/script_runtime.h"

void mp_script_thread_end(struct mp_tracked_thread *thread)
{
    (void)thread;
}

void mp_script_process_end(struct mp_tracked_process *process)
{
    (void)process;
}
