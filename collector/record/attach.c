/* attach.c: sessions that sample a running process, or the whole machine, from outside. */
#include "record/session_internal.h"
#include "util/clock.h"
#include "util/procfs.h"

#include <sys/syscall.h>
#include <unistd.h>

#define GIVE_A_PID "give the pid of a running program, as 'pgrep NAME' shows it"

static bool can_attach(pid_t pid, struct mp_error *err)
{
    struct mp_process_status status;
    if (!mp_procfs_status(pid, &status))
        return mp_fail(err, GIVE_A_PID, "there is no process %d", pid);
    struct mp_credentials self = mp_credentials_self(), owner = self;
    struct mp_process_handles handles = mp_procfs_open_handles(pid, &self);
    bool is_readable = handles.maps_fd >= 0;
    mp_process_handles_close(&handles);
    mp_procfs_identity(pid, &owner);
    if (!status.has_memory)
        return mp_fail(err, "for kernel threads, use --all",
                       "process %d has exited, or is a kernel thread", pid);
    if (!is_readable && owner.uid != self.uid)
        return mp_fail(err, "run memprof as that user, or with sudo",
                       "process %d belongs to another user (uid %u)", pid, owner.uid);
    if (!is_readable)
        return mp_fail(err, "run memprof with sudo, and in a container with CAP_SYS_PTRACE",
                       "process %d may not be inspected: it is privileged or has changed its user",
                       pid);
    return !mp_procfs_is_thread(pid) ||
           mp_fail(err, "give the pid of its process", "%d is the id of a thread", pid);
}

static void describe_transport(struct mp_writer *writer, const char *transport)
{
    mp_writer_meta_text(writer, "transport", transport);
    mp_writer_warn(writer, "recorded from outside, so the heap is shown as regions; heap sites "
                           "need the preload: start the program with 'memprof run'");
}

struct mp_session *mp_session_open_process(const struct mp_session_options *options, pid_t pid,
                                           struct mp_error *err)
{
    if (!can_attach(pid, err))
        return NULL;
    struct mp_hello target = {.name = "process"};
    mp_procfs_describe(pid, &target);
    /* The process chose its name, and the name becomes that of a file. */
    g_strcanon(target.name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+", '_');
    struct mp_session_options attaching = *options;
    attaching.source.from_outside = attaching.collector.attaches = true;
    struct mp_session *session = mp_session_start(
        &attaching, &(struct mp_session_subject){target.name, target.command, pid}, err);
    if (!session)
        return NULL;
    session->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    session->polls_for_exit = session->exit_fd < 0;
    describe_transport(session->writer, "attach");
    mp_collector_expect(session->collector, pid, true);
    mp_writer_meta_number(session->writer, "start_ns", (int64_t)mp_now_ns());
    return session;
}

struct mp_session *mp_session_open_machine(const struct mp_session_options *options,
                                           struct mp_error *err)
{
    struct mp_session_options machine = *options;
    machine.source.whole_machine = true;
    struct mp_session *session =
        mp_session_start(&machine, &(struct mp_session_subject){"machine", NULL, getpid()}, err);
    if (!session)
        return NULL;
    describe_transport(session->writer, "machine");
    if (session->plan.source->kind == MP_SAMPLES_TIME)
        mp_writer_meta_text(session->writer, "source_meaning",
                            "a slice of CPU time, in the kernel or charged to the access that the "
                            "thread was waiting on");
    session->has_machine_usage = mp_procfs_machine_usage(&session->machine_usage);
    /* Again, since the snapshot of all processes took a while. */
    mp_writer_meta_number(session->writer, "start_ns", (int64_t)mp_now_ns());
    return session;
}
