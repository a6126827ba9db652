/* `memprof try`: how it runs a command, and what it makes of the results. The command is a script
 * that knows whether it is being changed. */
#include "try_report.h"

#include <signal.h>

SYSTEM_SUITE(try_runs);

#define TRY "memprof try --change pool --object make_node "

static void write_job(const char *script)
{
    write_file("job", text("shows-placement nodes >/dev/null\necho >>runs\n"
                           "changed() { [ \"$MEMPROF_TRY_PLAN\" ]; }\n%s\n",
                           script));
}

static json_t *try_script(const char *options, const char *script)
{
    write_job(script);
    return try_report(text(TRY QUICK_JSON " %s sh job", options));
}

static json_t *assert_verdict(const char *options, const char *script, const char *verdict)
{
    json_t *report = try_script(options, script), *row = row_with(report, "change", "pool");
    cr_assert_str_eq(string_at(row, "verdict"), verdict, "%s\n%s", script, describe(report));
    return row;
}

static long count_runs(void)
{
    return file_exists("runs") ? strtol(run_ok("wc -l runs").out, NULL, 10) : 0;
}

Test(try_runs, metric_has_a_direction_and_a_unit)
{
    const char *script = "if changed; then echo 'p99: 500ms'; else echo 'p99: 1.5s'; fi";
    json_t *row = assert_verdict("--metric p99:", script, "faster");
    cr_assert_float_eq(number_at(row, "speedup"), 3, 1e-3);
    cr_assert_float_eq(number_at(row, "low"), 3, 1e-3);
    assert_verdict("--metric p99: --higher-is-better", script, "slower");
    assert_verdict("--metric 'p99: (.*)'", "echo 'p99: 7' >&2", "no difference");
}

/* The first three runs of the change are lucky, and the fresh ones are not. */
Test(try_runs, winner_must_win_again)
{
    assert_verdict("--metric figure",
                   "changed && echo >>lucky\n"
                   "if changed && [ $(wc -l <lucky) -le 3 ]; then echo figure 1; "
                   "else echo figure 2; fi",
                   "no difference");
}

