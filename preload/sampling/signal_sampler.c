#include "sampling/signal_sampler.h"

#include "arch.h"
#include "hooks/hook_pymalloc.h"
#include "real_functions.h"
#include "sampling/go_runtime.h"
#include "sampling/sample_signal.h"
#include "sampling/signal_stack.h"
#include "settings.h"
#include "stack/loaded_code.h"
#include "timing/load_timer.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

/* A thread's user clock may advance by a whole tick at once. */
enum { POSTPONEMENT_MS = 12 };

__thread struct mp_sampled_thread mp_sampled;

static struct sigaction program_action;
static _Atomic bool has_handler, stopped, has_yielded;
static _Atomic bool timer_is_wanted[MP_MAX_RINGS]; /* by writer index */

static uint64_t signal_bit(void)
{
    return 1ULL << (MP_SAMPLING_SIGNAL - 1);
}

/* The memory above a coroutine's stack may be unmapped at any moment, so only the kernel can copy
 * it safely. An inherited filter may forbid that call, and then the copy ends with the page. */
static size_t stack_bytes_to_copy(uintptr_t sp)
{
    size_t max_bytes = MP_SIGNAL_STACK_BYTES;
    if (!mp_thread_stack_holds(sp) && mp_settings.under_filter)
        max_bytes = MP_SMALLEST_PAGE_BYTES - sp % MP_SMALLEST_PAGE_BYTES;
    return mp_sys_readable(sp) ? mp_thread_readable_stack(sp, max_bytes) & ~(size_t)7 : 0;
}

static void copy_stack(uint64_t *copy, uintptr_t sp, size_t bytes)
{
    size_t safe_bytes = bytes, done = 0;
    if (!mp_thread_stack_holds(sp) && !mp_settings.under_filter) {
        const struct iovec to = {copy, bytes}, from = {(void *)sp, bytes};
        long copied = MP_SYS(process_vm_readv, mp_self.tid, &to, 1, &from, 1);
        done = copied > 0 ? (size_t)copied : 0;
        safe_bytes = MP_SMALLEST_PAGE_BYTES - sp % MP_SMALLEST_PAGE_BYTES;
    }
    /* A sanitizer's memcpy would report the red zones between the program's variables. */
    for (size_t i = done / 8; i < bytes / 8; i++)
        copy[i] = i < safe_bytes / 8 ? ((const volatile uint64_t *)sp)[i] : 0;
}

static void write_sample(struct mp_ring_writer *writer, const ucontext_t *context)
{
    struct mp_registers registers;
    mp_arch_copy_registers(&registers, context);
    uintptr_t sp = registers.value[MP_SP];
    size_t stack_bytes = stack_bytes_to_copy(sp);
    mp_loaded_code_send_if_changed(writer);
    struct mp_record_sample *record =
        mp_ring_writer_reserve(writer, MP_RECORD_SAMPLE, sizeof *record + stack_bytes,
                               mp_sys_current_cpu(), MP_URGENCY_SAMPLE);
    if (!record) {
        writer->channel->shared->dropped_samples++;
        return;
    }
    record->registers = registers;
    MP_SYS(prctl, PR_GET_NAME, record->thread_name);
    copy_stack((uint64_t *)record->stack, sp, stack_bytes);
    mp_ring_writer_publish(writer);
}

static bool takes_samples(const struct mp_ring_writer *writer)
{
    return writer && writer->channel && writer->channel->welcome.signal_interval_ns;
}

/* With perf events, the kernel has taken all of it but a script's stack. */
static void take_sample(const ucontext_t *context)
{
    if (mp_ring_writer_is_busy(mp_self.writer)) {
        if (takes_samples(mp_self.writer))
            mp_self.writer->channel->shared->own_samples +=
                !mp_channel_is_paused(mp_self.writer->channel);
        return;
    }
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    if (!writer)
        return;
    if (!mp_channel_is_paused(writer->channel)) {
        if (mp_cpython.is_readable)
            mp_python_record_sample(writer, context);
        if (takes_samples(writer))
            write_sample(writer, context);
    }
    mp_ring_writer_leave(writer);
}

