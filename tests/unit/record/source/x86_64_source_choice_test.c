#include "fake_host.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <time.h>

#define OPTIONS(...) ((struct mp_source_options){__VA_ARGS__})
#define BOOT(cpu_, release_, ...)                                                                  \
    fake_host_boot((struct fake_machine){.cpu = (cpu_), .release = (release_), __VA_ARGS__})

enum { IBS_PERIOD = 400208, LOAD_PERIOD = 10007, STORE_PERIOD = 500351, COUNT_OPS = 1 << 19 };

TestSuite(source_choice, .fini = fake_host_remove);

static struct perf_event_attr shared_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = type,
        .config = config,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .read_format = MP_PERF_FORMAT_LOST,
        .exclude_kernel = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC_RAW,
        .remove_on_exec = 1,
    };
}

static struct perf_event_attr sampler_attr(uint32_t type, uint64_t config, uint64_t period,
                                           uint32_t stack_kib)
{
    struct perf_event_attr attr = shared_attr(type, config);
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_period = period;
    attr.sample_regs_user = 0xff03ff;
    attr.sample_stack_user = stack_kib * 1024;
    return attr;
}

static struct perf_event_attr fault_attr(uint64_t period)
{
    struct perf_event_attr attr =
        sampler_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, period, 4);
    attr.sample_type |= PERF_SAMPLE_ADDR;
    return attr;
}

static struct perf_event_attr hardware_attr(uint32_t type, uint64_t config, uint64_t period)
{
    struct perf_event_attr attr = sampler_attr(type, config, period, 8);
    attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = attr.sample_max_stack = 1;
    return attr;
}

static struct perf_event_attr precise_attr(uint32_t type, uint64_t config, uint64_t period)
{
    struct perf_event_attr attr = hardware_attr(type, config, period);
    attr.sample_type |= PERF_SAMPLE_REGS_INTR;
    attr.sample_regs_intr = 0x180;
    attr.precise_ip = 2;
    return attr;
}

static struct perf_event_attr pebs_attr(uint32_t type, uint64_t config, uint64_t min_latency)
{
    struct perf_event_attr attr =
        precise_attr(type, config, min_latency ? LOAD_PERIOD : STORE_PERIOD);
    attr.config1 = min_latency;
    return attr;
}

static void expect_event(const struct mp_event *event, enum mp_event_role role, int leader,
                         struct perf_event_attr attr)
{
    cr_expect(event->role == role && event->leader == leader, "config %llx", attr.config);
    cr_expect_arr_eq(&event->attr, &attr, sizeof attr, "config %llx", attr.config);
}

static const struct mp_plan *expect_source(struct fake_host *fake, struct mp_source_options options,
                                           const char *name)
{
    cr_assert(fake_host_choose(fake, options), "%s", fake->err.message);
    cr_assert_str_eq(fake->plan.source->name, name);
    return &fake->plan;
}

static void expect_text(const char *text, const char *part)
{
    cr_expect(text && strstr(text, part), "'%s' lacks '%s'", text, part);
}

static void expect_refusal(struct fake_host *fake, struct mp_source_options options,
                           const char *cause, const char *remedy)
{
    cr_assert_not(fake_host_choose(fake, options), "no refusal about '%s'", cause);
    expect_text(fake->err.message, cause);
    expect_text(fake->err.remedy, remedy);
}

/* Such as "user:EINVAL all:ok": whom each attempt would sample, and the kernel's answer. */
static void expect_ibs_attempts(const struct fake_host *fake, const char *expected)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    for (size_t i = 0; i < fake->attempt_count; i++) {
        const struct fake_attempt *attempt = &fake->attempts[i];
        const char *form = attempt->attr.exclude_kernel && attempt->attr.config2 ? "user" : "all";
        g_string_append_printf(seen, "%s%s:%s", i ? " " : "", attempt->cpu == 5 ? "cpu" : form,
                               attempt->error ? strerrorname_np(attempt->error) : "ok");
    }
    cr_expect_str_eq(seen->str, expected, "%s", seen->str);
}

