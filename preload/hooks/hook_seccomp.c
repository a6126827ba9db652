/* hook_seccomp.c: notices when the program is about to install a seccomp filter or to disable the
 * cycle counter, and first stops whatever would then kill it. */
#include "hooks/hook_syscall.h"
#include "lifecycle.h"
#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "seccomp_filter.h"
#include "timing/load_timer.h"
#include "transport/copy_thread.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <linux/seccomp.h>

struct seccomp_request {
    const struct sock_fprog *filter;
    bool strict, all_threads;
};

/* Stops all recording, for when even reading the time may kill the process. */
static void stop_recording(void)
{
    mp_ring_writer_record_notice(MP_NOTICE_HOOKS_OFF);
    mp_channel_disable();
    if (mp_self.writer && mp_self.writer->state == MP_RING_WRITER_IDLE)
        mp_self.writer->state = MP_RING_WRITER_DETACHED;
}

static void report_stopped_timers(void)
{
    const struct mp_channel *channel = mp_channel_current();
    if (channel && channel->welcome.signal_interval_ns)
        mp_ring_writer_record_notice(MP_NOTICE_TIMERS_OFF);
    mp_load_timer_give_up(MP_UNTIMED_SECCOMP);
}

/* Reading the cycle counter is about to raise SIGSEGV, and the clock uses it too. */
static void stop_reading_clocks(void)
{
    if (!mp_sys_forbidden() && mp_signal_sampler_stop_all())
        report_stopped_timers();
    stop_recording();
    mp_seccomp_filter_note_installed(NULL);
}

/* Without the cycle counter, the clock may need a system call. */
static bool forbids_our_clock(const struct sock_fprog *filter)
{
    const struct mp_channel *channel = mp_channel_current();
    return channel && !channel->welcome.cycles_per_ms && mp_seccomp_filter_is_readable(filter) &&
           !mp_seccomp_filter_allows(filter, SYS_clock_gettime);
}

static void prepare_for(const struct seccomp_request *request)
{
    if (!mp_sys_forbidden()) {
        mp_lifecycle_flush();
        if (request->all_threads)
            mp_copy_thread_stop();
        mp_writer_pool_preallocate();
    }
    if (request->strict)
        stop_reading_clocks();
    else if (forbids_our_clock(request->filter))
        stop_recording();
}

static long forward(long number, const long *arguments)
{
    return mp_real()->syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                              arguments[4]);
}

/* The filter will not apply to the parent, whose memory and timers must stay as they are. */
static long install_in_vfork_child(const struct seccomp_request *request, long number,
                                   const long *arguments)
{
    long result = forward(number, arguments);
    if (result >= 0 && !mp_seccomp_filter_allows_library(request->filter))
        mp_sys_set_vfork_filtered(true);
    return result;
}

static long install(const struct seccomp_request *request, long number, const long *arguments)
{
    if (mp_sys_vfork_filtered() || mp_channel_in_vfork_child())
        return install_in_vfork_child(request, number, arguments);
    prepare_for(request);
    bool stopped_timers = !mp_sys_forbidden() && mp_signal_sampler_stop_all();
    mp_sys_forbid();
    long result = forward(number, arguments);
    if (result < 0) {
        mp_sys_allow();
        if (stopped_timers)
            mp_signal_sampler_resume_all();
        return result;
    }
    mp_seccomp_filter_note_installed(request->filter);
    if (stopped_timers)
        report_stopped_timers();
    return result;
}

/* False if the call restricts nothing. Libraries probe for support with a null filter. */
static bool parse_request(long number, const long *arguments, struct seccomp_request *request)
{
    bool by_prctl = number == SYS_prctl;
    if (by_prctl ? (int)arguments[0] != PR_SET_SECCOMP : number != SYS_seccomp)
        return false;
    unsigned mode = (unsigned)arguments[by_prctl ? 1 : 0], flags = by_prctl ? 0 : arguments[1];
    bool strict = mode == (by_prctl ? SECCOMP_MODE_STRICT : SECCOMP_SET_MODE_STRICT) && !flags;
    bool filters = mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER);
    *request = (struct seccomp_request){
        .filter = filters ? (const struct sock_fprog *)arguments[2] : NULL,
        .strict = strict,
        .all_threads = flags & SECCOMP_FILTER_FLAG_TSYNC,
    };
    return strict || request->filter;
}

MP_NOINLINE long mp_syscall_prctl_or_seccomp(long number, long a, long b, long c, long d, long e)
{
    const long arguments[] = {a, b, c, d, e};
    struct seccomp_request request;
    if (parse_request(number, arguments, &request))
        return install(&request, number, arguments);
    if (number == SYS_prctl && (int)a == PR_SET_TSC && (int)b == PR_TSC_SIGSEGV)
        stop_reading_clocks();
    return forward(number, arguments);
}
