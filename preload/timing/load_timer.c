#include "timing/load_timer.h"

#include "arch.h"
#include "sampling/signal_sampler.h"
#include "settings.h"
#include "stack/loaded_code.h"
#include "timing/tracer.h"
#include "transport/ring_writer.h"

#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    PAUSE_PER_COST = 125, /* so traces take 0.8% of a thread's time */
    USUAL_MOST_COST_NS = 1500 * 1000,
    LEAST_FIRST_PAUSE_MS = 8, /* a shorter thread or process makes no trace */
    FIRST_PAUSE_SPREAD_MS = 32,
    /* A long run has traces enough, so the pause grows by its first length in each of these. */
    SLOWING_SECONDS = 10,
    MOST_SLOWING = 8,
};

/* One for the process. A fork zeroes it. */
struct trace_workspace {
    _Atomic bool is_taken;
    bool is_prepared;
    uint64_t last_cost_ns;
    struct mp_tracer tracer;
};

static struct trace_workspace *_Atomic workspace;
static _Atomic enum mp_untimed obstacle = MP_UNTIMED_COUNT;
static __thread uint64_t traced_at_ns, due_at_ns; /* on the thread's user clock */

static uint64_t user_ns(void)
{
    struct timespec time = {0};
    MP_SYS(clock_gettime, MP_THREAD_USER_CLOCK, &time);
    return (uint64_t)time.tv_sec * MP_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

bool mp_load_timer_is_on(void)
{
    const struct mp_channel *channel = mp_channel_current();
    return channel && channel->welcome.times_loads && obstacle == MP_UNTIMED_COUNT;
}

void mp_load_timer_give_up(enum mp_untimed cause)
{
    bool was_on = mp_load_timer_is_on();
    obstacle = cause;
    if (was_on)
        mp_ring_writer_record(MP_RECORD_UNTIMED, cause, NULL, 0, NULL);
}

void mp_load_timer_start(struct mp_ring_writer *writer)
{
    if (!writer->channel->welcome.times_loads)
        return;
    if (mp_settings.under_filter || mp_sys_forbidden())
        obstacle = MP_UNTIMED_SECCOMP;
    if (obstacle != MP_UNTIMED_COUNT)
        mp_ring_writer_write(writer, MP_RECORD_UNTIMED, obstacle, NULL, 0, NULL);
    traced_at_ns = user_ns();
    due_at_ns = traced_at_ns +
                (LEAST_FIRST_PAUSE_MS + (mp_channel_new_token() >> 16) % FIRST_PAUSE_SPREAD_MS) *
                    MP_NS_PER_MS;
}

uint64_t mp_load_timer_wait_ns(void)
{
    uint64_t now_ns = user_ns();
    return due_at_ns > now_ns ? due_at_ns - now_ns : 1;
}

/* NULL if another thread has it, or there is no memory. */
static struct trace_workspace *take_workspace(void)
{
    if (!workspace) {
        struct trace_workspace *none = NULL, *fresh = mp_sys_map_wiped_on_fork(sizeof *fresh);
        if (!fresh)
            mp_load_timer_give_up(MP_UNTIMED_NO_MEMORY);
        else if (!atomic_compare_exchange_strong(&workspace, &none, fresh))
            MP_SYS(munmap, fresh, sizeof *fresh);
    }
    return workspace && !atomic_exchange(&workspace->is_taken, true) ? workspace : NULL;
}

static void send_trace(const struct mp_tracer *tracer, uint64_t stands_for_ns,
                       uint32_t ticks_per_ms)
{
    struct mp_ring_writer *writer = tracer->step_count ? mp_ring_writer_enter() : NULL;
    if (!writer)
        return;
    mp_loaded_code_send_if_changed(writer);
    struct mp_record_trace *record = mp_ring_writer_reserve(
        writer, MP_RECORD_TRACE, mp_trace_bytes(tracer->step_count, tracer->instruction_count), 0,
        MP_URGENCY_SAMPLE);
    if (record) {
        record->user_ns = stands_for_ns;
        record->ticks_per_ms = ticks_per_ms;
        record->step_count = (uint16_t)tracer->step_count;
        record->instruction_count = (uint16_t)tracer->instruction_count;
        /* Not memcpy, whose samples would be taken for the program's. */
        struct mp_trace_instruction *instructions = (void *)(record->steps + tracer->step_count);
        for (size_t i = 0; i < tracer->step_count; i++)
            *(volatile struct mp_trace_step *)&record->steps[i] = tracer->steps[i];
        for (size_t i = 0; i < tracer->instruction_count; i++)
            *(volatile struct mp_trace_instruction *)&instructions[i] = tracer->instructions[i];
        mp_ring_writer_publish(writer);
    }
    mp_ring_writer_leave(writer);
}

static void trace(struct trace_workspace *own, const ucontext_t *context, uint64_t now_ns)
{
    /* A handler's mask cannot hold the signals that glibc keeps for itself. The return from the
     * handler undoes this. */
    const uint64_t every_signal = UINT64_MAX;
    /* A filter may have been installed without libc. */
    if (MP_SYS(prctl, PR_GET_SECCOMP) != 0 ||
        MP_SYS(rt_sigprocmask, SIG_SETMASK, &every_signal, NULL, sizeof every_signal) != 0) {
        mp_load_timer_give_up(MP_UNTIMED_SECCOMP);
        return;
    }
    if (!own->is_prepared && !mp_arch_prepare_execution()) {
        mp_load_timer_give_up(MP_UNTIMED_NO_EXECUTION);
        return;
    }
    own->is_prepared = true;
    uint64_t start_ns = mp_sys_now_ns(), start_ticks = mp_arch_fenced_cycle_counter();
    bool traced = mp_tracer_run(&own->tracer, context, mp_self.tid);
    mp_arch_end_execution();
    uint64_t ticks = mp_arch_fenced_cycle_counter() - start_ticks;
    uint64_t traced_ns = mp_sys_now_ns() - start_ns + 1;
    if (!traced) {
        mp_load_timer_give_up(MP_UNTIMED_NO_SYSTEM_CALL);
        return;
    }
    send_trace(&own->tracer, now_ns - traced_at_ns, (uint32_t)(ticks * MP_NS_PER_MS / traced_ns));

    uint64_t cost_ns = mp_sys_now_ns() - start_ns;
    /* One slow trace was probably preempted. Two in a row show a slow machine, or a debugger. */
    uint64_t most_ns =
        own->last_cost_ns > USUAL_MOST_COST_NS ? own->last_cost_ns : USUAL_MOST_COST_NS;
    own->last_cost_ns = cost_ns;
    uint64_t slowing = 1 + now_ns / ((uint64_t)SLOWING_SECONDS * MP_NS_PER_SECOND);
    traced_at_ns = now_ns;
    due_at_ns = now_ns + (cost_ns < most_ns ? cost_ns : most_ns) * PAUSE_PER_COST *
                             (slowing < MOST_SLOWING ? slowing : MOST_SLOWING);
}

void mp_load_timer_tick(const ucontext_t *context)
{
    const struct mp_ring_writer *writer = mp_self.writer;
    if (!writer || writer->state != MP_RING_WRITER_IDLE || !mp_load_timer_is_on())
        return;
    uint64_t now_ns = user_ns();
    if (mp_channel_is_paused(writer->channel))
        traced_at_ns = now_ns;
    else if (now_ns >= due_at_ns) {
        struct trace_workspace *own = take_workspace();
        if (own) {
            trace(own, context, now_ns);
            own->is_taken = false;
        }
    }
}

void mp_load_timer_visit_mappings(mp_mapping_visitor *visit, void *context)
{
    if (workspace)
        visit(workspace, sizeof *workspace, context);
}