Test(source_choice, without_a_pmu_picks_the_timer_and_a_few_faults)
{
    const struct mp_plan *plan =
        expect_source(BOOT(NO_PMU, LINUX(6, 1), .paranoid = 2), OPTIONS(0), "timer");
    struct perf_event_attr tracker = shared_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    tracker.mmap = tracker.mmap_data = tracker.mmap2 = 1;
    tracker.comm = tracker.comm_exec = tracker.task = 1;
    cr_assert_eq(plan->thread_event_count, 3);
    expect_event(&plan->thread_events[0], MP_ROLE_SIDEBAND, MP_NO_LEADER, tracker);
    struct perf_event_attr timer =
        sampler_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1000000, 24);
    timer.sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN;
    timer.exclude_callchain_kernel = timer.sample_max_stack = 1;
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, timer);
    expect_event(&plan->thread_events[2], MP_ROLE_FAULTS, MP_NO_LEADER, fault_attr(127));
    cr_expect(plan->frequency_hz == 1000 && plan->fault_period == 127 && plan->note_count == 0);
}

Test(source_choice, old_kernels_get_only_the_bits_that_they_know)
{
    const int releases[] = {LINUX(5, 10), LINUX(5, 15)};
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        const struct mp_plan *plan = expect_source(BOOT(NO_PMU, releases[i]), OPTIONS(0), "timer");
        for (size_t event = 0; event < 3; event++) {
            cr_expect_eq(plan->thread_events[event].attr.read_format, 0);
            cr_expect_eq(plan->thread_events[event].attr.remove_on_exec, i == 1);
        }
    }
}

Test(source_choice, faults_alone_samples_every_fault_or_as_told)
{
    struct fake_host *fake = BOOT(ZEN4, LINUX(6, 14));
    const struct mp_plan *plan = expect_source(fake, OPTIONS(.name = "faults"), "faults");
    cr_assert(plan->thread_event_count == 2 && plan->fault_period == 0);
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, fault_attr(1));
    expect_source(fake, OPTIONS(.name = "faults", .period = 5), "faults");
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, fault_attr(5));
}

