#include "cli/recording_options.h"

#include "cli/output_name.h"
#include "cli/progress.h"
#include "cli/source_options.h"
#include "memprof_shared_memory.h"
#include "util/clock.h"
#include "util/units.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MOST_NUMBERED_NAMES = 100 * 1000,
    THREAD_STACK_BYTES = 8 << 20,
    LEAST_MEMORY_BYTES = 16 << 20,
    PROGRESS_STEP_US = 50 * 1000
};

static bool admit_user(struct mp_collector_options *options, const char *user, struct mp_error *err)
{
    guint64 number = 0;
    const struct passwd *entry = NULL;
    if (!g_ascii_string_to_unsigned(user, 10, 0, UINT32_MAX - 1, &number, NULL) &&
        !(entry = getpwnam(user)))
        return mp_fail(err, "give a user's name or number", "there is no user '%s'", user);
    if (options->admitted_count == MP_MAX_ADMITTED_USERS)
        return mp_fail(err, NULL, "at most %d users can be admitted", MP_MAX_ADMITTED_USERS);
    options->admitted[options->admitted_count++] = entry ? entry->pw_uid : (uid_t)number;
    return true;
}

static bool is_at_least(uint64_t value, uint64_t least, const char *spelled, struct mp_error *err)
{
    return value >= least || mp_fail(err, NULL, "it must be at least %s", spelled);
}

static bool store_value(struct mp_collector_options *options, const char *name, const char *value,
                        struct mp_error *err)
{
    if (strcmp(name, "--delay") == 0)
        return mp_parse_duration(value, &options->delay_ns, err);
    if (strcmp(name, "--duration") == 0)
        return mp_parse_duration(value, &options->duration_ns, err) &&
               is_at_least(options->duration_ns, MP_MILLISECONDS(1), "1ms", err);
    if (strcmp(name, "--max-size") == 0)
        return mp_parse_bytes(value, &options->max_file_bytes, err) &&
               is_at_least(options->max_file_bytes, 1, "1", err);
    if (strcmp(name, "--max-memory") == 0)
        return mp_parse_bytes(value, &options->max_memory_bytes, err) &&
               is_at_least(options->max_memory_bytes, LEAST_MEMORY_BYTES, "16M", err);
    if (strcmp(name, "--allow-user") == 0)
        return admit_user(options, value, err);
    options->paused = true;
    return true;
}

static gboolean parse_value(const char *name, const char *value, void *options, GError **error)
{
    struct mp_error err;
    if (store_value(options, name, value, &err))
        return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s: %s%s%s", name, err.message,
                err.remedy ? "; " : "", err.remedy ? err.remedy : "");
    return FALSE;
}

void mp_recording_add_options(GOptionContext *context, struct mp_recording_request *request)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Write the capture here; %h is the host, %p the pid and %r the MPI rank", "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &request->force,
         "Replace FILE once the new capture is written", NULL},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &request->collector.socket_path, "Listen here",
         "PATH"},
        {"paused", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, parse_value,
         "Do not sample until 'memprof ctl start' or memprof_start()", NULL},
        {"delay", 0, 0, G_OPTION_ARG_CALLBACK, parse_value, "Start sampling after this long",
         "TIME"},
        {"duration", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Finish the capture after this long, counted from the end of --delay", "TIME"},
        {"max-size", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Finish the capture when it reaches this size", "SIZE"},
        {"max-memory", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Follow only large blocks rather than use more memory", "SIZE"},
        {"allow-user", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Admit this user's programs too; may be repeated", "USER"},
        {0},
    };
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, &request->collector, NULL);
    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);
    g_option_context_add_group(context, mp_cli_source_options(&request->source));
}

static void fit_limits(void)
{
    const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS};
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resources[i], &limit);
        }
    }
    /* A huge ulimit -s, meant for the program, would be each of our threads' stack size too. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static int take_over_signals(void)
{
    /* A write that fails is reported as an error instead. */
    signal(SIGPIPE, SIG_IGN);
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    return signalfd(-1, &handled, SFD_CLOEXEC);
}

static bool open_capture(struct mp_recording *recording, const struct mp_recording_request *request,
                         struct mp_error *err)
{
    recording->first_path = request->output ? mp_output_name_expand(request->output, request->pid)
                                            : mp_output_name_for(request->program);
    bool renumber = request->renumber || (!request->output && !request->force);
    struct mp_writer_options options = {
        .overwrite = request->force, .daemon = request->collector.is_daemon, .this_host = true};
    for (unsigned number = 1; !recording->writer; number++) {
        g_free(recording->path);
        recording->path = mp_output_name_numbered(recording->first_path, number);
        recording->writer = mp_writer_open(recording->path, &options, err);
        if (!recording->writer && errno != EEXIST)
            return false;
        if (!recording->writer && (!renumber || number == MOST_NUMBERED_NAMES)) {
            if (!request->force)
                err->remedy = "choose another name with -o, or overwrite it with --force";
            return false;
        }
    }
    return true;
}

