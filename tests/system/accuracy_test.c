/* The right answer on programs where it is known, and few gaps on ordinary ones. */
#include "harness.h"

SYSTEM_SUITE(accuracy);

static double printed_percent(const char *output, const char *name)
{
    assert_contains(output, name);
    return g_ascii_strtod(strstr(output, name) + strlen(name), NULL);
}

static void check_three_structures(void)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", "three-structures 50");
    assert_status(profiled.outcome, 0);
    json_t *objects = view(profiled.capture, "objects");

    const char *names[] = {"make_node", "make_table", "histogram"};
    double total = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        total += samples_with(objects, "name", names[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        double share = 100 * samples_with(objects, "name", names[i]) / total;
        double printed = printed_percent(profiled.outcome.out, names[i]);
        cr_assert_float_eq(share, printed, 5, "%s has %.1f%%, but took %.1f%%:\n%s", names[i],
                           share, printed, describe(objects));
    }
    cr_assert_lt(samples_with(objects, "name", "make_small_table"), 0.02 * total);

    json_t *nodes = row_with(objects, "name", "make_node");
    assert_contains(string_at(nodes, "name"), "three-structures.c:");
    cr_assert_str_eq(string_at(nodes, "kind"), "heap");
    cr_assert_eq(number_at(nodes, "blocks"), 1 << 20);
    cr_assert_eq(number_at(nodes, "bytes"), 64 << 20);
    json_t *histogram = row_with(objects, "name", "histogram");
    cr_assert_str_eq(string_at(histogram, "kind"), "global");
    cr_assert_eq(number_at(histogram, "bytes"), 128 << 20);
}

Test(accuracy, three_structures_get_the_shares_that_they_took)
{
    check_three_structures();
}

Test(accuracy, three_structures_get_their_shares_without_privileges)
{
    become_unprivileged();
    check_three_structures();
}

static double samples_in_named_objects(const json_t *objects)
{
    double samples = 0;
    for (size_t i = 0; i < json_array_size(rows_of(objects)); i++) {
        const json_t *row = json_array_get(rows_of(objects), i);
        const char *bare[] = {"anon", "unmapped", "unknown", "[heap]", "//anon", NULL};
        if (!g_strv_contains(bare, string_at(row, "kind")) &&
            !g_strv_contains(bare, string_at(row, "name")))
            samples += number_at(row, "samples");
    }
    return samples;
}

static double samples_with_whole_stacks(const json_t *stacks)
{
    double samples = 0;
    for (size_t i = 0; i < json_array_size(rows_of(stacks)); i++) {
        const json_t *row = json_array_get(rows_of(stacks), i);
        if (json_is_false(json_object_get(row, "truncated")))
            samples += number_at(row, "samples");
    }
    return samples;
}

static json_t *check_coverage(const char *line)
{
    become_unprivileged();
    need_source("timer");
    struct profile profiled = profile_unchanged("timer", line);
    assert_status(profiled.outcome, 0);
    json_t *objects = view(profiled.capture, "objects"), *meta = meta_of(objects);
    const json_t *resolution = json_object_get(meta, "resolution");
    double samples = number_at(meta, "samples"), unknown = number_at(resolution, "unknown");
    double addressed = number_at(resolution, "exact") + number_at(resolution, "object") +
                       number_at(resolution, "estimated");
    double named = samples_in_named_objects(objects);
    double whole = samples_with_whole_stacks(view(profiled.capture, "stacks"));

    cr_assert_geq(addressed, 100, "%s", describe(objects));
    cr_expect_eq(addressed + unknown + number_at(resolution, "compute"), samples);
    cr_expect_leq(unknown, 0.10 * samples, "%.0f of %.0f samples are unknown", unknown, samples);
    cr_expect_geq(named, 0.95 * addressed, "%.0f of %.0f addresses are named", named, addressed);
    cr_expect_geq(whole, 0.95 * samples, "%.0f of %.0f stacks are whole", whole, samples);
    cr_expect_eq(number_at(meta, "lost"), 0);
    cr_expect(json_is_true(json_object_get(meta, "complete")));
    return objects;
}