Test(source_choice, each_refusal_of_perf_gives_signal_and_its_own_remedy)
{
    static const struct {
        int paranoid, error;
        bool filter;
        const char *cause, *remedy;
    } cases[] = {
        {3, 0, false, "paranoid is 3", "sudo sysctl kernel.perf_event_paranoid=2"},
        {4, 0, true, "paranoid is 4", "sudo sysctl kernel.perf_event_paranoid=2"},
        {4, EPERM, true, "seccomp filter refuses", "--cap-add PERFMON"},
        {2, ENOSYS, true, "seccomp filter refuses", "--cap-add PERFMON"},
        {2, MP_KILLED, true, "seccomp filter kills", "SystemCallFilter=perf_event_open"},
        {2, EACCES, false, "security policy", "SELinux"},
        {2, ENODEV, false, "no such perf events", "gVisor"},
        {2, EINVAL, false, "rejects the event", "newer kernel"},
        {2, MP_NO_LOCKED_MEMORY, false, "locked-memory limit", "ulimit -l"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct fake_host *fake =
            BOOT(ZEN4, LINUX(6, 14), .paranoid = cases[i].paranoid, .any_error = cases[i].error);
        fake->host.has_seccomp_filter = cases[i].filter;
        const struct mp_plan *plan = expect_source(fake, OPTIONS(0), "signal");
        cr_expect(plan->uses_signal && plan->thread_event_count == 0 && plan->frequency_hz == 250);
        cr_assert_eq(plan->note_count, 1);
        expect_text(plan->notes[0], cases[i].cause);
        expect_text(plan->notes[0], cases[i].remedy);
        expect_text(expect_source(fake, OPTIONS(.name = "signal"), "signal")->notes[0],
                    cases[i].remedy);
        expect_refusal(fake, OPTIONS(.name = "timer"), cases[i].cause, cases[i].remedy);
    }
}

Test(source_choice, another_architecture_falls_back_to_faults_and_says_so)
{
    struct fake_host *fake = BOOT(NO_PMU, LINUX(6, 1));
    fake->host.has_registers = false;
    const struct mp_plan *plan = expect_source(fake, OPTIONS(0), "faults");
    expect_text(plan->notes[0], "cannot decode");
    uint64_t fields = plan->thread_events[1].attr.sample_type;
    cr_expect((fields & PERF_SAMPLE_CALLCHAIN) && !(fields & PERF_SAMPLE_REGS_USER));
    expect_refusal(fake, OPTIONS(.name = "signal"), "cannot decode", "--source faults");
}

Test(source_choice, an_option_that_cannot_be_honoured_is_an_error)
{
    struct fake_host *fake = BOOT(NO_PMU, LINUX(6, 1));
    expect_refusal(fake, OPTIONS(.period = 5), "--period does not apply to the timer",
                   "--frequency");
    expect_refusal(fake, OPTIONS(.count_cycles = true), "--count", "ibs");
    expect_refusal(fake, OPTIONS(.l3_miss_only = true), "--l3-miss-only", "ibs");
    expect_refusal(fake, OPTIONS(.raw_registers = true), "--raw-registers", "ibs");
    expect_refusal(fake, OPTIONS(.min_latency_cycles = 128), "--min-latency", "pebs");
    expect_refusal(fake, OPTIONS(.name = "timer", .event = "x"), "--event", "--source");
    expect_refusal(fake, OPTIONS(.name = "faults", .frequency_hz = 9), "--frequency", "--period");
    expect_refusal(fake, OPTIONS(.frequency_hz = 50001), "at most 50000 Hz", "lower");
    expect_refusal(fake, OPTIONS(.name = "signal", .frequency_hz = 251), "at most 250 Hz", "lower");
    expect_refusal(fake, OPTIONS(.name = "ibs"), "no ibs_op PMU", "AMD");
    expect_refusal(fake, OPTIONS(.name = "pebs"), "no Intel PMU", "Intel");
    expect_refusal(fake, OPTIONS(.name = "spe"), "no source named 'spe'", "doctor");
    const struct mp_plan *plan = expect_source(fake, OPTIONS(.frequency_hz = 4000), "timer");
    cr_expect_eq(plan->thread_events[1].attr.sample_period, 250000);
}

Test(source_choice, zen4_on_6_14_filters_in_software_without_privilege)
{
    struct fake_host *fake = BOOT(ZEN4, LINUX(6, 14), .paranoid = 2);
    const struct mp_plan *plan = expect_source(fake, OPTIONS(0), "ibs");
    struct perf_event_attr attr = hardware_attr(FAKE_IBS_TYPE, COUNT_OPS, IBS_PERIOD);
    attr.config2 = 1;
    expect_ibs_attempts(fake, "user:ok");
    cr_assert(plan->thread_event_count == 3 && plan->cpu_event_count == 0 && !plan->note_count);
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, attr);
    expect_event(&plan->thread_events[2], MP_ROLE_FAULTS, MP_NO_LEADER, fault_attr(127));
}

Test(source_choice, zen3_on_6_8_samples_the_kernel_too_or_says_how_to_allow_it)
{
    struct fake_host *fake = BOOT(ZEN3, LINUX(6, 8), .paranoid = 1);
    struct perf_event_attr attr = hardware_attr(FAKE_IBS_TYPE, COUNT_OPS, IBS_PERIOD);
    attr.exclude_kernel = 0;
    expect_event(&expect_source(fake, OPTIONS(0), "ibs")->thread_events[1], MP_ROLE_SAMPLER,
                 MP_NO_LEADER, attr);
    expect_ibs_attempts(fake, "user:EINVAL all:ok");

    fake = BOOT(ZEN3, LINUX(6, 8), .paranoid = 2);
    expect_text(expect_source(fake, OPTIONS(0), "timer")->notes[0], "from Linux 6.2, 1 is enough");
    expect_ibs_attempts(fake, "user:EINVAL all:EACCES");
}

