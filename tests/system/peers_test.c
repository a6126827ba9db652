/* peers_test.c: memprof's numbers beside those of heaptrack and perf. */
#include "harness.h"

#include <glob.h>
#include <stdint.h>

UNPRIVILEGED_SUITE(peers);

static const char *record_with_heaptrack(const char *line)
{
    need_program("heaptrack_print");
    run_ok("heaptrack -o heap %s", line);
    glob_t found;
    cr_assert_eq(glob("heap.*", 0, NULL, &found), 0);
    const char *path = text("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

/* Of the stacks that pass through a function. */
static double heaptrack_cost(const char *data, const char *cost, const char *function)
{
    if (!file_exists(cost))
        run_ok("heaptrack_print -f %s -p 0 -a 0 -T 0 --disable-builtin-suppressions"
               " --flamegraph-cost-type %s -F %s",
               data, cost, cost);
    g_autofree char *folded = NULL;
    cr_assert(g_file_get_contents(cost, &folded, NULL, NULL));
    double sum = 0;
    for (char *rest = folded, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, function))
            sum += g_ascii_strtod(strrchr(line, ' '), NULL);
    }
    return sum;
}

static double heap_total(const json_t *allocations, const char *key, const char *function)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(rows_of(allocations)); i++) {
        const json_t *row = json_array_get(rows_of(allocations), i);
        if (row_matches(row, "kind", "heap") && row_matches(row, "stack", function))
            sum += number_at(row, key);
    }
    return sum;
}

Test(peers, calls_and_leaks_equal_heaptracks)
{
    const char *data = record_with_heaptrack("allocates-in-many-ways");
    json_t *ours = view(profile("", "allocates-in-many-ways").capture, "allocations");
    static const char *const functions[] = {"churns", "grows", "leaks", "aligns", "copies"};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        const char *name = functions[i];
        cr_expect_gt(heap_total(ours, "calls", name), 0, "%s", name);
        cr_expect_eq(heap_total(ours, "calls", name), heaptrack_cost(data, "allocations", name),
                     "%s", name);
        cr_expect_eq(heap_total(ours, "live_bytes", name), heaptrack_cost(data, "leaked", name),
                     "%s", name);
    }
    /* heaptrack gives what was live at the program's peak, which this function makes. */
    cr_expect_eq(heap_total(ours, "peak_bytes", "grows"), heaptrack_cost(data, "peak", "grows"));
}

Test(peers, sqlite_makes_as_many_calls_as_heaptrack_counts)
{
    need_program("sqlite3");
    const char *line = "sqlite3 :memory: 'CREATE TABLE t AS SELECT value, hex(value) AS h FROM"
                       " generate_series(1, 50000); CREATE INDEX i ON t (h)'";
    double theirs = heaptrack_cost(record_with_heaptrack(line), "allocations", "sqlite3_step");
    json_t *ours = view(profile("", line).capture, "allocations --depth 100");
    cr_assert_gt(theirs, 50000);
    cr_assert_eq(heap_total(ours, "calls", "sqlite3_step"), theirs);
}

struct perf_sample {
    uint64_t ip;
    const char *symbol;
};

/* perf also samples the collector and the hooks, which memprof leaves out. */
static GArray *read_perf_samples(const char *comm)
{
    GArray *samples = g_array_new(false, false, sizeof(struct perf_sample));
    char *rest = (char *)run_ok("perf script -i perf.data --comms %s -F ip,sym,dso", comm).out;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (strstr(line, "libmemprof.so"))
            continue;
        struct perf_sample sample = {.ip = g_ascii_strtoull(line, &line, 16)};
        line += strspn(line, " ");
        sample.symbol = strsep(&line, " .@");
        g_array_append_val(samples, sample);
    }
    return samples;
}

static double count_named(const GArray *samples, const char *name)
{
    double count = 0;
    for (size_t i = 0; i < samples->len; i++)
        count += strcmp(g_array_index(samples, struct perf_sample, i).symbol, name) == 0;
    return count;
}

/* For a function that perf knows by another name, or by none. */
static double count_within(const GArray *samples, const char *name)
{
    const char *from =
        text("FROM sample s JOIN stack k ON k.id = s.stack_id JOIN locations l USING (location_id)"
             " WHERE function = '%s'",
             name);
    uint64_t bias = query_number(
        "capture",
        text("SELECT (ip - l.address) & -4096 %s GROUP BY 1 ORDER BY count(*) DESC", from));
    uint64_t first = bias + query_number("capture", text("SELECT min(l.address) %s", from));
    uint64_t last = bias + query_number("capture", text("SELECT max(l.address) %s", from));
    enum { LONGEST_INSTRUCTION = 15 };
    double count = 0;
    for (size_t i = 0; i < samples->len; i++) {
        uint64_t ip = g_array_index(samples, struct perf_sample, i).ip;
        count += ip >= first && ip <= last + LONGEST_INSTRUCTION;
    }
    return count;
}

/* Both sample the same run, and so often that chance moves a share by well under a point. Without
 * signals, an interpreter's functions are not replaced by the script's. */
static void compare_with_perf(const char *settings, const char *line, const char *comm)
{
    const char *perf = "perf record -q --no-buildid-cache -e cpu-clock:u -F 9973 -o perf.data";
    need_program("perf");
    need_source("timer");
    if (run("%s true", perf).status != 0)
        cr_skip_test("perf cannot record on this kernel");
    run_ok("%s %s memprof run -q -o capture --source timer --no-timed-loads --frequency 4999 %s",
           settings, perf, line);
    g_autoptr(GArray) samples = read_perf_samples(comm);
    json_t *functions = view("capture", "functions --top 10");
    /* Lost samples can add a row for the time that was not sampled. Perf has no such share. */
    double sampled = 1 - number_at(meta_of(functions), "unsampled_percent") / 100;
    cr_assert_eq(json_array_size(rows_of(functions)), 10 + (sampled < 1));
    for (size_t i = 0; i < json_array_size(rows_of(functions)); i++) {
        const json_t *row = json_array_get(rows_of(functions), i);
        if (number_at(row, "samples") == 0)
            continue;
        const char *label = string_at(row, "name"); /* may end in " (under CALLER)" */
        const char *name = text("%.*s", (int)strcspn(label, " "), label);
        double named = count_named(samples, name), ours = number_at(row, "percent") / sampled;
        double theirs = 100 * (named > 0 ? named : count_within(samples, name)) / samples->len;
        cr_log_info("%5.1f%% here, %5.1f%% in perf: %s", ours, theirs, name);
        cr_expect_float_eq(ours, theirs, 3, "%s: %.1f%%, not %.1f%%", name, ours, theirs);
    }
}

Test(peers, sqlites_top_functions_have_perfs_shares)
{
    compare_with_perf("", sqlite_workload(), "sqlite3");
}

Test(peers, pythons_top_functions_have_perfs_shares)
{
    need_program("python3");
    compare_with_perf("PYTHONMALLOC=malloc",
                      text("python3 '%s' 50", checkout_path("tests/workloads/dicts.py")),
                      "python3");
}