/* The signal is for the program, which believes it to be blocked. Really block it, and send it
 * again so that it stays pending. */
static void hold_for_program(siginfo_t *info, ucontext_t *context)
{
    mp_sampled.holds_signal = true;
    mp_signal_sampler_update_timer();
    sigaddset(&context->uc_sigmask, MP_SAMPLING_SIGNAL);
    long pid = MP_SYS(getpid, 0);
    if (info->si_code == SI_TKILL)
        MP_SYS(tgkill, pid, mp_self.tid, MP_SAMPLING_SIGNAL);
    else if (MP_SYS(rt_sigqueueinfo, pid, MP_SAMPLING_SIGNAL, info) != 0)
        MP_SYS(kill, pid, MP_SAMPLING_SIGNAL);
}

static void pass_to_program(siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = program_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return;
    if (action.sa_flags & SA_RESETHAND)
        mp_signal_sampler_exchange_action(&(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    uint64_t mask, more;
    memcpy(&mask, &context->uc_sigmask, sizeof mask);
    memcpy(&more, &action.sa_mask, sizeof more);
    mask |= more | (action.sa_flags & SA_NODEFER ? 0 : signal_bit());
    MP_SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(MP_SAMPLING_SIGNAL, info, context);
    else
        action.sa_handler(MP_SAMPLING_SIGNAL);
}

static void on_timer(const ucontext_t *context)
{
    bool is_periodic = !mp_self.writer || !mp_self.writer->channel || takes_samples(mp_self.writer);
    /* This signal may have swallowed a sample's. */
    if (is_periodic || mp_cpython.is_readable)
        take_sample(context);
    mp_load_timer_tick(context);
    if (!is_periodic)
        mp_signal_sampler_update_timer();
}

bool mp_signal_sampler_sent(const siginfo_t *info)
{
    return mp_sample_signal_sent(info) ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == &program_action);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (mp_signal_sampler_sent(info)) {
        int saved_errno = errno;
        mp_sys_begin_calls();
        mp_pymalloc_note_sample();
        if (mp_sample_signal_sent(info))
            take_sample(context);
        else
            on_timer(context);
        mp_sys_end_calls();
        errno = saved_errno;
    } else if (mp_sampled.active && mp_sampled.program_blocks) {
        hold_for_program(info, context);
    } else {
        pass_to_program(info, context);
    }
}

static bool install_handler(void)
{
    if (stopped)
        return mp_real()->libc_sigaction(MP_SAMPLING_SIGNAL, &program_action, NULL) == 0;
    bool handled = program_action.sa_handler != SIG_DFL && program_action.sa_handler != SIG_IGN;
    int restart = handled ? program_action.sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    sigfillset(&action.sa_mask);
    return mp_real()->libc_sigaction(MP_SAMPLING_SIGNAL, &action, NULL) == 0;
}

bool mp_signal_sampler_has_handler(void)
{
    return has_handler;
}

void mp_signal_sampler_exchange_action(const struct sigaction *wanted, struct sigaction *old)
{
    struct sigaction previous = program_action;
    if (wanted) {
        uint64_t mask = mp_sys_block_signals();
        program_action = *wanted;
        install_handler();
        mp_sys_restore_signals(mask);
    }
    if (old)
        *old = previous;
}

void mp_signal_sampler_count_missed_thread(void)
{
    const struct mp_channel *channel = mp_channel_current();
    if (channel && channel->welcome.signal_interval_ns && !mp_self.hooks_off)
        mp_shared_count_miss(channel->shared, MP_MISS_UNHOOKED);
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / MP_NS_PER_SECOND), (long)(ns % MP_NS_PER_SECOND)};
}

