#include "current_thread.h"

#include "arch.h"
#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <sys/auxv.h>

/* glibc stores the values of this many keys without allocating. Later keys need calloc. */
enum { KEYS_WITHOUT_MALLOC = 32, MAX_MAIN_STACK_BYTES = 128 << 20 };

__thread struct mp_self mp_self;
static pthread_key_t exit_key = KEYS_WITHOUT_MALLOC;

static void on_thread_exit(void *unused)
{
    (void)unused;
    mp_signal_sampler_delete_timer(mp_self.writer);
    mp_ring_writer_record(MP_RECORD_THREAD_EXIT, 0, NULL, 0, NULL);
    for (const struct mp_ring_writer *writer = mp_self.writer; writer; writer = writer->nested)
        mp_writer_pool_mark_exiting(writer);
}

void mp_thread_prepare(void)
{
    if (mp_real()->pthread_key_create)
        mp_real()->pthread_key_create(&exit_key, on_thread_exit);
    /* AT_RANDOM points near the top of the main stack. The kernel keeps other mappings at least the
     * stack's limit below that. */
    uint64_t limit = mp_sys_limit(RLIMIT_STACK);
    mp_self.stack_end = getauxval(AT_RANDOM);
    mp_self.stack_start =
        mp_self.stack_end - (limit < MAX_MAIN_STACK_BYTES ? limit : MAX_MAIN_STACK_BYTES);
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

/* Under a seccomp filter gettid is forbidden, but the number of the thread's CPU clock encodes the
 * id too. */
static int32_t current_tid(void)
{
    long tid = MP_SYS(gettid, 0);
    clockid_t clock = 0;
    if (tid < 0 && mp_real()->pthread_getcpuclockid &&
        mp_real()->pthread_getcpuclockid(pthread_self(), &clock) == 0)
        tid = ~(clock >> 3);
    return (int32_t)tid;
}

void mp_thread_take_writer(struct mp_ring_writer *writer)
{
    mp_self.tid = current_tid();
    mp_writer_pool_set_owner(writer, mp_self.tid);
    /* Without a key nothing will tell of its exit, so the pool must keep asking. */
    if (exit_key < KEYS_WITHOUT_MALLOC)
        mp_real()->pthread_setspecific(exit_key, writer);
    else if (!mp_self.on_main_stack)
        mp_writer_pool_mark_exiting(writer);
}

bool mp_thread_record_start(struct mp_ring_writer *writer)
{
    struct mp_record_thread record = {.parent_tid = writer->launch.parent_tid};
    mp_arch_describe_tls(&record);
    if (!mp_self.on_main_stack) {
        record.stack_start = mp_self.stack_start;
        record.stack_end = mp_self.stack_end;
    }
    MP_SYS(prctl, PR_GET_NAME, record.name);
    return mp_ring_writer_write(writer, MP_RECORD_THREAD, (uint32_t)mp_self.tid, &record.header + 1,
                                sizeof record - sizeof record.header, NULL);
}

size_t mp_thread_readable_stack(uintptr_t address, size_t max_bytes)
{
    if (mp_thread_stack_holds(address) && mp_self.stack_end - address < max_bytes)
        max_bytes = mp_self.stack_end - address;
    /* Even within the thread's stack, a coroutine's may have been fenced off with guard pages. */
    uintptr_t end = (address | (MP_SMALLEST_PAGE_BYTES - 1)) + 1;
    while (end - address < max_bytes && mp_sys_readable(end))
        end += MP_SMALLEST_PAGE_BYTES;
    return end - address < max_bytes ? end - address : max_bytes;
}