Test(source_choice, zen3_on_6_1_samples_each_cpu_or_says_how_to_allow_it)
{
    struct fake_host *fake = BOOT(ZEN3, LINUX(6, 1), .paranoid = 0);
    const struct mp_plan *plan = expect_source(fake, OPTIONS(0), "ibs");
    struct perf_event_attr attr = hardware_attr(FAKE_IBS_TYPE, COUNT_OPS, IBS_PERIOD);
    attr.exclude_kernel = attr.remove_on_exec = 0;
    attr.sample_type |= PERF_SAMPLE_RAW;
    expect_ibs_attempts(fake, "user:EINVAL all:EINVAL cpu:ok");
    cr_assert(plan->cpu_event_count == 1 && plan->thread_event_count == 2);
    expect_event(&plan->cpu_events[0], MP_ROLE_SAMPLER, MP_NO_LEADER, attr);

    fake = BOOT(ZEN3, LINUX(6, 1), .paranoid = 1);
    expect_refusal(fake, OPTIONS(.name = "ibs"), "before Linux 6.2", "perf_event_paranoid=0");
    expect_ibs_attempts(fake, "user:EINVAL all:EINVAL cpu:EACCES");
}

Test(source_choice, ibs_before_6_1_asks_for_the_registers_that_alone_have_addresses)
{
    const struct mp_plan *plan = expect_source(BOOT(ZEN3, LINUX(5, 15)), OPTIONS(0), "ibs");
    cr_expect(plan->cpu_events[0].attr.sample_type & PERF_SAMPLE_RAW);
}

Test(source_choice, the_paranoid_level_that_is_advised_makes_ibs_work)
{
    const int releases[] = {LINUX(5, 15), LINUX(6, 1), LINUX(6, 8), LINUX(6, 14)};
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        for (int paranoid = 1; paranoid <= 4; paranoid++) {
            struct fake_host *fake = BOOT(ZEN3, releases[i], .paranoid = paranoid);
            if (fake_host_choose(fake, OPTIONS(.name = "ibs")))
                continue;
            int advised = strchr(fake->err.remedy, '=')[1] - '0';
            cr_expect(releases[i] < LINUX(6, 14) || advised == 2);
            expect_source(BOOT(ZEN3, releases[i], .paranoid = advised), OPTIONS(0), "ibs");
        }
    }
}

Test(source_choice, ibs_for_the_whole_machine_has_kernel_stacks_and_the_interrupts_ip)
{
    const struct mp_plan *plan =
        expect_source(BOOT(ZEN4, LINUX(6, 14)), OPTIONS(.whole_machine = true), "ibs");
    const struct perf_event_attr *attr = &plan->cpu_events[1].attr;
    cr_expect(!attr->exclude_callchain_kernel && !attr->exclude_callchain_user);
    cr_expect_eq(attr->sample_max_stack, 0);
}

Test(source_choice, ibs_counts_cycles_only_when_asked)
{
    struct fake_host *fake = BOOT(ZEN4, LINUX(6, 14));
    expect_text(expect_source(fake, OPTIONS(0), "ibs")->rate, "400208 ops");
    const struct mp_plan *plan = expect_source(fake, OPTIONS(.count_cycles = true), "ibs");
    expect_text(plan->rate, "400208 cycles");
    cr_expect_eq(plan->thread_events[1].attr.config, 0);
}

