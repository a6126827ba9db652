/* memprof import, on files that perf writes now and on files from real hardware. */
#include "../hardware_samples.h"
#include "harness.h"

UNPRIVILEGED_SUITE(import);

#define RECORD "perf record -q --no-buildid-cache"
#define RECORD_FAULTS RECORD " -d -e page-faults:u -c 1"

static void need_perf(void)
{
    need_program("perf");
    need_source("faults");
    if (run(RECORD_FAULTS " -o probe.data true").status != 0)
        cr_skip_test("perf cannot record on this kernel");
}

static long count_with_perf(const char *fields, const char *program)
{
    return strtol(run_ok("sh -c \"perf script -i perf.data -F %s | %s\"", fields, program).out,
                  NULL, 10);
}

static void expect_regions_of_three_structures(const char *capture)
{
    json_t *regions = view(capture, "regions");
    cr_expect_str_eq(string_at(meta_of(regions), "source"), "faults");
    cr_expect(json_is_true(json_object_get(meta_of(regions), "complete")));
    assert_sampled(regions, "name", "[heap]", 20);
    assert_sampled(regions, "name", "//anon", 20);
    assert_sampled(regions, "name", "libc.so", 1);
    assert_sampled(view(capture, "objects"), "name", "histogram", 20);
    assert_sampled(view(capture, "functions"), "name", "main", 1);
}

Test(import, names_the_regions_in_a_fresh_recording_of_page_faults)
{
    need_perf();
    run_ok(RECORD_FAULTS " -o perf.data three-small-structures 1");
    assert_contains(run_ok("memprof import perf.data -o out").err, "faults samples");
    expect_regions_of_three_structures("out");
}

Test(import, reads_the_pipe_format_from_standard_input)
{
    need_perf();
    run_ok("sh -c '" RECORD_FAULTS " -o - three-small-structures 1 | memprof import - -o out'");
    expect_regions_of_three_structures("out");
}

Test(import, keeps_every_sample_of_a_process_tree)
{
    need_perf();
    run_ok(RECORD_FAULTS " -o perf.data sh -c 'ls / | cat'");
    run_ok("memprof import perf.data -o out");
    cr_expect_eq(query_number("out", "SELECT count(*) FROM sample"),
                 count_with_perf("tid", "wc -l"));
    cr_expect(sampled_processes("out", "ls") == 1 && sampled_processes("out", "cat") == 1);
}

Test(import, finds_addresses_in_timer_samples_that_have_registers)
{
    need_perf();
    need_source("timer");
    run_ok(RECORD " -d -e cpu-clock:u -c 4000000 --user-regs -o perf.data three-structures 30");
    run_ok("memprof import perf.data -o out");
    json_t *objects = view("out", "objects");
    cr_expect_str_eq(string_at(meta_of(objects), "source"), "timer");
    assert_sampled(objects, "name", "histogram", 5);
}

/* The loader first maps all of such a library as code, and then its data over that. */
Test(import, a_library_that_begins_with_code_keeps_its_names)
{
    need_perf();
    need_source("timer");
    run_ok("cc -O1 -g -shared -fPIC -Wl,-z,noseparate-code -I'%s' -o plugin.so '%s'",
           checkout_path("tests/awkward"), checkout_path("tests/targets/hammers-as-plugin.c"));
    run_ok(RECORD " -d -e cpu-clock:u -c 1000000 --user-regs follows-steps plugin:./plugin.so");
    run_ok("memprof import perf.data -o imported");
    const char *live = profile("--source timer", "follows-steps plugin:./plugin.so").capture;
    assert_sampled(view("imported", "objects"), "name", "plugin_table", 20);
    assert_sampled(view(live, "objects"), "name", "plugin_table", 20);
}

Test(import, marks_a_truncated_file_as_partial)
{
    need_perf();
    run_ok(RECORD_FAULTS " -o perf.data three-small-structures 1");
    run_ok("truncate -s 9001 perf.data");
    assert_contains(run_ok("memprof import perf.data -o out").err, "the import is partial");
    json_t *regions = view("out", "regions");
    cr_expect(json_is_false(json_object_get(meta_of(regions), "complete")));
    cr_expect(has_warning(regions, "cut off") && number_at(meta_of(regions), "samples") > 0);
}

static void expect_refusal(const char *arguments, int status, const char *message)
{
    struct outcome outcome = run("memprof import %s", arguments);
    assert_status(outcome, status);
    assert_contains(outcome.err, message);
    cr_expect_eq(strchr(outcome.err, '\n'), strrchr(outcome.err, '\n'), "%s", outcome.err);
}

Test(import, bad_input_gets_one_line_and_no_capture)
{
    write_file("notes", "not a recording\n");
    write_file("empty", "");
    write_file("stump", "PERFILE2h");
    expect_refusal("notes -o out", 1, "notes is not a perf.data file");
    expect_refusal("empty -o out", 1, "empty is not a perf.data file");
    expect_refusal("stump -o out", 1, "cut off or corrupt");
    expect_refusal("missing -o out", 1, "cannot open missing");
    expect_refusal(". -o out", 1, "is a directory");
    expect_refusal("notes --force -o notes", 1, "is the input itself");
    expect_refusal("notes", 2, "-o FILE");
    expect_refusal("-o out", 2, "give one perf.data file");
    cr_expect_not(file_exists("out"));
}