Test(try_runs, other_status_or_output_fails)
{
    static const char *const cases[][2] = {
        {"changed && { echo oops >&2; exit 3; }; true", "ended with status 3, after 'oops'"},
        {"changed && kill -KILL $$; true", "died of SIGKILL"},
        {"if changed; then echo 41; else echo 42; fi", "has '41' in place of '42'"},
        {"changed && echo warning >&2; true", "standard error has 'warning' too"},
        {"echo $$; changed || echo 'sum 42'", "lacks 'sum 42'"},
        {"if changed; then echo '41 in 1.0 s'; else echo '42 in 1.0 s'; fi", "has '41 in"},
        {"seq 90000; changed && echo 1 || echo 2; seq 900", "checksum"},
        {"seq 90000; echo $$; changed && echo 1 || echo 'sum 2'", "lacks 'sum 2'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_t *row = assert_verdict("", cases[i][0], "failed");
        assert_contains(string_at(row, "reason"), cases[i][1]);
        cr_assert(json_is_null(json_object_get(row, "speedup")));
    }
}

Test(try_runs, rest_of_the_metrics_line_is_compared)
{
    assert_verdict("--metric score", "changed && echo score 1, sum 7 || echo score 2, sum 8",
                   "failed");
}

Test(try_runs, what_cannot_be_compared_is_named)
{
    cr_assert(
        has_warning(try_script("", "seq 9000; echo $$; seq 900"), "only its first and last lines"));
}

Test(try_runs, harmless_differences_do_not_fail)
{
    static const char *const cases[][2] = {
        {"", "echo pid $$; echo sum 42"},
        {"", "if changed; then echo 'took 0.8 s'; else echo 'took 1.2 s'; fi"},
        {"", "echo minute $(($(wc -l <runs) > 2))"},
        {"--ignore-output ^heap", "if changed; then echo heap 1; else echo heap 2; fi"},
        {"--metric score", "seq 90000; changed && echo score 100 || echo score 2"},
        {"", "exit 3"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        run_ok("rm -f runs");
        json_t *report = try_script(cases[i][0], cases[i][1]);
        assert_none_failed(report);
        cr_assert_geq(number_at(row_with(report, "change", "pool"), "runs"), 3);
    }
}

Test(try_runs, every_run_gets_the_same_input)
{
    static const char *const lines[] = {"seq 400000 | %s", "%s <numbers",
                                        "{ read -r _; %s; } <more"};
    run_ok("sh -c 'seq 400000 >numbers; seq 0 400000 >more'");
    write_job("cksum >>sums");
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_auto(GStrv) parts = g_strsplit(lines[i], "%s", 2);
        run_ok("sh -c '%s" TRY "--budget 0 sh job%s'", parts[0], parts[1]);
    }
    cr_assert_geq(count_runs(), 21);
    cr_assert_str_eq(run_ok("sort -u sums").out, run_ok("sh -c 'cksum <numbers'").out);
}

Test(try_runs, input_that_never_ends_or_never_comes_is_no_obstacle)
{
    write_job("head -n 1 >>lines");
    run_ok("sh -c 'yes | " TRY "--budget 0 sh job'");
    cr_assert_str_eq(run_ok("sort -u lines").out, "y\n");
    write_job("");
    run_ok("sh -c 'mkfifo idle; " TRY "--budget 0 sh job 0<>idle'");
}

Test(try_runs, prepare_resets_what_a_run_changes)
{
    write_job("mkdir result");
    struct outcome stateful = run(TRY "--budget 0 sh job");
    assert_status(stateful, 1);
    assert_contains(stateful.err, "File exists");
    assert_contains(stateful.err, "--prepare");
    assert_none_failed(try_script("--prepare 'rm -rf result'", "mkdir result"));
    assert_contains(run(TRY "--prepare false sh job").err, "--prepare ended with status 1");
}

Test(try_runs, says_first_what_it_will_do_and_leaves_nothing_behind)
{
    write_job("if changed; then echo figure 1; else echo figure 2; fi");
    struct outcome outcome = run_ok(TRY "--budget 0 --metric figure sh job");
    cr_assert(g_str_has_prefix(outcome.err, "memprof: this runs sh many times"), "%s", outcome.err);
    assert_contains(outcome.err, ": about 13 more runs");
    cr_assert_eq(count_runs(), 2 + 13);
    assert_contains(outcome.out, "15 runs in all");
    assert_contains(outcome.out, "faster   2.0x (2.0-2.0)");
    assert_contains(outcome.out, "to keep it, take these blocks from one array");
    cr_assert_str_eq(run_ok("find . -name 'memprof*' -o -name '*.memprof'").out, "");
}

Test(try_runs, peak_memory_is_compared)
{
    json_t *report = try_script("", "if changed; then size=96M; else size=48M; fi\n"
                                    "dd if=/dev/zero of=/dev/null bs=$size count=1 status=none");
    cr_assert_float_eq(number_at(meta_of(report), "plain_peak_bytes"), 50 << 20, 4 << 20);
    cr_assert_float_eq(number_at(row_with(report, "change", "pool"), "peak_change_percent"), 95,
                       10);
}

Test(try_runs, interruption_prints_what_is_known_and_ends_the_run)
{
    write_job(
        "if changed; then echo figure $((1 + $(wc -l <runs) % 2 * 9)); else echo figure 5; fi\n"
        "[ $(wc -l <runs) -lt 8 ] || { echo $$ >pid; exec sleep 600; }");
    struct process *trial = start(TRY "--budget 600 --format json --metric figure sh job");
    WAIT_UNTIL(trial, file_exists("pid") && *run_ok("cat pid").out);
    struct outcome outcome = stop(trial, SIGINT);
    assert_status(outcome, 130);
    json_t *report = parse_try_report(outcome.out), *row = row_with(report, "change", "pool");
    cr_assert(json_is_true(json_object_get(meta_of(report), "interrupted")));
    cr_assert(json_is_null(json_object_get(row, "verdict")), "%s", describe(report));
    cr_assert_eq(number_at(row, "runs"), 2);
    cr_assert_gt(number_at(row, "speedup"), 0);
    cr_assert_not(file_exists(text("/proc/%ld", strtol(run_ok("cat pid").out, NULL, 10))));
}

static bool is_stopped(const char *pid)
{
    return strstr(run_ok("cat /proc/%ld/status", strtol(pid, NULL, 10)).out, "(stopped)") != NULL;
}

Test(try_runs, suspension_holds_the_command_and_discards_its_run)
{
    write_job(
        "[ $(wc -l <runs) != 3 ] || { echo $$ >pid; until [ -e go ]; do :; done; }\necho figure 1");
    struct process *trial = start(TRY QUICK_JSON " --metric figure sh job");
    WAIT_UNTIL(trial, file_exists("pid") && *run_ok("cat pid").out);
    kill(pid_of(trial), SIGTSTP);
    WAIT_UNTIL(trial, is_stopped(text("%d", pid_of(trial))));
    WAIT_UNTIL(trial, is_stopped(run_ok("cat pid").out));
    write_file("go", "");
    assert_status(stop(trial, SIGCONT), 0);
    cr_assert_eq(count_runs(), 7 + 1);
}

Test(try_runs, change_that_hangs_is_stopped)
{
    skip_second_pass();
    json_t *row = assert_verdict("", "if changed; then sleep 600; fi", "failed");
    assert_contains(string_at(row, "reason"), "it was stopped after");
}

Test(try_runs, what_a_run_leaves_running_is_ended)
{
    json_t *report = try_script("", "[ $(wc -l <runs) != 2 ] || { sleep 600 & echo $! >pid; }");
    cr_assert(has_warning(report, "left processes running"), "%s", describe(report));
    cr_assert_not(file_exists(text("/proc/%ld", strtol(run_ok("cat pid").out, NULL, 10))));
}

Test(try_runs, bad_input_names_its_cause)
{
    static const struct {
        const char *line, *message;
        int status;
    } cases[] = {
        {"memprof try", "no command", 2},
        {"memprof try --change hugepages true", "huge-pages", 2},
        {"memprof try --budget soon true", "--budget", 2},
        {"memprof try --format csv true", "json", 2},
        {"memprof try --metric '(' true", "regular expression", 2},
        {"memprof try --higher-is-better true", "needs --metric", 2},
        {"memprof try absent", "command not found", 1},
        {"memprof try --object make_nod shows-placement nodes", "the nearest is 'make_node", 1},
        {TRY "--metric rate shows-placement nodes", "its last line is 'figure:", 1},
        {"bash -c 'memprof try cat <(echo)'", "only the first run", 1},
        {"TMPDIR=/absent memprof try true", "TMPDIR", 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct outcome outcome = run("%s", cases[i].line);
        assert_status(outcome, cases[i].status);
        assert_contains(outcome.err, cases[i].message);
    }
    assert_contains(run_ok("memprof try true").out, "nothing to try: too few samples");
}