Test(source_choice, only_einval_leads_to_the_next_form_of_ibs)
{
    static const struct {
        int error;
        const char *attempts, *note;
    } cases[] = {
        {EINVAL, "user:EINVAL all:EINVAL cpu:EINVAL", "rejects the event"},
        {EACCES, "user:EACCES", "security policy"},
        {ENOENT, "user:ENOENT", "bare metal"},
        {EOPNOTSUPP, "user:EOPNOTSUPP", "bare metal"},
        {EBUSY, "user:EBUSY", "other profiler"},
        {EMFILE, "user:EMFILE", "ulimit -n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct fake_host *fake = BOOT(ZEN4, LINUX(6, 14), .hardware_error = cases[i].error);
        expect_text(expect_source(fake, OPTIONS(0), "timer")->notes[0], cases[i].note);
        expect_ibs_attempts(fake, cases[i].attempts);
    }
}

Test(source_choice, ibs_options_set_their_bits)
{
    struct mp_source_options options = {.period = 160,
                                        .count_ops = true,
                                        .l3_miss_only = true,
                                        .min_latency_cycles = 256,
                                        .raw_registers = true};
    struct perf_event_attr attr = hardware_attr(FAKE_IBS_TYPE, COUNT_OPS | 1 << 16, 160);
    attr.config1 = 256;
    attr.config2 = 1;
    attr.sample_type |= PERF_SAMPLE_RAW;
    expect_event(&expect_source(BOOT(ZEN5, LINUX(6, 15)), options, "ibs")->thread_events[1],
                 MP_ROLE_SAMPLER, MP_NO_LEADER, attr);
}

Test(source_choice, ibs_refuses_what_the_hardware_would_round_or_ignore)
{
    struct fake_host *fake = BOOT(ZEN3, LINUX(6, 14));
    expect_refusal(fake, OPTIONS(.period = 128), "no period of 128", "at least 144");
    expect_refusal(fake, OPTIONS(.period = 1000), "no period of 1000", "multiple of 16");
    expect_refusal(fake, OPTIONS(.l3_miss_only = true), "needs Zen 4", "leave it out");
    expect_refusal(fake, OPTIONS(.min_latency_cycles = 128), "needs Zen 5", "leave it out");
    expect_refusal(fake, OPTIONS(.min_latency_cycles = 100), "threshold of 100", "multiple of 128");
    expect_refusal(fake, OPTIONS(.frequency_hz = 100), "to the ibs source", "--period");
}

static void expect_skylake_events(const struct mp_plan *plan)
{
    cr_assert_eq(plan->thread_event_count, 4);
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, pebs_attr(4, 0x1cd, 3));
    expect_event(&plan->thread_events[2], MP_ROLE_SAMPLER, MP_NO_LEADER, pebs_attr(4, 0x82d0, 0));
}

Test(source_choice, skylake_samples_loads_and_stores)
{
    struct fake_host *fake = BOOT(SKYLAKE, LINUX(6, 1), .paranoid = 2);
    expect_skylake_events(expect_source(fake, OPTIONS(0), "pebs"));
    cr_expect_eq(fake->attempt_count, 2);
}

/* Each test has its own process, so libpfm4 starts afresh. */
static void force_library_cpu(const char *name)
{
    setenv("LIBPFM_FORCE_PMU", name, 1);
}

Test(source_choice, libpfm4_encodes_the_events_that_sysfs_lacks)
{
    force_library_cpu("skx");
    struct fake_host *fake = BOOT(SKYLAKE, LINUX(6, 1), .without_event_files = true);
    expect_skylake_events(expect_source(fake, OPTIONS(0), "pebs"));
}

static void expect_events_with_leader(const struct mp_plan *plan)
{
    expect_event(&plan->thread_events[1], MP_ROLE_LEADER, MP_NO_LEADER, shared_attr(4, 0x8203));
    expect_event(&plan->thread_events[2], MP_ROLE_SAMPLER, 1, pebs_attr(4, 0x1cd, 3));
    expect_event(&plan->thread_events[3], MP_ROLE_SAMPLER, MP_NO_LEADER, pebs_attr(4, 0x2cd, 0));
}

Test(source_choice, sapphire_rapids_gets_a_leader_and_the_kernels_store_event)
{
    force_library_cpu("spr");
    struct fake_host *fake = BOOT(SAPPHIRE_RAPIDS, LINUX(6, 8), .paranoid = 2);
    expect_events_with_leader(expect_source(fake, OPTIONS(0), "pebs"));
    const struct fake_attempt *attempts = fake->attempts;
    cr_assert_eq(fake->attempt_count, 4);
    cr_expect(attempts[0].attr.config == 0x1cd && attempts[0].error == ENODATA);
    cr_expect(attempts[1].attr.config == 0x8203 && !attempts[1].in_group);
    cr_expect(attempts[2].attr.config == 0x1cd && attempts[2].in_group && !attempts[2].error);
}

