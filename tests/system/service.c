#include "service.h"

#include "capture/reader.h"

#include <stdlib.h>
#include <unistd.h>

void await_daemon(struct process *daemon)
{
    WAIT_UNTIL(daemon, file_exists("socket") && run("memprof ctl status").status == 0);
}

struct process *start_daemon(const char *options)
{
    struct process *daemon =
        start("memprof collect %s %s", strstr(options, "-o ") ? "" : "-o capture", options);
    await_daemon(daemon);
    return daemon;
}

void stop_daemon(struct process *daemon)
{
    struct outcome outcome = stop(daemon, SIGTERM);
    assert_status(outcome, 0);
}

void freeze(pid_t pid)
{
    kill(pid, SIGSTOP);
    while (run("sh -c 'grep -L \"^State:.T\" /proc/%d/task/*/status'", pid).out[0])
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

void freeze_daemon_until(struct process *daemon, struct process *target, const char *file)
{
    WAIT_UNTIL(target, file_exists("ready"));
    await_daemon(daemon);
    freeze(pid_of(daemon));
    write_file("go", "");
    WAIT_UNTIL(target, file_exists(file));
    kill(pid_of(daemon), SIGCONT);
    await_daemon(daemon);
    write_file("resumed", "");
}

const char *under_daemon(void)
{
    return text("MEMPROF_AUTOSTART=0 LD_PRELOAD='%s'", checkout_path("build/libmemprof.so"));
}

struct process *start_steps(const char *steps)
{
    return start("%s follows-steps %s", under_daemon(), steps);
}

void assert_succeeds(struct process *process)
{
    struct outcome outcome = finish(process);
    assert_status(outcome, 0);
}

static bool keep_number(sqlite3_stmt *row, void *number)
{
    *(int64_t *)number = sqlite3_column_int64(row, 0);
    return false;
}

int64_t live_number(const char *capture, const char *sql)
{
    struct mp_error err;
    int64_t number = 0;
    struct mp_reader *reader = mp_reader_open(capture, &err);
    if (reader && !mp_reader_each(reader, sql, keep_number, &number, &err))
        cr_assert_fail("%s: %s", sql, err.message);
    mp_reader_close(reader);
    return number;
}

int64_t samples_in(const char *capture, const char *object)
{
    return live_number(capture, text("SELECT count(*) FROM sample JOIN objects USING (object_id)"
                                     " WHERE name = '%s'",
                                     object));
}

int64_t losses(const char *capture, const char *kind)
{
    return live_number(capture, text("SELECT count FROM loss WHERE kind = '%s'", kind));
}

bool is_complete(const char *capture)
{
    return json_is_true(json_object_get(meta_of(view(capture, "objects")), "complete"));
}

void assert_warned(const char *capture, const char *part)
{
    json_t *report = view(capture, "objects");
    cr_assert(has_warning(report, part), "no warning of \"%s\" in %s", part, describe(report));
}

static const char *read_proc(const char *path)
{
    char *contents = NULL;
    return g_file_get_contents(path, &contents, NULL, NULL) ? contents : "";
}

int64_t count_lines(const char *command)
{
    return g_ascii_strtoll(run_ok("sh -c '%s | wc -l'", command).out, NULL, 10);
}

int64_t status_number(pid_t pid, const char *label)
{
    const char *line = strstr(read_proc(text("/proc/%d/status", pid)), text("\n%s:", label));
    return line ? strtoll(strchr(line, ':') + 1, NULL, 10) : -1;
}

pid_t find_child(pid_t parent, const char *name)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *entry; (entry = g_dir_read_name(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry, NULL, 10);
        if (pid > 0 && status_number(pid, "PPid") == parent &&
            strcmp(read_proc(text("/proc/%d/comm", pid)), text("%s\n", name)) == 0)
            return pid;
    }
    return 0;
}

pid_t child_named(pid_t parent, const char *name)
{
    pid_t child = find_child(parent, name);
    cr_assert_gt(child, 0, "process %d has no child named %s", parent, name);
    return child;
}

void need_root(const char *reason)
{
    if (geteuid() != 0 || is_demoted())
        cr_skip_test("only root can %s", reason);
}

const char *need_namespaces(const char *options)
{
    bool is_root = geteuid() == 0 && !is_demoted();
    const char *command = text("unshare %s %s", is_root ? "" : "--map-root-user", options);
    struct outcome trial = run("%s true", command);
    if (trial.status != 0)
        cr_skip_test("no namespaces here: %s", trial.err);
    return command;
}
