/* The programs in tests/slow get their finding first, and their fixed twins do not get it. */
#include "side_by_side.h"

UNPRIVILEGED_SUITE(slowdowns);

struct expectation {
    const char *program, *finding, *object;
    const char *change; /* may be NULL */
};

static struct expectation read_expectation(const char *file)
{
    char *source;
    cr_assert(g_file_get_contents(checkout_path(text("tests/slow/%s", file)), &source, NULL, NULL));
    char **parts = g_regex_split_simple("^// expect: (.*) on (.*)$", source, G_REGEX_MULTILINE, 0);
    cr_assert_eq(g_strv_length(parts), 4, "%s expects nothing", file);
    const char *program = g_strndup(file, strcspn(file, "."));
    if (g_str_has_suffix(file, ".rs") &&
        !file_exists(checkout_path(text("build/targets/%s", program))))
        cr_skip_test("rustc is not installed");
    char **changes = g_regex_split_simple("^// try: (.*)$", source, G_REGEX_MULTILINE, 0);
    return (struct expectation){program, parts[1], parts[2], changes[1]};
}

static const char *record_with(const char *source, const char *line)
{
    need_source(source);
    struct profile run = profile(text("--source %s", source), line);
    assert_status(run.outcome, 0);
    return run.capture;
}

static const char *record(const char *line)
{
    return record_with("timer", line);
}

static json_t *first_finding(const char *capture, const char *kind, const char *object)
{
    json_t *report = view(capture, "advice"), *first = json_array_get(rows_of(report), 0);
    cr_assert(first && row_matches(first, "finding", kind) && row_matches(first, "object", object),
              "not '%s' on %s:\n%s", kind, object, describe(report));
    for (size_t i = 1; i < json_array_size(rows_of(report)); i++)
        cr_assert_leq(number_at(json_array_get(rows_of(report), i), "gain_percent"),
                      number_at(json_array_get(rows_of(report), i - 1), "gain_percent"));
    return first;
}

static bool offers_huge_pages_on_request(void)
{
    char *modes;
    return g_file_get_contents("/sys/kernel/mm/transparent_hugepage/enabled", &modes, NULL, NULL) &&
           strstr(modes, "[madvise]");
}

/* Returns the slow twin's finding, which must be at a line of the file itself. */
static json_t *check_twins_by(const char *file, const char *(*recorder)(const char *line))
{
    struct expectation expected = read_expectation(file);
    json_t *fixed = view(record(text("%s fixed", expected.program)), "advice");
    cr_assert_eq(samples_with(fixed, "finding", expected.finding), 0, "%s", describe(fixed));
    json_t *finding = first_finding(recorder(expected.program), expected.finding, expected.object);
    cr_assert(json_is_null(json_object_get(finding, "file")) || row_matches(finding, "file", file),
              "%s", string_at(finding, "code"));
    if (expected.change &&
        (offers_huge_pages_on_request() || !g_str_equal(expected.change, "huge-pages")))
        assert_contains(string_at(finding, "try"), text("--change %s", expected.change));
    return finding;
}

static json_t *check_twins(const char *file)
{
    return check_twins_by(file, record);
}

#define assert_says(finding, key, part) assert_contains(string_at(finding, key), part)

Test(slowdowns, a_column_walk_has_a_large_stride)
{
    json_t *finding = check_twins("walks-columns.c");
    assert_says(finding, "evidence", "3,120 B (780 elements of 4 B)");
    assert_says(finding, "change", "swap the loops");
    cr_assert_gt(number_at(finding, "gain_percent"), 70);
}

Test(slowdowns, unrolling_does_not_change_a_stride)
{
    assert_says(check_twins("adds-columns.rs"), "evidence", "steps by 3,200 B");
}

Test(slowdowns, a_stride_of_a_page_is_a_conflict_first)
{
    assert_says(check_twins("collides-in-cache.c"), "change",
                "pad each row by 64 B (16 elements of 4 B), so that the step is 4,160 B");
}

Test(slowdowns, arrays_at_one_offset_conflict_however_small)
{
    assert_says(check_twins("mixes-aligned-arrays.c"), "change", "64 B further");
}

Test(slowdowns, separate_passes_are_streaming)
{
    need_machine_alone();
    json_t *finding = check_twins("sweeps-in-passes.c");
    assert_says(finding, "change", "3 loops");
    cr_assert(
        g_regex_match_simple("256 MiB of it at [0-9.]+ GB/s", string_at(finding, "evidence"), 0, 0),
        "%s", string_at(finding, "evidence"));
}

Test(slowdowns, a_fill_is_compared_with_its_use)
{
    json_t *finding = check_twins("fills-needlessly.cpp");
    const char *evidence = string_at(finding, "evidence");
    cr_assert(g_regex_match_simple("fills 1[56][.0-9]* MiB.* about (1(\\.0)? MiB|[0-9,]{3,5} KiB)",
                                   evidence, 0, 0),
              "%s", evidence);
}

