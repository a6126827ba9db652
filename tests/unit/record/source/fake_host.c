#include "fake_host.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <time.h>

enum { LOADS = 0x1cd, AUXILIARY = 0x8203 };

static struct fake_host current;
static char *root;
static uint64_t config_of_fd[1024];

static void write_file(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_mkdir_with_parents(parent, 0700);
    cr_assert(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void write_pmu_file(const char *pmu, const char *name, const char *text)
{
    g_autofree char *folder = g_strconcat("sys/bus/event_source/devices/", pmu, NULL);
    write_file(folder, name, text);
}

static void write_amd(struct fake_machine machine)
{
    write_pmu_file("cpu", "type", "4");
    write_pmu_file("cpu", "format/event", "config:0-7,32-35");
    write_pmu_file("ibs_op", "type", "11");
    write_pmu_file("ibs_op", "format/cnt_ctl", "config:19");
    if (machine.cpu >= ZEN4)
        write_pmu_file("ibs_op", "format/l3missonly", "config:16");
    if (machine.release >= LINUX(6, 14))
        write_pmu_file("ibs_op", "format/swfilt", "config2:0");
    if (machine.cpu >= ZEN5 && machine.release >= LINUX(6, 15))
        write_pmu_file("ibs_op", "format/ldlat", "config1:0-11");
}

static void write_intel_pmu(const char *pmu, const char *type, const char *loads,
                            const char *stores)
{
    write_pmu_file(pmu, "type", type);
    write_pmu_file(pmu, "format/event", "config:0-7");
    write_pmu_file(pmu, "format/umask", "config:8-15");
    write_pmu_file(pmu, "format/ldlat", "config1:0-15");
    if (!current.machine.without_event_files) {
        write_pmu_file(pmu, "events/mem-loads", loads);
        write_pmu_file(pmu, "events/mem-stores", stores);
    }
}

static bool needs_auxiliary_leader(enum fake_cpu cpu)
{
    return cpu == SAPPHIRE_RAPIDS || cpu == ALDER_LAKE;
}

static void write_intel(enum fake_cpu cpu)
{
    const char *pmu = cpu >= ALDER_LAKE ? "cpu_core" : "cpu";
    write_intel_pmu(pmu, "4", "event=0xcd,umask=0x1,ldlat=3",
                    cpu == SKYLAKE ? "event=0xd0,umask=0x82" : "event=0xcd,umask=0x2");
    if (needs_auxiliary_leader(cpu))
        write_pmu_file(pmu, "events/mem-loads-aux", "event=0x03,umask=0x82");
    if (cpu >= ALDER_LAKE)
        write_intel_pmu("cpu_atom", "10", "event=0xd0,umask=0x5,ldlat=3", "event=0xd0,umask=0x6");
    if (cpu == ARROW_LAKE_H)
        write_intel_pmu("cpu_lowpower", "12", "event=0xd0,umask=0x5,ldlat=3",
                        "event=0xd0,umask=0x6");
}

static int ibs_open_error(const struct perf_event_attr *attr, int cpu)
{
    int release = current.machine.release;
    bool filters = release >= LINUX(6, 14) && (attr->config2 & 1);
    if (cpu == MP_THIS_THREAD && release < LINUX(6, 2))
        return EINVAL;
    if ((attr->exclude_kernel || attr->exclude_user || attr->exclude_hv) && !filters)
        return EINVAL;
    return attr->exclude_guest || attr->exclude_host || attr->exclude_idle ? EINVAL : 0;
}

/* In the kernel's order: unknown bits, then privilege, then the PMU. */
static int open_error(const struct perf_event_attr *attr, int cpu, int group_fd)
{
    struct fake_machine machine = current.machine;
    if (machine.any_error)
        return machine.any_error;
    if (machine.paranoid >= 3)
        return EACCES;
    if ((attr->read_format && machine.release < LINUX(6, 0)) ||
        (attr->remove_on_exec && machine.release < LINUX(5, 13)))
        return EINVAL;
    if (!attr->exclude_kernel && machine.paranoid > 1)
        return EACCES;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return 0;
    if (machine.hardware_error)
        return machine.hardware_error;
    if (attr->clockid != CLOCK_MONOTONIC_RAW)
        return EINVAL;
    if (attr->type == FAKE_IBS_TYPE && ibs_open_error(attr, cpu))
        return EINVAL;
    /* AMD's driver offers a precise event to IBS, which takes only cycles and ops. */
    if (machine.cpu < SKYLAKE && attr->type == PERF_TYPE_RAW && attr->precise_ip)
        return ENOENT;
    if (cpu != MP_THIS_THREAD && machine.paranoid > 0)
        return EACCES;
    bool has_leader = group_fd >= 0 && config_of_fd[group_fd] == AUXILIARY;
    return needs_auxiliary_leader(machine.cpu) && attr->config == LOADS && !has_leader ? ENODATA
                                                                                       : 0;
}

static int open_event(const struct mp_host *host, const struct perf_event_attr *attr, int cpu,
                      int group_fd)
{
    (void)host;
    int error = open_error(attr, cpu, group_fd);
    cr_assert(attr->disabled, "a probe must not start sampling");
    if (attr->type != PERF_TYPE_SOFTWARE) {
        cr_assert_lt(current.attempt_count, G_N_ELEMENTS(current.attempts));
        current.attempts[current.attempt_count++] =
            (struct fake_attempt){*attr, cpu, error, group_fd >= 0};
    }
    if (error)
        return -error;
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0 && (size_t)fd < G_N_ELEMENTS(config_of_fd));
    config_of_fd[fd] = attr->config;
    return fd;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void fake_host_remove(void)
{
    if (root)
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_clear_pointer(&root, g_free);
}

struct fake_host *fake_host_boot(struct fake_machine machine)
{
    static const struct mp_cpu identities[] = {
        [ZEN3] = {0x19, 0x01},     [ZEN4] = {0x19, 0x11},        [ZEN5] = {0x1a, 0x02},
        [SKYLAKE] = {6, 85},       [SAPPHIRE_RAPIDS] = {6, 143}, [ALDER_LAKE] = {6, 151},
        [ARROW_LAKE_H] = {6, 197},
    };
    fake_host_remove();
    root = g_dir_make_tmp("memprof-host-XXXXXX", NULL);
    cr_assert_not_null(root);
    current = (struct fake_host){
        .machine = machine,
        .host = {.root = root,
                 .cpu = identities[machine.cpu],
                 .online_cpu = 5,
                 .tick_hz = 250,
                 .has_registers = true,
                 .open_event = open_event},
    };
    g_autofree char *paranoid = g_strdup_printf("%d", machine.paranoid);
    write_file("proc/sys/kernel", "perf_event_paranoid", paranoid);
    write_file("proc/sys/kernel", "perf_event_max_sample_rate", "50000");
    if (machine.cpu >= SKYLAKE)
        write_intel(machine.cpu);
    else if (machine.cpu != NO_PMU)
        write_amd(machine);
    return &current;
}

bool fake_host_choose(struct fake_host *fake, struct mp_source_options options)
{
    fake->attempt_count = 0;
    return mp_plan_choose_on(&fake->host, &options, &fake->plan, &fake->err);
}
