/* cmd_record.c: `memprof record`, which samples a running process or the whole machine from
 * outside. */
#include "cli/recording_options.h"
#include "report/view/summary.h"
#include "util/clock.h"
#include "util/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GIVE_A_PID "give the pid of a running program, as 'pgrep NAME' shows it"

/* Returns a descriptor that becomes readable when the process ends, or -1. */
static int open_process(pid_t pid, struct mp_error *err)
{
    struct mp_process_status status;
    if (!mp_procfs_status(pid, &status)) {
        mp_fail(err, GIVE_A_PID, "there is no process %d", pid);
        return -1;
    }
    struct mp_credentials self = mp_credentials_self(), owner = self;
    struct mp_process_handles handles = mp_procfs_open_handles(pid, &self);
    bool is_readable = handles.maps_fd >= 0;
    mp_process_handles_close(&handles);
    mp_procfs_identity(pid, &owner);
    int fd = -1;
    if (!status.has_memory)
        mp_fail(err, "for kernel threads, use --all",
                "process %d has exited, or is a kernel thread", pid);
    else if (!is_readable && owner.uid != self.uid)
        mp_fail(err, "run memprof as that user, or with sudo",
                "process %d belongs to another user (uid %u)", pid, owner.uid);
    else if (!is_readable)
        mp_fail(err, "run memprof with sudo, and in a container with CAP_SYS_PTRACE",
                "process %d may not be inspected: it is privileged or has changed its user", pid);
    else if ((fd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0 &&
             (errno == EINVAL || errno == ENOENT))
        mp_fail(err, "give the pid of its process", "%d is the id of a thread", pid);
    else if (fd < 0)
        mp_fail(err, GIVE_A_PID, "cannot attach to process %d: %s", pid, g_strerror(errno));
    return fd;
}

static void begin(struct mp_recording *recording, const struct mp_recording_request *request,
                  bool quiet)
{
    bool is_machine = request->source.whole_machine;
    mp_writer_meta_text(recording->writer, "transport", is_machine ? "machine" : "attach");
    mp_writer_warn(recording->writer,
                   "recorded from outside, so the heap is shown as regions; heap sites need the "
                   "preload: start the program with 'memprof run'");
    if (is_machine && recording->plan.source->kind == MP_SAMPLES_TIME)
        mp_writer_meta_text(recording->writer, "source_meaning",
                            "a slice of CPU time, in the kernel or charged to the access that the "
                            "thread was waiting on");
    if (!is_machine)
        mp_collector_expect(recording->collector, request->pid, true);
    if (!quiet)
        fprintf(stderr, "memprof: recording %s to %s with the %s source%s\n",
                is_machine ? "the whole machine" : "the process", recording->path,
                recording->plan.source->name,
                request->collector.duration_ns ? "" : "; Ctrl-C finishes");
}

/* Returns once the recording has a reason to end; true if that is the process's exit. */
static bool wait_for_end(struct mp_recording *recording, int exit_fd)
{
    struct mp_usage before, after;
    /* A process's CPU time is counted where it is followed. */
    bool counts_time = recording->plan.covers_machine && mp_procfs_machine_usage(&before);
    mp_writer_meta_number(recording->writer, "start_ns", (int64_t)mp_now_ns());
    bool has_exited = mp_recording_wait(recording, exit_fd) < 0;
    if (counts_time && mp_procfs_machine_usage(&after)) {
        mp_writer_meta_number(recording->writer, "user_ns",
                              (int64_t)(after.user_ns - before.user_ns));
        mp_writer_meta_number(recording->writer, "system_ns",
                              (int64_t)(after.system_ns - before.system_ns));
    }
    return has_exited;
}

static int record(const struct mp_recording_request *request, int exit_fd, bool quiet)
{
    struct mp_recording recording;
    struct mp_error err;
    if (!mp_recording_start(&recording, request, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    begin(&recording, request, quiet);
    bool has_exited = wait_for_end(&recording, exit_fd);
    struct mp_collector_outcome outcome = mp_recording_stop(&recording);
    if (has_exited)
        mp_writer_warn(recording.writer, "process %d exited, which ended the recording",
                       request->pid);
    g_autofree char *path = recording.path;
    if (!mp_recording_finish(&recording, outcome.reason, &err) ||
        (!quiet && !mp_summary_print(path, stderr, &err)))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    if (has_exited && quiet)
        mp_cli_say("process %d exited; the capture is kept", request->pid);
    return 0;
}

static int attach(const struct mp_recording_request *given, bool quiet)
{
    struct mp_recording_request request = *given;
    struct mp_error err;
    int exit_fd = open_process(request.pid, &err);
    if (exit_fd < 0)
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    struct mp_hello target = {.name = "process"};
    mp_procfs_describe(request.pid, &target);
    /* The process chose its name, and the name becomes that of a file. */
    request.program = g_strcanon(target.name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+", '_');
    request.command = target.command;
    request.source.from_outside = request.collector.attaches = true;
    int status = record(&request, exit_fd, quiet);
    close(exit_fd);
    return status;
}

int mp_cli_record(int argc, char **argv)
{
    struct mp_recording_request request = {0};
    gboolean quiet = FALSE, all = FALSE;
    g_autofree char *pid_text = NULL;
    GOptionContext *context = g_option_context_new("(--pid PID | --all)");
    g_option_context_set_summary(
        context, "Records a running process or the whole machine, until Ctrl-C or --duration.\n"
                 "It names functions, regions and globals; heap sites need 'memprof run'.\n\n"
                 "  memprof record --pid 4711 --duration 10\n"
                 "  sudo memprof record --all --sched -o machine.memprof");
    mp_recording_add_options(context, &request);
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid_text,
         "Record this process, with its threads and the processes that it starts", "PID"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "Record all processes and the kernel", NULL},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary", NULL},
        {0}};
    g_option_context_add_main_entries(context, entries, NULL);
    if (!mp_cli_parse(context, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("record", "unexpected '%s' (to record a command, use 'memprof run')",
                             argv[1]);
    if (!pid_text == !all)
        return mp_cli_misuse("record", "give either --pid PID or --all");
    if (request.collector.paused && !request.collector.socket_path)
        return mp_cli_misuse("record", "--paused needs --socket, for 'memprof ctl start' to use");
    guint64 pid = (guint64)getpid();
    if (pid_text && !g_ascii_string_to_unsigned(pid_text, 10, 1, G_MAXINT32, &pid, NULL))
        return mp_cli_misuse("record", "--pid takes the number of a process, not '%s'", pid_text);
    request.pid = (pid_t)pid;
    if (!all)
        return attach(&request, quiet);
    request.program = "machine";
    request.source.whole_machine = true;
    return record(&request, -1, quiet);
}
