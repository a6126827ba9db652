#include "util/procfs.h"

#include "util/clock.h"
#include "util/disk.h"
#include "util/kernel_files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_USER_TICKS = 11,
    STAT_SYSTEM_TICKS = 12,
    STAT_REAPED_USER_TICKS = 13,
    STAT_REAPED_SYSTEM_TICKS = 14,
    STAT_THREADS = 17,
    STAT_START_TICKS = 19,
    STAT_VIRTUAL_BYTES = 20,
};

/* NULL if it cannot be read. With a tid, the file is that thread's. */
static char *read_entry(pid_t pid, pid_t tid, const char *name, size_t *length)
{
    g_autofree char *path = tid ? g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name)
                                : g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, length, NULL) ? text : NULL;
}

static uint64_t ticks_to_ns(const char *ticks)
{
    return g_ascii_strtoull(ticks, NULL, 10) *
           (MP_MILLISECONDS(1000) / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* NULL if it cannot be read. */
static GStrv read_stat(pid_t pid, pid_t tid)
{
    g_autofree char *text = read_entry(pid, tid, "stat", NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    if (!name_end || !name_end[1])
        return NULL;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STAT_VIRTUAL_BYTES + 2);
    return g_strv_length(fields) > STAT_VIRTUAL_BYTES ? g_steal_pointer(&fields) : NULL;
}

bool mp_procfs_thread_user_ns(pid_t pid, pid_t tid, uint64_t *user_ns)
{
    g_auto(GStrv) fields = tid ? read_stat(pid, tid) : NULL;
    if (fields)
        *user_ns = ticks_to_ns(fields[STAT_USER_TICKS]);
    return fields != NULL;
}

bool mp_procfs_status(pid_t pid, struct mp_process_status *status)
{
    g_auto(GStrv) fields = read_stat(pid, 0);
    if (!fields)
        return false;
    status->has_memory = strcmp(fields[STAT_VIRTUAL_BYTES], "0") != 0;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t now_ns = now.tv_sec * MP_MILLISECONDS(1000) + now.tv_nsec;
    status->age_ns = now_ns - MIN(now_ns, ticks_to_ns(fields[STAT_START_TICKS]));
    status->parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10);
    status->usage = (struct mp_usage){ticks_to_ns(fields[STAT_USER_TICKS]),
                                      ticks_to_ns(fields[STAT_SYSTEM_TICKS])};
    status->reaped_usage = (struct mp_usage){ticks_to_ns(fields[STAT_REAPED_USER_TICKS]),
                                             ticks_to_ns(fields[STAT_REAPED_SYSTEM_TICKS])};
    return true;
}

bool mp_procfs_is_running(pid_t pid)
{
    struct mp_process_status status;
    return mp_procfs_status(pid, &status) && status.has_memory;
}

bool mp_procfs_has_exited(pid_t pid)
{
    g_auto(GStrv) fields = read_stat(pid, 0);
    /* The file may also be hidden from us, or we may lack a descriptor. */
    if (!fields)
        return kill(pid, 0) != 0 && errno == ESRCH;
    return g_str_equal(fields[STAT_STATE], "Z") && g_str_equal(fields[STAT_THREADS], "1");
}

/* The numbers on one line of a status file; returns how many. */
static size_t status_numbers(const char *text, const char *label, uint32_t *numbers,
                             size_t capacity)
{
    const char *cursor = text ? strstr(text, label) : NULL;
    size_t count = 0;
    for (cursor = cursor ? cursor + strlen(label) : ""; count < capacity; count++) {
        cursor += strspn(cursor, " \t");
        if (!g_ascii_isdigit(*cursor))
            break;
        numbers[count] = (uint32_t)strtoul(cursor, (char **)&cursor, 10);
    }
    return count;
}

bool mp_procfs_is_thread(pid_t id)
{
    g_autofree char *text = read_entry(id, 0, "status", NULL);
    uint32_t process = 0;
    return status_numbers(text, "\nTgid:", &process, 1) && process != (uint32_t)id;
}

bool mp_procfs_identity(pid_t pid, struct mp_credentials *identity)
{
    g_autofree char *text = read_entry(pid, 0, "status", NULL);
    uint32_t users[2], groups[2];
    if (status_numbers(text, "\nUid:", users, 2) < 2 ||
        status_numbers(text, "\nGid:", groups, 2) < 2)
        return false;
    *identity = (struct mp_credentials){.uid = users[1], .gid = groups[1]};
    identity->group_count =
        status_numbers(text, "\nGroups:", identity->groups, MP_CREDENTIALS_MAX_GROUPS);
    return true;
}

uint64_t mp_procfs_own_pinned_bytes(void)
{
    g_autofree char *text = mp_read_text("/proc/self", "status");
    uint32_t kib = 0;
    status_numbers(text, "\nVmPin:", &kib, 1);
    return (uint64_t)kib << 10;
}

void mp_procfs_describe(pid_t pid, struct mp_hello *hello)
{
    size_t length = 0;
    g_autofree char *arguments = read_entry(pid, 0, "cmdline", &length);
    for (size_t i = 0; arguments && i + 1 < MIN(length, sizeof hello->command); i++)
        hello->command[i] = (char)(arguments[i] ? arguments[i] : ' ');
    mp_procfs_thread_name(pid, pid, hello->name);
    struct mp_process_status status;
    if (mp_procfs_status(pid, &status))
        hello->usage = status.usage;
}

static int open_entry(pid_t pid, const char *name, const struct mp_credentials *who)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return mp_credentials_open(who, path);
}