Test(accuracy, sqlite_is_covered)
{
    check_coverage(sqlite_workload());
}

Test(accuracy, python_is_covered)
{
    need_program("python3");
    check_coverage(
        text("PYTHONMALLOC=malloc python3 '%s' 35", checkout_path("tests/workloads/dicts.py")));
}

Test(accuracy, cpp_maps_are_covered_and_named_after_the_authors_code)
{
    json_t *heaviest = row_with(check_coverage("maps 35"), "kind", "heap");
    assert_contains(string_at(heaviest, "name"), "maps.cpp:");
}

Test(accuracy, xz_is_covered)
{
    need_program("xz");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    GString *words = g_string_new(NULL);
    while (words->len < 2000000)
        g_string_append_printf(words, "%x ", g_rand_int(random) % 50000 * 2654435761U);
    write_file("words", words->str);
    check_coverage("sh -c 'xz -6 -T1 <words | cksum'");
}

Test(accuracy, no_allocation_is_lost_under_churn)
{
    need_source("timer");
    const char *capture = profile_unchanged("timer", "churn").capture;
    cr_assert_eq(number_at(meta_of(view(capture, "objects")), "lost"), 0);
    cr_assert_eq(query_number(capture, "SELECT max(calls) FROM allocation"), 20000000);
}

/* The idle site's blocks are never touched, so any sample on them belongs to the busy site. */
static void check_reuse(const char *line)
{
    need_source("timer");
    struct profile profiled = profile("--source timer --frequency 4000", line);
    assert_status(profiled.outcome, 0);
    cr_assert_str_eq(profiled.outcome.out, "the address was reused\n");
    json_t *objects = view(profiled.capture, "objects");
    assert_sampled(objects, "name", "make_busy", 100);
    cr_assert_eq(samples_with(objects, "name", "make_idle"), 0, "%s", describe(objects));
}

Test(accuracy, an_address_reused_by_another_site_is_not_charged_to_it)
{
    check_reuse("reuses-addresses");
}

Test(accuracy, an_address_reused_by_another_thread_is_not_charged_to_it)
{
    check_reuse("reuses-addresses across-threads");
}

TEST_BOTH_SOURCES(accuracy, a_forked_child_keeps_the_objects_that_its_parent_frees)
{
    const char *capture = profile_unchanged(source, "forks-an-heir").capture;
    json_t *objects = view(capture, "objects");
    assert_sampled(objects, "name", "make_heirloom", 5);
    assert_sampled(objects, "name", "make_witness", 5);
    cr_assert_eq(samples_with(objects, "name", "make_successor"), 0, "%s", describe(objects));
    cr_assert_eq(sampled_processes(capture, "forks-an-heir"), 2);
}

TEST_BOTH_SOURCES(accuracy, a_pipeline_gives_one_capture_with_each_process_named)
{
    const char *line = "sh -c 'works-in global | { cat; one-witness; }'";
    const char *capture = profile_unchanged(source, line).capture;
    cr_assert_eq(sampled_processes(capture, "works-in"), 1);
    cr_assert_eq(sampled_processes(capture, "one-witness"), 1);
    const char *threads = run_ok("memprof report %s --view threads", capture).out;
    assert_contains(threads, "works-in");
    assert_contains(threads, "one-witness");
}

Test(accuracy, the_frequency_sets_the_number_of_samples)
{
    need_source("timer");
    /* The witness runs for 0.3 s of CPU time, which a busy host can inflate only a little. */
    const char *usual = profile("--source timer", "one-witness").capture;
    const char *slow = profile("--source timer --frequency 200", "one-witness").capture;
    cr_assert_float_eq(samples_with(view(usual, "functions"), "name", "use_witness"), 300, 100);
    cr_assert_float_eq(samples_with(view(slow, "functions"), "name", "use_witness"), 60, 20);
}
