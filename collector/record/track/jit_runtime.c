#include "record/track/tracked_process.h"
#include "util/clock.h"
#include "util/disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEARCH_GAP_US = 50 * 1000,
    FILE_TIME_ERROR_US = 1000 * 1000,
};

/* A file last written before the process began was left by an earlier holder of its pid. */
static bool predates_process(const struct mp_tracked_process *process, const struct stat *file)
{
    struct mp_process_status status;
    uint64_t now_ns = mp_now_ns();
    uint64_t age_ns = mp_procfs_status(process->handles.local_pid, &status)
                          ? status.age_ns
                          : now_ns - MIN(now_ns, process->row.start_ns);
    int64_t written_us = file->st_mtim.tv_sec * G_USEC_PER_SEC + file->st_mtim.tv_nsec / 1000;
    return written_us + FILE_TIME_ERROR_US < g_get_real_time() - (int64_t)(age_ns / 1000);
}

/* A descriptor, or -1. */
static int open_perf_map(const struct mp_tracked_process *process)
{
    pid_t pid = process->handles.local_pid, own_pid = mp_procfs_inner_tid(pid, pid);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    /* A process that has changed its user may not follow its own link to its root. */
    MP_AUTO_FD int root_fd = open(root, O_PATH | O_CLOEXEC);
    /* An ended process is taken to have shared our /tmp only if it shared our PID namespace. */
    if (root_fd < 0 && pid != process->row.pid)
        return -1;
    g_autofree char *name = g_strdup_printf("/tmp/perf-%d.map", own_pid ? own_pid : pid);
    g_autofree char *path =
        root_fd < 0 ? g_strdup(name) : g_strdup_printf("/proc/self/fd/%d%s", root_fd, name);
    int fd = mp_credentials_open(&process->owner, path);
    if (fd < 0)
        return -1;
    struct stat file;
    if (fstat(fd, &file) == 0 && !predates_process(process, &file)) {
        if (file.st_uid == process->owner.uid || file.st_uid == 0)
            return fd;
        mp_writer_warn(process->tracker->writer,
                       "%s belongs to another user than %s does, so its names were not used", name,
                       process->name);
    }
    close(fd);
    return -1;
}

static int64_t real_time_us(uint64_t time_ns)
{
    uint64_t now_ns = mp_now_ns();
    return g_get_real_time() - (int64_t)((now_ns - MIN(now_ns, time_ns)) / 1000);
}

static bool search_perf_map(struct mp_tracked_process *process)
{
    struct mp_jit *jit = &process->jit;
    if (!process->handles.local_pid || g_get_monotonic_time() < jit->next_search_us)
        return false;
    int fd = open_perf_map(process);
    if (fd < 0) {
        jit->next_search_us = g_get_monotonic_time() + SEARCH_GAP_US;
        return false;
    }
    jit->perf_map = mp_perf_map_open(fd);
    return true;
}

/* An exec keeps the pid, and with it the map of the program before. */
static void forget_predecessor(const struct mp_tracked_process *process, struct mp_perf_map *map)
{
    if (process->row.generation > 0)
        mp_perf_map_forget(map, 0, UINT64_MAX, real_time_us(process->row.start_ns));
}

static void warn_of_bad_lines(struct mp_tracked_process *process, const struct mp_perf_map *map)
{
    if (process->jit.warned || !mp_perf_map_first_bad_line(map))
        return;
    process->jit.warned = true;
    mp_writer_warn(process->tracker->writer,
                   "the perf map of %s (pid %d) has malformed lines, first at line %" PRIu64
                   ", which were skipped; each must be 'START SIZE name', in hexadecimal",
                   process->name, process->row.pid, mp_perf_map_first_bad_line(map));
}

/* Reads the map again only once the records have caught up with the last read. So the current
 * record always lies between the last two reads, which is the interval that the map answers for. */
static void update_perf_map(struct mp_tracked_process *process)
{
    struct mp_jit *jit = &process->jit;
    bool is_first = !jit->perf_map;
    if (is_first ? !search_perf_map(process) : jit->now_ns <= jit->read_ns)
        return;
    jit->read_ns = MAX(mp_now_ns(), jit->now_ns);
    int successor = mp_perf_map_is_unlinked(jit->perf_map) ? open_perf_map(process) : -1;
    if (successor >= 0)
        mp_perf_map_switch_file(jit->perf_map, successor);
    mp_perf_map_update(jit->perf_map);
    if (is_first)
        forget_predecessor(process, jit->perf_map);
    warn_of_bad_lines(process, jit->perf_map);
}

const struct mp_generated *mp_jit_function(struct mp_tracked_process *process, uint64_t address)
{
    update_perf_map(process);
    return process->jit.perf_map ? mp_perf_map_find(process->jit.perf_map, address) : NULL;
}

bool mp_jit_was_replaced(struct mp_tracked_process *process, uint64_t address)
{
    if (!process->jit.perf_map)
        return false;
    update_perf_map(process);
    return mp_perf_map_was_replaced(process->jit.perf_map, address);
}

uint64_t mp_jit_version(struct mp_tracked_process *process)
{
    if (!process->jit.perf_map)
        return 0;
    update_perf_map(process);
    return 1 + mp_perf_map_generation(process->jit.perf_map);
}

void mp_jit_note_mapping(struct mp_tracked_process *process, uint64_t start, uint64_t end,
                         bool executable)
{
    struct mp_jit *jit = &process->jit;
    if (jit->perf_map || executable)
        update_perf_map(process);
    if (jit->perf_map)
        mp_perf_map_forget(jit->perf_map, start, end, real_time_us(jit->now_ns));
}

void mp_jit_note_sample(struct mp_tracked_process *process, uint64_t ip)
{
    mp_unnamed_code_note_sample(process, ip);
}

/* An exec keeps the pid, so by now the map may be the next program's. */
static bool has_successor(const struct mp_tracked_process *process)
{
    struct mp_process_status status;
    return !mp_process_handles_are_current(&process->handles) &&
           mp_procfs_status(process->handles.local_pid, &status) && status.has_memory;
}

void mp_jit_end(struct mp_tracked_process *process)
{
    struct mp_jit *jit = &process->jit;
    g_clear_pointer(&jit->perf_map, mp_perf_map_close);
    int fd = jit->unnamed.by_address && process->handles.local_pid && !has_successor(process)
                 ? open_perf_map(process)
                 : -1;
    struct mp_perf_map *map = fd >= 0 ? mp_perf_map_read_whole(fd) : NULL;
    if (map) {
        forget_predecessor(process, map);
        warn_of_bad_lines(process, map);
    }
    mp_unnamed_code_finish(process, map);
    mp_perf_map_close(map);
}