Test(source_choice, alder_lake_gets_events_for_both_kinds_of_core)
{
    const struct mp_plan *plan =
        expect_source(BOOT(ALDER_LAKE, LINUX(6, 8), .paranoid = 2), OPTIONS(0), "pebs");
    cr_assert_eq(plan->thread_event_count, 7);
    expect_events_with_leader(plan);
    expect_event(&plan->thread_events[4], MP_ROLE_SAMPLER, MP_NO_LEADER,
                 pebs_attr(FAKE_ATOM_TYPE, 0x5d0, 3));
    expect_event(&plan->thread_events[5], MP_ROLE_SAMPLER, MP_NO_LEADER,
                 pebs_attr(FAKE_ATOM_TYPE, 0x6d0, 0));
}

Test(source_choice, arrow_lake_gets_events_for_its_low_power_cores_too)
{
    const struct mp_plan *plan =
        expect_source(BOOT(ARROW_LAKE_H, LINUX(6, 14)), OPTIONS(.switches = true), "pebs");
    expect_event(&plan->thread_events[5], MP_ROLE_SAMPLER, MP_NO_LEADER,
                 pebs_attr(FAKE_LOW_POWER_TYPE, 0x5d0, 3));
    expect_event(&plan->thread_events[6], MP_ROLE_SAMPLER, MP_NO_LEADER,
                 pebs_attr(FAKE_LOW_POWER_TYPE, 0x6d0, 0));
    cr_expect_eq(plan->switches, MP_SWITCHES_WITH_STACKS);
}

Test(source_choice, a_latency_threshold_leaves_only_slow_loads)
{
    struct fake_host *fake = BOOT(SKYLAKE, LINUX(6, 1));
    const struct mp_plan *plan = expect_source(fake, OPTIONS(.min_latency_cycles = 30), "pebs");
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, pebs_attr(4, 0x1cd, 30));
    cr_expect_eq(plan->thread_events[2].role, MP_ROLE_FAULTS);
    expect_refusal(fake, OPTIONS(.min_latency_cycles = 2), "threshold of 2", "from 3 to 65535");
}

/* A guest has no PMU, a PMU without PEBS, or PEBS without the latency threshold. */
Test(source_choice, a_virtual_machine_gives_the_timer_and_is_never_the_remedy_for_pebs)
{
    const int errors[] = {EOPNOTSUPP, ENXIO};
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        struct fake_host *fake = BOOT(SKYLAKE, LINUX(6, 1), .hardware_error = errors[i]);
        const char *note = expect_source(fake, OPTIONS(0), "timer")->notes[0];
        expect_text(note, "the pebs source would be better");
        cr_expect(g_str_has_suffix(note, "use bare metal"), "%s", note);
    }
    struct fake_host *fake = BOOT(NO_PMU, LINUX(6, 1));
    cr_assert_not(fake_host_choose(fake, OPTIONS(.name = "pebs")));
    cr_expect(g_str_has_suffix(fake->err.remedy, "on bare metal"));
}

Test(source_choice, event_takes_a_libpfm4_name)
{
    force_library_cpu("skx");
    struct fake_host *fake = BOOT(SKYLAKE, LINUX(6, 1));
    struct perf_event_attr attr = precise_attr(4, 0x20d1, 101);
    const struct mp_plan *plan =
        expect_source(fake, OPTIONS(.event = "MEM_LOAD_RETIRED:L3_MISS", .period = 101), "event");
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER, attr);
    expect_refusal(fake, OPTIONS(.event = "NO_SUCH"), "cannot encode 'NO_SUCH'", "--event");
}

Test(source_choice, event_does_without_precision_on_amd)
{
    force_library_cpu("amd64_fam19h_zen3");
    struct fake_host *fake = BOOT(ZEN3, LINUX(6, 8), .paranoid = 2);
    const struct mp_plan *plan =
        expect_source(fake, OPTIONS(.event = "RETIRED_INSTRUCTIONS"), "event");
    expect_event(&plan->thread_events[1], MP_ROLE_SAMPLER, MP_NO_LEADER,
                 hardware_attr(4, 0xc0, LOAD_PERIOD));
    expect_text(plan->notes[0], "no data address");
}