/* If the program ignores the signal, this discards any that are pending, and all that follow. */
static void give_signal_back(void)
{
    stopped = true;
    install_handler();
    mp_signal_sampler_apply_program_mask();
}

/* The first sample comes at a random moment, so that a short-lived thread has a fair chance of
 * one. */
static void set_timer(struct mp_ring_writer *writer, bool running, uint64_t delay_ns)
{
    running &= !has_yielded;
    uint64_t interval_ns = running ? writer->channel->welcome.signal_interval_ns : 0;
    uint64_t first_ns = interval_ns ? 1 + (mp_channel_new_token() >> 16) % interval_ns : 0;
    /* After a delay, the timer's signal is what starts those of the samples again. */
    if (running && !interval_ns && mp_load_timer_is_on())
        first_ns = delay_ns && writer->events.can_signal ? 1 : mp_load_timer_wait_ns();
    first_ns += first_ns ? delay_ns : 0;
    struct itimerspec setting = {to_timespec(interval_ns), to_timespec(first_ns)};
    MP_SYS(timer_settime, writer->timer, 0, &setting, NULL);
    if (running && !delay_ns)
        mp_sample_signal_start(writer);
    else if (!mp_sample_signal_stop(writer))
        give_signal_back();
}

static void update_timer(uint64_t delay_ns)
{
    struct mp_ring_writer *writer = mp_self.writer;
    if (!writer || !writer->has_timer)
        return;
    bool wanted = !mp_sampled.holds_signal && !mp_sampled.stack_is_unsafe;
    if (!wanted && takes_samples(writer) && !mp_sampled.counted_as_missed) {
        mp_sampled.counted_as_missed = true;
        mp_shared_count_miss(writer->channel->shared,
                             mp_sampled.holds_signal ? MP_MISS_SIGNAL_HELD : MP_MISS_SMALL_STACK);
    }
    timer_is_wanted[writer->index] = wanted;
    set_timer(writer, wanted && !stopped, delay_ns);
}

void mp_signal_sampler_update_timer(void)
{
    update_timer(0);
}

void mp_signal_sampler_postpone_timer(void)
{
    update_timer((uint64_t)POSTPONEMENT_MS * MP_NS_PER_MS);
}

void mp_signal_sampler_pause_timer(void)
{
    if (mp_self.writer && mp_self.writer->has_timer)
        set_timer(mp_self.writer, false, 0);
}

static bool handler_was_replaced(void)
{
    struct sigaction action = {0};
    mp_real()->libc_sigaction(MP_SAMPLING_SIGNAL, NULL, &action);
    return action.sa_handler != SIG_DFL && action.sa_sigaction != on_signal;
}

static bool create_timer(struct mp_ring_writer *writer)
{
    if (!has_handler && !atomic_exchange(&has_handler, true)) {
        mp_real()->libc_sigaction(MP_SAMPLING_SIGNAL, NULL, &program_action);
        has_handler = install_handler();
    }
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = MP_SAMPLING_SIGNAL,
                             .sigev_value.sival_ptr = &program_action};
    event._sigev_un._tid = mp_self.tid;
    mp_signal_stack_provide(writer->index);
    mp_sampled.active = has_handler;
    return has_handler && MP_SYS(timer_create, MP_THREAD_USER_CLOCK, &event, &writer->timer) == 0;
}

static bool must_yield_at_once(const struct mp_ring_writer *writer)
{
    bool times_loads = writer->channel->welcome.times_loads;
    if (mp_sys_forbidden() || !(takes_samples(writer) || times_loads))
        return false;
    return (mp_self.on_main_stack && mp_go_is_main_program()) ||
           (!takes_samples(writer) && handler_was_replaced());
}