static void write_start(struct mp_writer *writer)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *started = g_date_time_format(now, "%FT%TZ");
    mp_writer_meta_text(writer, "started", started);
    mp_writer_meta_number(writer, "start_ns", (int64_t)mp_now_ns());
}

bool mp_recording_start(struct mp_recording *recording, const struct mp_recording_request *request,
                        struct mp_error *err)
{
    *recording = (struct mp_recording){0};
    struct mp_source_options source = request->source;
    const char *source_from_environment = g_getenv("MEMPROF_SOURCE");
    if (!source.name && source_from_environment && *source_from_environment)
        source.name = source_from_environment;
    struct mp_collector_options options = request->collector;
    signal(SIGCHLD, SIG_DFL);
    fit_limits();
    recording->signal_fd = take_over_signals();
    if (!mp_plan_choose(&source, &recording->plan, err) ||
        !mp_listener_open(&recording->listener, options.socket_path, options.admitted_count > 0,
                          err))
        return false;
    options.socket_path = recording->listener.path;
    /* The first process of a container inherits its orphans, which the kernel then reaps. */
    if (getpid() == 1)
        signal(SIGCHLD, SIG_IGN);
    if (open_capture(recording, request, err)) {
        write_start(recording->writer);
        if (request->command)
            mp_writer_meta_text(recording->writer, "command", request->command);
        recording->collector = mp_collector_open(&options, recording->listener.fd, &recording->plan,
                                                 recording->writer, recording->path, err);
        if (recording->collector)
            return true;
        mp_writer_discard(recording->writer);
    }
    mp_listener_close(&recording->listener);
    return false;
}

bool mp_recording_warn_of_file_limit(const struct mp_recording *recording, const char *program)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= mp_ring_offset(1))
        return false;
    mp_writer_warn(recording->writer,
                   "'ulimit -f' limits files to %s, and libmemprof.so needs %s of shared memory, "
                   "so the allocations of %s could not be seen; raise that limit",
                   mp_spell_bytes(limit.rlim_cur).text, mp_spell_bytes(mp_ring_offset(1)).text,
                   program);
    return true;
}

int mp_recording_wait(struct mp_recording *recording, int other_fd)
{
    struct pollfd waiters[] = {
        {.fd = recording->signal_fd, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
        {.fd = mp_collector_done_fd(recording->collector), .events = POLLIN}};
    while (poll(waiters, G_N_ELEMENTS(waiters), -1) <= 0) {
    }
    struct signalfd_siginfo info;
    if (waiters[0].revents && read(recording->signal_fd, &info, sizeof info) == sizeof info)
        return (int)info.ssi_signo;
    return waiters[1].revents ? -1 : 0;
}

bool mp_recording_rotate(struct mp_recording *recording, struct mp_error *err)
{
    char *path = NULL;
    for (unsigned number = 1; !path || (access(path, F_OK) == 0 && number <= MOST_NUMBERED_NAMES);
         number++) {
        g_free(path);
        path = mp_output_name_numbered(recording->first_path, number);
    }
    mp_writer_meta_number(recording->writer, "end_ns", (int64_t)mp_now_ns());
    if (!mp_collector_rotate(recording->collector, path, err)) {
        g_free(path);
        return false;
    }
    write_start(recording->writer);
    g_free(recording->path);
    recording->path = path;
    return true;
}

struct mp_collector_outcome mp_recording_stop(struct mp_recording *recording)
{
    mp_writer_meta_number(recording->writer, "end_ns", (int64_t)mp_now_ns());
    struct mp_collector_outcome outcome =
        mp_collector_close(g_steal_pointer(&recording->collector));
    mp_listener_close(&recording->listener);
    if (outcome.reason == MP_END_FILE_LIMIT)
        mp_writer_warn(recording->writer, "recording stopped when the capture reached --max-size");
    return outcome;
}

static void show_naming_progress(struct mp_writer *writer)
{
    struct mp_progress progress;
    mp_progress_start(&progress, "naming code and data");
    uint64_t done = 0, total = 1;
    struct mp_error ignored;
    for (gulong pause_us = 500; progress.enabled && !mp_writer_failed(writer, &ignored);
         pause_us = MIN(2 * pause_us, PROGRESS_STEP_US)) {
        mp_writer_progress(writer, &done, &total);
        if (done >= total)
            break;
        mp_progress_update(&progress, done, total);
        g_usleep(pause_us);
    }
    mp_progress_finish(&progress);
}

bool mp_recording_finish(struct mp_recording *recording, enum mp_collector_end reason,
                         struct mp_error *err)
{
    show_naming_progress(recording->writer);
    bool complete =
        reason != MP_END_FILE_LIMIT && reason != MP_END_WRITE_FAILED && reason != MP_END_CUT_OFF;
    g_clear_pointer(&recording->first_path, g_free);
    close(recording->signal_fd);
    return mp_writer_close(g_steal_pointer(&recording->writer), complete, err);
}

void mp_recording_discard(struct mp_recording *recording)
{
    g_clear_pointer(&recording->first_path, g_free);
    close(recording->signal_fd);
    mp_writer_discard(g_steal_pointer(&recording->writer));
}
