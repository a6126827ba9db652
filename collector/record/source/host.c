#include "record/source/host.h"

#include "binary/arch.h"

#include <errno.h>
#include <glib.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PARANOID_CAUSE "kernel.perf_event_paranoid is"

char *mp_host_read(const struct mp_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strconcat(host->root, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

long mp_host_setting(const struct mp_host *host, const char *name, long fallback)
{
    g_autofree char *text = mp_host_read(host, "/proc/sys/kernel/%s", name);
    return text ? strtol(text, NULL, 10) : fallback;
}

bool mp_host_explain(const struct mp_host *host, int error, int paranoid_level,
                     struct mp_error *err)
{
    static const char *const lower_paranoid[] = {
        "run 'sudo sysctl kernel.perf_event_paranoid=0'",
        "run 'sudo sysctl kernel.perf_event_paranoid=1'",
        "run 'sudo sysctl kernel.perf_event_paranoid=2'",
    };
    static const char allow_call[] = "start the container with 'docker run --cap-add PERFMON', or "
                                     "the service with SystemCallFilter=perf_event_open";
    long paranoid = mp_host_setting(host, "perf_event_paranoid", paranoid_level);
    bool denied = error == EACCES || error == EPERM;

    if (error == MP_KILLED)
        return mp_fail(err, allow_call, "a seccomp filter kills callers of perf_event_open");
    if (error == MP_NO_LOCKED_MEMORY)
        return mp_fail(err, "raise the limit with 'ulimit -l'",
                       "the locked-memory limit leaves no room for a sample buffer");
    /* The paranoid level causes EACCES, so under a seccomp filter EPERM comes from the filter. */
    if (denied && paranoid > paranoid_level && (error == EACCES || !host->has_seccomp_filter))
        return mp_fail(err, lower_paranoid[paranoid_level], PARANOID_CAUSE " %ld", paranoid);
    if ((denied || error == ENOSYS) && host->has_seccomp_filter)
        return mp_fail(err, allow_call, "a seccomp filter refuses perf_event_open");
    if (denied)
        return mp_fail(err, "allow perf events in the SELinux or AppArmor policy",
                       "a security policy refuses perf_event_open");
    if (error == ENOSYS || error == ENODEV)
        return mp_fail(err, "use a kernel with CONFIG_PERF_EVENTS, outside sandboxes like gVisor",
                       "this kernel has no such perf events");
    if (error == EMFILE || error == ENFILE)
        return mp_fail(err, "raise the limit with 'ulimit -n'", "no file descriptor is free");
    if (error == EBUSY)
        return mp_fail(err, "stop the other profiler", "another program holds the PMU");
    if (error == ENOENT || error == EOPNOTSUPP)
        return mp_fail(err, "use bare metal", "the PMU cannot sample this event (%s)",
                       g_strerror(error));
    if (error == ENXIO)
        return mp_fail(err, "use bare metal",
                       "the hypervisor withholds a register that this event needs");
    return mp_fail(err, error == EINVAL || error == E2BIG ? "try a newer kernel" : NULL,
                   "the kernel rejects the event (%s)", g_strerror(error));
}

bool mp_host_blames_paranoid(const struct mp_error *err)
{
    return strstr(err->message, PARANOID_CAUSE) != NULL;
}

static bool lacks_locked_memory(int fd)
{
    enum { SMALL_RING_PAGES = 1 + 8 };
    size_t bytes = SMALL_RING_PAGES * (size_t)getpagesize();
    void *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return errno == EPERM;
    munmap(ring, bytes);
    return false;
}

static int open_real_event(const struct mp_host *host, const struct perf_event_attr *attr, int cpu,
                           int group_fd)
{
    (void)host;
    struct perf_event_attr copy = *attr; /* the kernel writes to one that it finds too big */
    pid_t task = cpu == MP_THIS_THREAD ? 0 : -1;
    long fd = syscall(SYS_perf_event_open, &copy, task, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    bool is_sideband = attr->task;
    if (is_sideband && lacks_locked_memory((int)fd)) {
        close((int)fd);
        return -MP_NO_LOCKED_MEMORY;
    }
    return (int)fd;
}

static int report_killed(const struct mp_host *host, const struct perf_event_attr *attr, int cpu,
                         int group_fd)
{
    (void)host, (void)attr, (void)cpu, (void)group_fd;
    return -MP_KILLED;
}

/* The coarse clock advances once a tick. */
static unsigned measure_tick_hz(void)
{
    enum { COMMON_TICK_HZ = 250 };
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || tick.tv_nsec == 0)
        return COMMON_TICK_HZ;
    return (unsigned)((MP_NS_PER_SECOND + tick.tv_nsec / 2) / tick.tv_nsec);
}

static struct mp_host describe_this_machine(void)
{
    int cpu = sched_getcpu();
    return (struct mp_host){
        .root = "",
        .cpu = mp_arch_identify_cpu(),
        .online_cpu = MAX(cpu, 0),
        .tick_hz = measure_tick_hz(),
        .has_registers = MP_ARCH_HAS_REGISTERS,
        .has_seccomp_filter = prctl(PR_GET_SECCOMP) > 0,
        .open_event = open_real_event,
    };
}

bool mp_host_probe(void (*probe)(const struct mp_host *host, void *result), void *result,
                   size_t result_bytes, struct mp_error *err)
{
    /* The child sets a flag after the result, because there is no exit status to read if SIGCHLD
     * is ignored. */
    size_t shared_bytes = result_bytes + 1;
    char *shared =
        mmap(NULL, shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return mp_fail(err, NULL, "cannot probe for sample sources: %s", g_strerror(errno));

    struct mp_host host = describe_this_machine();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* unlike RLIMIT_CORE, this also stops a piped core dump */
        probe(&host, result);
        memcpy(shared, result, result_bytes);
        shared[result_bytes] = true;
        _exit(0);
    }
    if (child < 0) {
        mp_fail(err, "raise the limit with 'ulimit -u'",
                "cannot start a process to probe for sample sources: %s", g_strerror(errno));
    } else {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        host.open_event = report_killed;
        if (shared[result_bytes])
            memcpy(result, shared, result_bytes);
        else
            probe(&host, result);
    }
    munmap(shared, shared_bytes);
    return child > 0;
}