void mp_signal_sampler_start(struct mp_ring_writer *writer)
{
    if (!has_yielded && must_yield_at_once(writer)) {
        has_yielded = true;
        mp_load_timer_give_up(MP_UNTIMED_SIGNAL);
    }
    mp_load_timer_start(writer);
    if (has_yielded) {
        if (takes_samples(writer))
            mp_shared_count_miss(writer->channel->shared, MP_MISS_GO);
        return;
    }
    if ((takes_samples(writer) || mp_load_timer_is_on()) && !writer->has_timer) {
        writer->has_timer = !stopped && !mp_sys_forbidden() && create_timer(writer);
        if (!writer->has_timer && takes_samples(writer))
            mp_shared_count_miss(writer->channel->shared, MP_MISS_NO_TIMER);
    }
    mp_signal_sampler_update_timer();
}

void mp_signal_sampler_delete_timer(struct mp_ring_writer *writer)
{
    if (writer && atomic_exchange(&writer->has_timer, false))
        MP_SYS(timer_delete, writer->timer);
}

static void set_all_timers(bool running)
{
    for (uint32_t index = 0; index < mp_writer_pool_count(); index++) {
        struct mp_ring_writer *writer = mp_writer_pool_at(index);
        if (writer && writer->has_timer)
            set_timer(writer, running && timer_is_wanted[index], 0);
    }
}

bool mp_signal_sampler_stop_all(void)
{
    if (!has_handler || atomic_exchange(&stopped, true))
        return false;
    set_all_timers(false);
    give_signal_back();
    return true;
}

void mp_signal_sampler_resume_all(void)
{
    stopped = false;
    install_handler();
    mp_signal_sampler_restore_real_mask();
    set_all_timers(true);
}

bool mp_signal_sampler_simulates_mask(void)
{
    if (has_yielded && mp_sampled.active && !mp_channel_in_vfork_child()) {
        mp_signal_sampler_apply_program_mask();
        mp_sampled.active = mp_sampled.program_blocks = mp_sampled.holds_signal = false;
    }
    return mp_sampled.active;
}

bool mp_signal_sampler_yield(const void *handler)
{
    const struct mp_channel *channel = mp_channel_current();
    if (!has_handler || !channel || mp_channel_in_vfork_child() ||
        (channel->welcome.signal_interval_ns && !mp_go_owns(handler)))
        return false;
    if (!atomic_exchange(&has_yielded, true) && channel->welcome.signal_interval_ns)
        mp_shared_count_miss(channel->shared, MP_MISS_GO);
    mp_load_timer_give_up(MP_UNTIMED_SIGNAL);
    set_all_timers(false);
    mp_signal_sampler_simulates_mask();
    /* Another thread's real mask is out of reach, so it needs our handler until it sets one. */
    if (mp_writer_pool_live_count() > 1 || stopped)
        return true;
    mp_signal_sampler_delete_timer(mp_self.writer);
    has_handler = false;
    mp_real()->libc_sigaction(MP_SAMPLING_SIGNAL, &program_action, NULL);
    return true;
}

bool mp_signal_sampler_change_real_mask(int how)
{
    uint64_t mask = signal_bit();
    return MP_SYS(rt_sigprocmask, how, &mask, NULL, sizeof mask) == 0;
}

void mp_signal_sampler_apply_program_mask(void)
{
    if (mp_sampled.program_blocks && !mp_channel_in_vfork_child())
        mp_signal_sampler_change_real_mask(SIG_BLOCK);
}

void mp_signal_sampler_restore_real_mask(void)
{
    if (mp_sampled.program_blocks && !mp_sampled.holds_signal && !mp_channel_in_vfork_child())
        mp_signal_sampler_change_real_mask(SIG_UNBLOCK);
}

uint64_t mp_signal_sampler_adjust_mask(uint64_t mask, bool was_active)
{
    if (was_active || mask == MP_NO_MASK)
        return mask;
    if (!mp_sampled.active) {
        /* The thread that made this one may only have simulated its blocking. */
        mask |= mp_sampled.program_blocks ? signal_bit() : 0;
        mp_sampled.program_blocks = false;
        return mask;
    }
    mp_sampled.program_blocks |= (mask & signal_bit()) != 0;
    return mask & ~signal_bit();
}
