#include "current_thread.h"

#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/resource.h>

/* glibc keeps this many keys' values in the thread itself; later ones need calloc. */
enum { KEYS_WITHOUT_MALLOC = 32, MOST_MAIN_STACK_BYTES = 128 << 20 };

__thread struct mp_self mp_self;
static pthread_key_t exit_key = KEYS_WITHOUT_MALLOC;

static void note_exit(void *unused)
{
    (void)unused;
    mp_signal_sampler_delete_timer(mp_self.writer);
    mp_ring_writer_record(MP_RECORD_THREAD_EXIT, 0, NULL, 0, NULL);
    for (const struct mp_ring_writer *writer = mp_self.writer; writer; writer = writer->nested)
        mp_writer_pool_mark_exiting(writer);
}

void mp_thread_prepare(void)
{
    pthread_key_create(&exit_key, note_exit);
    /* The kernel keeps other mappings at least this far below the first stack. */
    struct rlimit limit = {0};
    MP_SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    mp_self.stack_end = getauxval(AT_RANDOM);
    mp_self.stack_start =
        mp_self.stack_end -
        (limit.rlim_cur < MOST_MAIN_STACK_BYTES ? limit.rlim_cur : MOST_MAIN_STACK_BYTES);
    mp_self.on_main_stack = true;
}

void mp_thread_without_hooks(void (*work)(void))
{
    int saved_errno = errno;
    uint64_t mask = mp_sys_block_signals();
    bool was_sampled = mp_sampled.active;
    mp_self.hooks_off = true;
    work();
    mp_self.hooks_off = false;
    mp_sys_restore_signals(mp_signal_sampler_adjust_mask(mask, was_sampled));
    errno = saved_errno;
}

/* Works under a seccomp filter too: the thread's CPU clock is numbered after its id. */
static int32_t current_tid(void)
{
    long tid = MP_SYS(gettid, 0);
    clockid_t clock = 0;
    if (tid < 0 && pthread_getcpuclockid(pthread_self(), &clock) == 0)
        tid = ~(clock >> 3);
    return (int32_t)tid;
}

void mp_thread_own_writer(struct mp_ring_writer *writer)
{
    mp_self.tid = current_tid();
    mp_writer_pool_set_owner(writer, mp_self.tid);
    if (exit_key < KEYS_WITHOUT_MALLOC)
        pthread_setspecific(exit_key, writer);
}

bool mp_thread_announce(struct mp_ring_writer *writer)
{
    struct mp_record_thread record = {.parent_tid = writer->launch.parent_tid};
#if MP_ARCH_HAS_REGISTERS
    record.thread_pointer = (uintptr_t)__builtin_thread_pointer();
    record.tls_start = record.thread_pointer - mp_real()->tls_bytes;
    record.tls_end = record.thread_pointer + mp_real()->thread_block_bytes;
#endif
    if (!mp_self.on_main_stack) {
        record.stack_start = mp_self.stack_start;
        record.stack_end = mp_self.stack_end;
    }
    MP_SYS(prctl, PR_GET_NAME, record.name);
    return mp_ring_writer_write(writer, MP_RECORD_THREAD, (uint32_t)mp_self.tid, &record.header + 1,
                                sizeof record - sizeof record.header, NULL);
}

bool mp_thread_stack_holds(uintptr_t address)
{
    return address >= mp_self.stack_start && address < mp_self.stack_end;
}

size_t mp_thread_readable_stack(uintptr_t address, size_t most_bytes)
{
    if (mp_thread_stack_holds(address) && mp_self.stack_end - address < most_bytes)
        most_bytes = mp_self.stack_end - address;
    /* Even within the thread's stack, a coroutine's may have been fenced off with guard pages. */
    uintptr_t end = (address | (MP_SMALLEST_PAGE_BYTES - 1)) + 1;
    while (end - address < most_bytes && mp_sys_readable(end))
        end += MP_SMALLEST_PAGE_BYTES;
    return end - address < most_bytes ? end - address : most_bytes;
}

/* glibc puts a thread's control block at the top of its stack's mapping, and its TLS below that. */
static void find_stack(const struct mp_thread_launch *launch)
{
    uintptr_t page = mp_sys_page_bytes(), block = (uintptr_t)pthread_self();
    uintptr_t top = (block + mp_real()->thread_block_bytes + page - 1) & -page;
    mp_self.stack_start = launch->stack_start ? launch->stack_start : top - launch->stack_bytes;
    mp_self.stack_end = block - mp_real()->tls_bytes;
}

static __attribute__((noinline)) void begin_thread(struct mp_ring_writer *writer)
{
    find_stack(&writer->launch);
    mp_sampled.program_blocks = writer->launch.blocks_sampling_signal;
    /* A signal handler that allocated may have got the thread a lane already. */
    uint64_t mask = mp_sys_block_signals();
    if (mp_self.writer) {
        mp_writer_pool_release(writer);
    } else {
        mp_self.writer = writer;
        mp_thread_own_writer(writer);
    }
    mp_sys_restore_signals(mask);
    writer = mp_ring_writer_enter();
    if (writer)
        mp_ring_writer_leave(writer);
}

static void *run_thread(void *reserved_writer)
{
    struct mp_ring_writer *writer = reserved_writer;
    void *(*routine)(void *) = writer->launch.routine;
    void *argument = writer->launch.argument;
    begin_thread(writer);
    return routine(argument); /* a jump, so that no frame of ours stays on the stack */
}

static void describe_stack(struct mp_thread_launch *launch, const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    void *start = NULL;
    size_t bytes = 0;
    /* Without a supplied stack, glibc reports one that ends at address 0. */
    if (attributes && pthread_attr_getstack(attributes, &start, &bytes) == 0 &&
        (uintptr_t)start + bytes != 0)
        launch->stack_start = (uintptr_t)start;
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &launch->stack_bytes);
    pthread_attr_destroy(&defaults);
}

/* NULL if the thread has to start without a lane. */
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
    bool has_own_mask = attributes && pthread_attr_getsigmask_np(attributes, &mask) == 0;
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
    struct mp_ring_writer *writer = prepare_launch(NULL, routine, argument);
    if (!writer)
        return real->thrd_create(thread, routine, argument);
    int result = real->thrd_create(thread, run_c11_thread, writer);
    if (result != thrd_success)
        mp_writer_pool_release(writer);
    return result;
}

/* Such a thread has no thread-local storage that we could use, so it is only counted. */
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