struct mp_process_handles mp_procfs_open_handles(pid_t pid, const struct mp_credentials *who)
{
    return (struct mp_process_handles){.executable_fd = open_entry(pid, "exe", who),
                                       .maps_fd = open_entry(pid, "maps", who),
                                       .memory_fd = open_entry(pid, "mem", who),
                                       .local_pid = pid};
}

bool mp_procfs_machine_usage(struct mp_usage *usage)
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, INTERRUPTS, SOFT_INTERRUPTS, COUNT };
    g_autofree char *text = mp_read_text("/proc", "stat");
    if (!text || !g_str_has_prefix(text, "cpu  "))
        return false;
    g_auto(GStrv) ticks = g_strsplit(text + strlen("cpu  "), " ", COUNT + 1);
    if (g_strv_length(ticks) < COUNT)
        return false;
    *usage = (struct mp_usage){ticks_to_ns(ticks[USER]) + ticks_to_ns(ticks[NICE]),
                               ticks_to_ns(ticks[SYSTEM]) + ticks_to_ns(ticks[INTERRUPTS]) +
                                   ticks_to_ns(ticks[SOFT_INTERRUPTS])};
    return true;
}

GArray *mp_procfs_processes(void)
{
    return mp_numbered_entries("/proc", "");
}

GArray *mp_procfs_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return mp_numbered_entries(path, "");
}

bool mp_procfs_thread_name(pid_t pid, pid_t tid, char *name)
{
    size_t length = 0;
    g_autofree char *text = tid > 0 ? read_entry(pid, tid, "comm", &length) : NULL;
    if (!text || length == 0)
        return false;
    g_strlcpy(name, text, MIN(length, MP_NAME_BYTES));
    return true;
}

pid_t mp_procfs_inner_tid(pid_t pid, pid_t tid)
{
    enum { MAX_NAMESPACE_LEVELS = 33 };
    g_autofree char *text = read_entry(pid, tid, "status", NULL);
    uint32_t ids[MAX_NAMESPACE_LEVELS];
    size_t count = status_numbers(text, "\nNSpid:", ids, G_N_ELEMENTS(ids));
    return count ? (pid_t)ids[count - 1] : 0;
}

pid_t mp_procfs_outer_tid(pid_t pid, pid_t inner_tid)
{
    /* Newest first, since the thread asked about has usually just begun. */
    g_autoptr(GArray) threads = mp_procfs_threads(pid);
    for (guint i = threads->len; i-- > 0;) {
        if (mp_procfs_inner_tid(pid, g_array_index(threads, pid_t, i)) == inner_tid)
            return g_array_index(threads, pid_t, i);
    }
    return 0;
}

GArray *mp_procfs_find_mapping(const char *text)
{
    GArray *pids = mp_procfs_processes();
    for (guint i = pids->len; i-- > 0;) {
        g_autofree char *maps = read_entry(g_array_index(pids, pid_t, i), 0, "maps", NULL);
        if (!maps || !strstr(maps, text))
            g_array_remove_index_fast(pids, i);
    }
    return pids;
}

/* The descriptor stays with the old address space, and reads as empty once that is gone. Until
 * then, reading address 0 gives an error. */
bool mp_process_handles_are_current(const struct mp_process_handles *handles)
{
    char byte;
    return pread(handles->memory_fd, &byte, 1, 0) != 0;
}

void mp_process_handles_close(struct mp_process_handles *handles)
{
    mp_close_fd(&handles->executable_fd);
    mp_close_fd(&handles->maps_fd);
    mp_close_fd(&handles->memory_fd);
}
