/* --sched and the sched view, against a program that knows its own times. */
#include "harness.h"

#include <math.h>
#include <unistd.h>

SYSTEM_SUITE(sched);

enum { SLEEPS = 50, COMPUTE_MS = 10, SLEEP_MS = 20, NS_PER_MS = 1000000 };

/* Time that a VM's host took away. It passes between switches, but not on the program's clock. */
static double stolen_ns;

static double read_steal_ns(void)
{
    const char *ticks = run_ok("awk '$1 == \"cpu\" { print $9 }' /proc/stat").out;
    return g_ascii_strtod(ticks, NULL) * 1e9 / (double)sysconf(_SC_CLK_TCK);
}

static json_t *record_sleeps(const char *capture)
{
    need_source("timer");
    double steal_before_ns = read_steal_ns();
    run_ok("memprof-run -q --source timer --sched -o %s computes-and-sleeps sleep %d %d %d",
           capture, SLEEPS, COMPUTE_MS, SLEEP_MS);
    stolen_ns = read_steal_ns() - steal_before_ns;
    return view(capture, "sched");
}

static double sum(const json_t *report, const char *function, const char *key)
{
    double total = 0;
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        const json_t *row = json_array_get(rows_of(report), i);
        total += row_matches(row, "stack", function) ? number_at(row, key) : 0;
    }
    return total;
}