Test(import, replaces_a_file_only_when_forced)
{
    need_perf();
    write_file("out", "precious\n");
    expect_refusal("probe.data -o out", 1, "--force");
    cr_expect_str_eq(run_ok("cat out").out, "precious\n");
    run_ok("memprof import probe.data -o out --force");
    cr_expect_gt(query_number("out", "SELECT count(*) FROM sample"), 0);
}

Test(import, reads_every_sample_of_a_compressed_recording)
{
    need_perf();
    if (run(RECORD_FAULTS " -z -o probe.data true").status != 0)
        cr_skip_test("this perf cannot compress");
    run_ok(RECORD_FAULTS " -z -o perf.data three-small-structures 1");
    run_ok("memprof import perf.data -o out");
    expect_regions_of_three_structures("out");
    cr_expect_eq(query_number("out", "SELECT count(*) FROM sample"),
                 count_with_perf("tid", "wc -l"));
    run_ok("sh -c '" RECORD_FAULTS " -z -o - ls / | memprof import - -o piped'");
    cr_expect_eq(sampled_processes("piped", "ls"), 1);

    struct outcome outcome = run("env TMPDIR=missing memprof import perf.data -o other");
    assert_status(outcome, 1);
    assert_contains(outcome.err, "set TMPDIR");
}

Test(import, samples_times_period_give_the_total_when_perf_varies_its_period)
{
    need_perf();
    run_ok(RECORD " -d -e page-faults:u -o perf.data three-small-structures 1");
    run_ok("memprof import perf.data -o out");
    double period = (double)query_number("out", "SELECT value FROM meta WHERE key = 'period'");
    double expected =
        (double)count_with_perf("period", "awk '{ sum += \\$1 } END { print sum }'") / period;
    double error = (double)query_number("out", "SELECT count(*) FROM sample") - expected;
    /* Six standard deviations. */
    cr_expect_leq(error * error, 36 * expected, "%g from %g", error, expected);
}

/* Such as "|OP LOAD|LVL L2 or L2 hit|SNP None|TLB L2 miss|LCK No|" as an SQL condition. */
static const char *condition_for_decoding(const char *line)
{
    const char *level = strstr(line, "|LVL ") + strlen("|LVL ");
    cr_assert(strstr(line, "|OP LOAD|") && strstr(line, "|SNP None|"), "%s", line);
    return text("direction = 'load' AND snoop = 'none' AND level = '%s' AND tlb = '%s' "
                "AND coalesce(locked, 0) = %d",
                g_str_has_prefix(level, "LFB") ? "fill buffer" : text("%.2s", level),
                strstr(line, "TLB L2 miss") ? "miss" : "hit", strstr(line, "LCK Yes") != NULL);
}

Test(import, real_pebs_loads_match_perf_script_in_every_sample)
{
    g_auto(GStrv) lines = read_hardware_sample_lines("pebs-skx-loads.expected.txt");
    run_ok("memprof import %s -o out", hardware_sample_path("pebs-skx-loads.perf.data"));
    json_t *samples = view("out", "samples");
    cr_expect_str_eq(string_at(meta_of(samples), "source"), "pebs");
    cr_expect(has_warning(samples, "only loads slower than 64 cycles"));
    cr_assert_eq(json_array_size(rows_of(samples)), g_strv_length(lines));

    for (size_t i = 0; lines[i]; i++) {
        g_auto(GStrv) words = g_regex_split_simple("[\\s/.:]+", g_strstrip(lines[i]), 0, 0);
        size_t count = g_strv_length(words);
        json_t *row = json_array_get(rows_of(samples), i);
        const char *time_ns = text("%s%s", words[2], words[3]);
        const char *expected = text("%s/%s %s 0x%s %s 0x%s", words[0], words[1], time_ns, words[4],
                                    words[count - 2], words[count - 1]);
        const char *actual =
            text("%.0f/%.0f %.0f %s %.0f %s", number_at(row, "pid"), number_at(row, "tid"),
                 number_at(row, "time_ns"), string_at(row, "address"), number_at(row, "latency"),
                 string_at(row, "ip"));
        cr_expect_str_eq(actual, expected, "%s, not %s", actual, expected);
        const char *sql = text("SELECT count(*) FROM samples WHERE time_ns = %s AND %s", time_ns,
                               condition_for_decoding(lines[i]));
        cr_expect_eq(query_number("out", sql), 1, "%s", sql);
    }
}

Test(import, real_losses_and_throttles_reach_the_capture)
{
    run_ok("memprof import %s -o lost", hardware_sample_path("rec-lost_samples.perf.data"));
    json_t *report = view("lost", "functions");
    cr_expect_eq(number_at(meta_of(report), "lost"), 2);
    cr_expect(has_warning(report, "no data addresses") && has_warning(report, "were left out"));
    run_ok("memprof import %s -o paused", hardware_sample_path("rec-throttle.pipe.perf.data"));
    cr_expect_eq(query_number("paused", "SELECT count FROM loss WHERE kind = 'throttles'"), 1);
}
