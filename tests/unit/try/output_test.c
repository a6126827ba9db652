#include <criterion/criterion.h>

#include "try/output_check.h"
#include "try/printed_figure.h"

#include <string.h>

static struct mp_run_output output_of(const char *text)
{
    struct mp_run_output output;
    mp_run_output_init(&output);
    mp_run_output_append(&output, text, strlen(text));
    return output;
}

/* -1 if there is none. */
static double figure_in(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = mp_output_pattern("--metric", pattern, &(struct mp_error){0});
    struct mp_run_output output = output_of(text);
    struct mp_printed_figure figure;
    bool found = mp_printed_figure_read(regex, &output, &figure);
    mp_run_output_clear(&output);
    return found ? figure.value : -1;
}

Test(printed_figure, numbers_are_read_as_programs_print_them)
{
    static const struct {
        const char *pattern, *text;
        double value;
    } cases[] = {
        {"rate", "rate: 1,234,567.5 ops\n", 1234567.5},
        {"Zeit", "Zeit: 1,5 s\r\n", 1.5},
        {"Zeit", "Zeit: 0,125 s\n", 0.125},
        {"p99", "p50 1ms, p99 250µs\n", 250e-6},
        {"real", "real\t1m2.5s\n", 62.5},
        {"Elapsed", "Elapsed 1:02.50\n", 62.5},
        {"FOM", "FOM = 1.5e+03 (z/s)\n", 1500},
        {"Req/Sec", "Req/Sec 12.5k\n", 12500},
        {"time", "time .5\n", 0.5},
        {"time", "time....5\n", 5},
        {"gain", "gain: -2\n", -2},
        {"([0-9.]+) requests", "GET: 1.5 requests\rGET: 2.5 requests\n", 2.5},
        {"[0-9.]+ requests", "GET: 7.5 requests, 50 clients\n", 7.5},
        {"p99:\\s*", "p99:  12\n", 12},
        {"^L2 .*: \\d+", "L2 hits: 12\n", 12},
        {"requests per second", "GET: 7.5 requests per second\n", 7.5},
        {"requests per second", "GET: 7.5 requests per second, p50=0.4 msec\n", 7.5},
        {"elapsed", "0.01system 0:02.00elapsed 99%CPU\n", 2},
        {"time", "threads 4 time: 1.5\n", 1.5},
        {"time:", "threads 4 time: 1.5\n", 1.5},
        {"ops", "100 ops 5 errors\n", -1},
        {"score", "score \033[32m200\033[0m\n", 200},
        {"Level 2 \\(ms\\)", "Level 2 (ms): 200\n", 200},
        {"speed", "speed 1.5 GB/s\n", 1.5e9},
        {"took", "took 1 min 5 s\n", 65},
        {"rate", "rate unknown\n12\n", -1},
        {"rate", "\xff\xfe rate 3\n", 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect_float_eq(figure_in(cases[i].pattern, cases[i].text), cases[i].value, 1e-9,
                           "%s: %g", cases[i].text, figure_in(cases[i].pattern, cases[i].text));
}

Test(printed_figure, last_line_of_a_long_output_is_found)
{
    g_autofree char *filler = g_strnfill(4 << 20, '\n');
    g_autofree char *text = g_strconcat("rate 1", filler, "rate 2\n", NULL);
    cr_assert_eq(figure_in("rate", text), 2);
}

static bool differs(const char *first, const char *second, const char *changed)
{
    g_autoptr(GPtrArray) ignored = g_ptr_array_new();
    struct mp_output_check *check = mp_output_check_new(ignored, NULL);
    struct mp_run_output outputs[] = {output_of(first), output_of(second), output_of(changed)};
    mp_output_check_learn(check, &outputs[0]);
    mp_output_check_learn(check, &outputs[1]);
    g_autofree char *how = mp_output_check_compare(check, &outputs[2]);
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        mp_run_output_clear(&outputs[i]);
    mp_output_check_free(check);
    return how != NULL;
}

Test(output_check, only_what_plain_runs_agree_on_counts)
{
    cr_expect(differs("a\nb\n", "a\nb\n", "b\na\n"));
    cr_expect(differs("a\n", "a\n", "a"));
    cr_expect(differs("", "", "a\n"));
    cr_expect_not(differs("a\nb\n", "b\na\n", "b\na\n"));
    cr_expect_not(differs("x1\na\n", "x2\nx3\na\n", "a\nx4\n"));
    cr_expect(differs("x1\na\na\n", "x2\na\na\n", "x3\na\n"));
}

Test(output_check, times_and_rates_may_differ_but_results_may_not)
{
    static const char *const timings[][2] = {
        {"Elapsed time  =        1.2 (s)\n", "Elapsed time  =       0.85 (s)\n"},
        {"done in 12ms\n", "done in 9ms\n"},
        {"Lookups/s:   1,200\n", "Lookups/s:   1,500\n"},
        {"got 120 MB/s\n", "got 150 MB/s\n"},
        {"Runtime: 2\n", "Runtime: 1\n"},
        {"Completed 5 seconds\n", "Completed 4 seconds\n"},
    };
    static const char *const results[][2] = {
        {"time 1.5, energy 7\n", "time 1.5, energy 8\n"},
        {"best time slot is 17\n", "best time slot is 99\n"},
        {"12 solutions\n", "13 solutions\n"},
        {"sum 12 sum\n", "sum 13 sum\n"},
        {"hash a12s\n", "hash a13s\n"},
        {"took 1 s for 7\n", "took 1 s for 8\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(timings); i++)
        cr_expect_not(differs(timings[i][0], timings[i][0], timings[i][1]), "%s", timings[i][0]);
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        cr_expect(differs(results[i][0], results[i][0], results[i][1]), "%s", results[i][0]);
}