Test(slowdowns, a_copy_is_a_fill_too)
{
    assert_says(check_twins("clones-a-board.rs"), "change", "copy only the part");
}

Test(slowdowns, fresh_pages_come_with_a_setting_that_ends_them)
{
    json_t *finding = check_twins("faults-fresh-pages.c");
    json_t *kept =
        view(record(text("env %s faults-fresh-pages", string_at(finding, "setting"))), "advice");
    cr_assert_eq(samples_with(kept, "finding", "fresh pages"), 0, "%s", describe(kept));
}

Test(slowdowns, fresh_pages_are_found_without_samples_of_faults)
{
    const char *capture = record_with("signal", "faults-fresh-pages");
    first_finding(capture, "fresh pages", "make_temporary");
    assert_contains(run_ok("memprof report %s --view advice", capture).out,
                    "try  memprof try --change keep-pages -- faults-fresh-pages\n");
}

Test(slowdowns, a_vector_that_keeps_growing_is_churn)
{
    json_t *finding = check_twins("grows-a-vector.cpp");
    assert_says(finding, "evidence", "32,000,000 blocks");
    assert_says(finding, "change", "reserve");
    cr_assert_gt(number_at(finding, "gain_percent"), 1.1 * number_at(finding, "percent"));
}

Test(slowdowns, a_reference_count_is_not_to_be_sharded)
{
    const char *capture = record_side_by_side("copies-shared-pointer");
    json_t *finding = first_finding(capture, "reference count", "make_schema");
    assert_says(finding, "code", "copies-shared-pointer.cpp:");
    cr_assert_eq(samples_with(view(capture, "advice"), "change", "shard"), 0);
    json_t *fixed = view(record("copies-shared-pointer fixed"), "advice");
    cr_assert_eq(samples_with(fixed, "object", "make_schema"), 0, "%s", describe(fixed));
}

Test(slowdowns, a_reference_count_needs_no_names_and_no_contention)
{
    assert_says(check_twins("clones-an-arc.rs"), "change", "pass a reference");
}

Test(slowdowns, neighbouring_blocks_share_falsely)
{
    need_timer_and_two_cpus();
    assert_says(check_twins_by("counts-side-by-side.c", record_side_by_side), "change", "align");
}

Test(slowdowns, a_hash_chain_is_to_be_a_flat_table)
{
    assert_says(check_twins("looks-up-nodes.cpp"), "change", "flat hash table");
}

Test(slowdowns, nodes_in_address_order_can_still_be_scattered)
{
    assert_says(check_twins("scatters-a-list.c"), "change", "pool");
}

Test(slowdowns, small_sites_add_up)
{
    json_t *finding = check_twins("links-many-kinds.c");
    cr_assert_gt(json_array_size(json_object_get(finding, "other_objects")), 16);
    cr_assert_gt(number_at(finding, "gain_percent"), 50);
}

Test(slowdowns, a_start_up_does_not_hide_a_small_sparse_struct)
{
    assert_says(check_twins("scans-one-field.c"), "change", "'expiry'");
}

Test(slowdowns, huge_pages_are_set_as_the_allocator_and_the_machine_allow)
{
    if (!offers_huge_pages_on_request())
        cr_skip_test("transparent huge pages are not in the mode madvise");
    const char *capture = record("probes-a-table");
    assert_says(first_finding(capture, "random access", "make_table"), "setting",
                "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
    const char *other =
        record("sh -c 'LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2 exec probes-a-table'");
    assert_says(first_finding(other, "random access", "make_table"), "setting",
                "MALLOC_CONF=thp:always");

    run_ok("sqlite3 %s \"UPDATE meta SET value = 'never' WHERE key = 'huge_pages'\"", capture);
    json_t *finding = first_finding(capture, "random access", "make_table");
    cr_assert(json_is_null(json_object_get(finding, "setting")));
    assert_says(finding, "change", "turned off");
}

static const char *attach_to(const char *program)
{
    need_source("timer");
    struct process *target = start("%s", program);
    WAIT_UNTIL(target, g_str_has_suffix(run("readlink /proc/%d/exe", pid_of(target)).out,
                                        text("%s\n", program)));
    run_ok("memprof record -q -o %s.memprof --source timer --pid %d", program, pid_of(target));
    finish(target);
    return text("%s.memprof", program);
}

Test(slowdowns, attached_programs_get_their_findings)
{
    assert_says(first_finding(attach_to("walks-columns"), "large stride", ""), "evidence",
                "3,120 B");
    first_finding(attach_to("scatters-a-list"), "pointer chasing", "[heap]");
    first_finding(attach_to("probes-a-table"), "random access", "");
    first_finding(attach_to("probes-linearly"), "random access", "");
}
