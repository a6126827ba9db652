#include "lifecycle.h"

#include "environment.h"
#include "real_functions.h"
#include "settings.h"
#include "transport/copy_thread.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

/* Any hook would do this, but sampling should not wait for one. */
static void begin_recording(void)
{
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    if (writer)
        mp_ring_writer_leave(writer);
}

static void before_fork(void)
{
    uint64_t token = mp_channel_current() ? mp_channel_new_token() : 0;
    bool fork_recorded =
        token && mp_ring_writer_record(MP_RECORD_FORK, 0, &token, sizeof token, NULL);
    mp_self.child_token = fork_recorded ? token : 0;
    mp_writer_pool_inherit_busy(true);
}

static void after_fork_in_parent(void)
{
    mp_writer_pool_inherit_busy(false);
    if (mp_self.child_token)
        mp_ring_writer_record(MP_RECORD_FORKED, 0, &mp_self.child_token, sizeof(uint64_t), NULL);
    mp_self.last_child_token = mp_self.child_token;
    mp_self.child_token = 0;
}

static void after_fork_in_child(void)
{
    mp_channel_refresh();
    begin_recording();
    mp_self.child_token = 0;
}

static void before_libc_fork(void)
{
    mp_self.forked_by_libc = true;
    before_fork();
}

static void after_libc_fork_in_parent(void)
{
    mp_self.forked_by_libc = false;
    after_fork_in_parent();
}

static void after_libc_fork_in_child(void)
{
    after_fork_in_child();
    mp_self.forked_by_libc = false;
    mp_copy_thread_start();
}

static pid_t record_if_failed(pid_t child)
{
    if (child < 0 && mp_self.last_child_token)
        mp_ring_writer_record(MP_RECORD_FORK_FAILED, 0, &mp_self.last_child_token, sizeof(uint64_t),
                              NULL);
    return child;
}

/* The handlers do the rest, since they also see daemon() and forkpty(). */
MP_EXPORT pid_t fork(void)
{
    return record_if_failed(mp_real()->fork());
}

static pid_t finish_bare_fork(pid_t child)
{
    if (child == 0)
        after_fork_in_child();
    else
        after_fork_in_parent();
    return record_if_failed(child);
}

MP_EXPORT pid_t _Fork(void)
{
    before_fork();
    return finish_bare_fork(mp_real()->_Fork());
}

long mp_lifecycle_raw_fork(long number)
{
    before_fork();
    return finish_bare_fork((pid_t)mp_real()->syscall(number, SIGCHLD, 0, 0, 0, 0));
}

void mp_lifecycle_flush(void)
{
    if (!mp_channel_current() || mp_sys_forbidden() || mp_channel_in_vfork_child())
        return;
    struct mp_usage usage = mp_channel_usage();
    mp_ring_writer_record(MP_RECORD_USAGE, 0, &usage, sizeof usage, NULL);
    mp_copy_thread_flush();
}

MP_EXPORT void _exit(int status)
{
    mp_lifecycle_flush();
    mp_sys_set_vfork_filtered(false);
    mp_real()->_exit(status);
    __builtin_unreachable();
}

MP_EXPORT void _Exit(int status)
{
    _exit(status);
}

static __attribute__((constructor)) void on_load(void)
{
    mp_real();
    mp_self.hooks_off = false;
    begin_recording();
    if (mp_settings.is_memprof)
        return;
    mp_environment_prepare();
    pthread_atfork(before_libc_fork, after_libc_fork_in_parent, after_libc_fork_in_child);
    mp_copy_thread_start();
}

static __attribute__((destructor)) void on_unload(void)
{
    mp_lifecycle_flush();
}
