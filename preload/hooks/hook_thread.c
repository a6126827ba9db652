/* hook_thread.c: thread creation. A new thread gets its ring writer, and starts to be sampled,
 * before its own routine runs. */
#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <stdarg.h>

/* glibc puts a thread's control block at the top of its stack's mapping, and its TLS below that. */
static void find_stack(const struct mp_thread_launch *launch)
{
    uintptr_t block = (uintptr_t)pthread_self();
    uintptr_t top = mp_sys_round_up_to_page(block + mp_real()->thread_block_bytes);
    mp_self.stack_start = launch->stack_start ? launch->stack_start : top - launch->stack_bytes;
    mp_self.stack_end = block - mp_real()->tls_bytes;
}

static MP_NOINLINE void begin_thread(struct mp_ring_writer *writer)
{
    find_stack(&writer->launch);
    mp_sampled.program_blocks = writer->launch.blocks_sampling_signal;
    /* A signal handler that allocated may have given the thread a writer already. */
    uint64_t mask = mp_sys_block_signals();
    if (mp_self.writer) {
        mp_writer_pool_release(writer);
    } else {
        mp_self.writer = writer;
        mp_thread_take_writer(writer);
    }
    mp_sys_restore_signals(mask);
    mp_ring_writer_start_thread();
}

static void *run_thread(void *reserved_writer)
{
    struct mp_ring_writer *writer = reserved_writer;
    void *(*routine)(void *) = writer->launch.routine;
    void *argument = writer->launch.argument;
    begin_thread(writer);
    return routine(argument); /* a tail call, so that no frame of ours stays on the stack */
}

static void describe_stack(struct mp_thread_launch *launch, const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    void *start = NULL;
    size_t bytes = 0;
    /* Without a supplied stack, glibc reports one that ends at address 0. */
    if (attributes && mp_real()->pthread_attr_getstack(attributes, &start, &bytes) == 0 &&
        (uintptr_t)start + bytes != 0)
        launch->stack_start = (uintptr_t)start;
    mp_real()->pthread_attr_getstacksize(attributes ? attributes : &defaults, &launch->stack_bytes);
    pthread_attr_destroy(&defaults);
}

/* NULL if the thread has to start without a writer. */
static struct mp_ring_writer *prepare_launch(const pthread_attr_t *attributes, void *routine,
                                             void *argument)
{
    struct mp_channel *channel = mp_self.hooks_off ? NULL : mp_channel_refresh();
    struct mp_ring_writer *writer = channel ? mp_writer_pool_acquire() : NULL;
    if (!writer) {
        mp_signal_sampler_count_missed_thread();
        return NULL;
    }
    sigset_t mask;
    bool has_own_mask = attributes && mp_real()->pthread_attr_getsigmask_np &&
                        mp_real()->pthread_attr_getsigmask_np(attributes, &mask) == 0;
    writer->launch = (struct mp_thread_launch){
        .routine = routine,
        .argument = argument,
        .parent_tid = mp_self.tid,
        .blocks_sampling_signal = mp_sampled.program_blocks && !has_own_mask,
    };
    describe_stack(&writer->launch, attributes);
    return writer;
}

MP_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    const struct mp_real *real = mp_real();
    if (!real->pthread_create)
        return EAGAIN;
    struct mp_ring_writer *writer = prepare_launch(attributes, routine, argument);
    if (!writer)
        return real->pthread_create(thread, attributes, routine, argument);
    int error = real->pthread_create(thread, attributes, run_thread, writer);
    if (error)
        mp_writer_pool_release(writer);
    return error;
}

static int run_c11_thread(void *reserved_writer)
{
    struct mp_ring_writer *writer = reserved_writer;
    thrd_start_t routine = writer->launch.routine;
    void *argument = writer->launch.argument;
    begin_thread(writer);
    return routine(argument);
}

MP_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    const struct mp_real *real = mp_real();
    if (!real->thrd_create)
        return thrd_error;
    struct mp_ring_writer *writer = prepare_launch(NULL, routine, argument);
    if (!writer)
        return real->thrd_create(thread, routine, argument);
    int result = real->thrd_create(thread, run_c11_thread, writer);
    if (result != thrd_success)
        mp_writer_pool_release(writer);
    return result;
}

/* A thread made by clone has no thread-local storage that we could use, so it is only counted as
 * missed. */
MP_EXPORT int clone(int (*routine)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);
    int child = mp_real()->clone(routine, stack, flags, argument, parent_tid, tls, child_tid);
    if (child > 0 && (flags & CLONE_THREAD))
        mp_signal_sampler_count_missed_thread();
    return child;
}
