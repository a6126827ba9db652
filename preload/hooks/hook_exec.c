/* hook_exec.c: what this library does about exec, posix_spawn and _exit. All but posix_spawn may
 * run in a vfork child. */
#include "exec/environment.h"
#include "exec/exec_calls.h"
#include "lifecycle.h"
#include "python/cpython.h"
#include "real_functions.h"
#include "sampling/signal_sampler.h"
#include "transport/channel.h"
#include "transport/ring_writer.h"

static int forward(char *const environment[], void *context)
{
    struct mp_exec_call *call = context;
    bool was_filtered = mp_sys_vfork_filtered();
    mp_sys_set_vfork_filtered(was_filtered && call->spawns);
    int result = mp_exec_forward(call, environment);
    mp_sys_set_vfork_filtered(was_filtered);
    return result;
}

static int launch(struct mp_exec_call *call, char *const environment[], bool is_foreign)
{
    mp_signal_sampler_apply_program_mask();
    int result = mp_environment_launch(environment, is_foreign, forward, call);
    mp_signal_sampler_restore_real_mask();
    return result;
}

static int replace_program(struct mp_exec_call *call, char *const environment[], bool is_foreign)
{
    mp_lifecycle_flush();
    /* Perf events outlive an exec, and the next program must get no signal from them. */
    bool pauses = mp_cpython.is_readable && !mp_channel_in_vfork_child();
    if (pauses)
        mp_signal_sampler_pause_timer();
    int result = launch(call, environment, is_foreign);
    if (pauses)
        mp_signal_sampler_update_timer();
    return result;
}

static int spawn(struct mp_exec_call *call, char *const environment[], bool is_foreign)
{
    int error = launch(call, environment, is_foreign);
    /* Without kernel records, the collector would not miss a child that never says hello. */
    struct mp_ring_writer *writer = error ? NULL : mp_ring_writer_enter();
    if (writer) {
        writer->ring->spawned = writer->channel->welcome.signal_interval_ns ? call->child : 0;
        mp_ring_writer_leave(writer);
    }
    return error;
}

static void record_foreign(enum mp_foreign kind, const char *path)
{
    /* A writer that a vfork child set up would stay with its parent's thread. */
    const struct mp_ring_writer *writer = mp_self.writer;
    bool is_ready =
        writer && writer->state == MP_RING_WRITER_IDLE && writer->channel == mp_channel_current();
    if (is_ready || !mp_channel_in_vfork_child())
        mp_ring_writer_record(MP_RECORD_FOREIGN_PROGRAM, kind, NULL, 0,
                              path && *path ? basename(path) : "a program");
}

int mp_exec_handle(struct mp_exec_call *call, char *const environment[])
{
    mp_real();
    enum mp_foreign foreign = mp_exec_judge(call);
    if (foreign)
        record_foreign(foreign, call->path);
    int failure = call->spawns ? spawn(call, environment, foreign)
                               : replace_program(call, environment, foreign);
    if (foreign && failure)
        record_foreign(MP_NOT_FOREIGN, NULL);
    return failure;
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