#define assert_within_a_tenth(report, found, expected)                                             \
    cr_assert_leq(fabs((found) - (expected)), (expected) / 10.0, "%s is %.0f, not %.0f:\n%s",      \
                  #found, (double)(found), (double)(expected), describe(report))

static bool has_copied_stacks(const char *capture)
{
    return query_number(capture, "SELECT value = 'copied' FROM meta WHERE key = 'switch_stacks'");
}

static void assert_known_totals(const json_t *sched)
{
    assert_within_a_tenth(
        sched, sum(sched, "compute_until", "voluntary") + sum(sched, "take_a_nap", "voluntary"),
        SLEEPS);
    double cpu_ns = sum(sched, "", "cpu_ns"), expected_ns = SLEEPS * COMPUTE_MS * NS_PER_MS;
    cr_assert(cpu_ns >= 0.9 * expected_ns && cpu_ns <= 1.1 * expected_ns + stolen_ns,
              "%.0f ns on the CPU, of which up to %.0f were stolen:\n%s", cpu_ns, stolen_ns,
              describe(sched));
    /* A busy machine lengthens waits without limit. */
    cr_assert_geq(sum(sched, "", "wait_ns"), 0.9 * SLEEPS * SLEEP_MS * NS_PER_MS);
}

Test(sched, with_privilege_sleeps_are_charged_to_their_user_and_kernel_stacks)
{
    json_t *sched = record_sleeps("first");
    if (!has_copied_stacks("first"))
        cr_skip_test("sampling in the kernel needs root or kernel.perf_event_paranoid=1");
    assert_known_totals(sched);
    assert_within_a_tenth(sched, sum(sched, "take_a_nap", "voluntary"), SLEEPS);
    json_t *nap = row_with(view("first", "sched --sort wait"), "stack", "take_a_nap");
    cr_assert(row_matches(nap, "stack", "main"));
    if (!has_warning(sched, "kallsyms"))
        cr_assert(row_matches(nap, "stack", "sys_clock_nanosleep"), "%s", describe(sched));

    record_sleeps("second");
    json_t *again = row_with(view("second", "sched --sort wait"), "stack", "take_a_nap");
    cr_assert_str_eq(string_at(again, "id"), string_at(nap, "id"));
    cr_assert_eq(sum(view("first", "sched second"), "take_a_nap", "voluntary"),
                 sum(sched, "take_a_nap", "voluntary") +
                     sum(view("second", "sched"), "take_a_nap", "voluntary"));
}

Test(sched, without_privilege_the_totals_hold_and_the_stacks_are_said_to_be_the_nearest)
{
    become_unprivileged();
    json_t *sched = record_sleeps("capture");
    assert_known_totals(sched);
    if (!has_copied_stacks("capture"))
        assert_contains(run_ok("memprof report capture --view sched").out, "nearest sample");
}

Test(sched, rows_follow_the_chosen_time)
{
    record_sleeps("capture");
    for (const char *const *time = (const char *const[]){"cpu", "wait", NULL}; *time; time++) {
        json_t *rows = rows_of(view("capture", text("sched --sort %s", *time)));
        cr_assert_geq(json_array_size(rows), 2);
        for (size_t i = 1; i < json_array_size(rows); i++)
            cr_assert_geq(number_at(json_array_get(rows, i - 1), text("%s_ns", *time)),
                          number_at(json_array_get(rows, i), text("%s_ns", *time)));
    }
}

Test(sched, a_storm_of_switches_is_counted_in_a_small_capture)
{
    need_source("timer");
    struct profile storm = profile("--source timer --sched", "computes-and-sleeps play 20000");
    json_t *sched = view(storm.capture, "sched");
    double expected = g_ascii_strtod(storm.outcome.out, NULL);
    /* On a busy machine the collector may be kept waiting, and then says what it lost. */
    cr_assert_leq(sum(sched, "", "switches"), 1.1 * expected);
    cr_assert_geq(sum(sched, "", "switches") + number_at(meta_of(sched), "lost"), 0.9 * expected);
    if (has_copied_stacks(storm.capture)) {
        cr_assert_gt(sum(sched, "pass_the_ball", "switches"), 0, "%s", describe(sched));
        cr_assert_geq(sum(sched, "read", "switches") + sum(sched, "write", "switches"),
                      0.5 * expected, "%s", describe(sched));
    }
    cr_assert_lt(query_number(storm.capture, "SELECT count(*) FROM switch"), 1000);
}

static json_t *record_dozes(void)
{
    need_source("timer");
    run_ok("memprof-run -q --source timer --sched -o capture computes-and-sleeps doze 20");
    return view("capture", "sched");
}

Test(sched, a_switch_without_a_copy_is_given_no_callers)
{
    json_t *sched = record_dozes();
    if (!has_copied_stacks("capture"))
        cr_skip_test("sampling in the kernel needs root or kernel.perf_event_paranoid=1");
    cr_assert_gt(sum(sched, "doze_briefly", "voluntary"), 0, "%s", describe(sched));
    cr_assert_eq(sum(sched, "doze_briefly", "estimated"), 0, "%s", describe(sched));
    cr_assert_leq(sum(sched, "doze_at_length", "voluntary"), 20, "%s", describe(sched));
    if (sum(sched, "", "estimated") > 0)
        assert_contains(string_at(meta_of(sched), "note"), "no callers");
}

Test(sched, without_privilege_a_sample_stands_for_one_wait_at_most)
{
    become_unprivileged();
    json_t *sched = record_dozes();
    if (has_copied_stacks("capture"))
        cr_skip_test("this user may sample in the kernel");
    cr_assert_leq(sum(sched, "compute_until", "voluntary"), 5, "%s", describe(sched));
    cr_assert_leq(sum(sched, "main", "voluntary"),
                  query_number("capture", "SELECT (SELECT count(*) FROM sample) +"
                                          " (SELECT count(*) FROM first_touch)"));
    cr_assert_gt(sum(sched, "[no stack sampled]", "voluntary"), 0, "%s", describe(sched));
}

Test(sched, the_signal_source_is_refused_and_a_plain_capture_says_what_is_missing)
{
    struct outcome refused = run("memprof-run --source signal --sched -o capture true");
    assert_status(refused, 1);
    assert_contains(refused.err, "--sched needs perf events");
    cr_assert_not(file_exists("capture"));
    assert_contains(run_ok("memprof report %s --view sched", profile("", "true").capture).out,
                    "record with --sched");
}
