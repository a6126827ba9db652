/* hook_fork.c: fork in all its forms. The parent records a random token before it forks, and the
 * child sends that token in its hello, so the collector knows which address space to copy. */
#include "hooks/hook_syscall.h"
#include "lifecycle.h"
#include "real_functions.h"
#include "transport/copy_thread.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

static void before_fork(void)
{
    uint64_t token = mp_channel_current() ? mp_channel_new_token() : 0;
    mp_self.child_token = token && mp_ring_writer_record_value(MP_RECORD_FORK, token) ? token : 0;
    mp_writer_pool_inherit_busy(true);
}

static void after_fork_in_parent(void)
{
    mp_writer_pool_inherit_busy(false);
    if (mp_self.child_token)
        mp_ring_writer_record_value(MP_RECORD_FORKED, mp_self.child_token);
    mp_self.last_child_token = mp_self.child_token;
    mp_self.child_token = 0;
}

static void after_fork_in_child(void)
{
    mp_channel_refresh();
    mp_ring_writer_start_thread();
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

void mp_fork_install_handlers(void)
{
    pthread_atfork(before_libc_fork, after_libc_fork_in_parent, after_libc_fork_in_child);
}

static pid_t record_if_failed(pid_t child)
{
    if (child < 0 && mp_self.last_child_token)
        mp_ring_writer_record_value(MP_RECORD_FORK_FAILED, mp_self.last_child_token);
    return child;
}

/* The fork handlers do the rest of the work, since they also run for daemon() and forkpty(). */
MP_EXPORT pid_t fork(void)
{
    return record_if_failed(mp_real()->fork());
}

/* For the forms of fork that run no handlers. */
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
    if (!mp_real()->_Fork)
        return fork();
    before_fork();
    return finish_bare_fork(mp_real()->_Fork());
}

long mp_syscall_fork(long number)
{
    before_fork();
    return finish_bare_fork((pid_t)mp_real()->syscall(number, SIGCHLD, 0, 0, 0, 0));
}
