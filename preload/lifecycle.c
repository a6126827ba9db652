#include "lifecycle.h"

#include "exec/environment.h"
#include "real_functions.h"
#include "settings.h"
#include "transport/copy_thread.h"
#include "transport/ring_writer.h"

void mp_lifecycle_flush(void)
{
    if (!mp_channel_current() || mp_sys_forbidden() || mp_channel_in_vfork_child())
        return;
    mp_ring_writer_record_usage();
    mp_copy_thread_flush();
}

static __attribute__((constructor)) void on_load(void)
{
    mp_real();
    mp_self.hooks_off = false;
    mp_ring_writer_start_thread();
    if (mp_settings.is_memprof)
        return;
    mp_environment_prepare();
    mp_fork_install_handlers();
    mp_copy_thread_start();
}

static __attribute__((destructor)) void on_unload(void)
{
    mp_lifecycle_flush();
}
