/* `memprof try`: each change does what it says, and leaves the program correct. The verdicts rest
 * on figures without noise; `make bench` has those by the clock. */
#include "try_report.h"

UNPRIVILEGED_SUITE(try_changes);
SYSTEM_SUITE(try_awkward);

#define MOVING_CHANGES "--change huge-pages,pool,pad,stagger"

static json_t *try_placement(const char *options, const char *kind)
{
    return try_report(
        text("memprof try " QUICK_JSON " --metric figure: %s shows-placement %s", options, kind));
}

static json_t *assert_gains(const char *change, const char *object, const char *kind, double least)
{
    json_t *report = try_placement(text("--change %s --object %s", change, object), kind);
    json_t *row = row_with(report, "change", change);
    cr_assert(row_matches(row, "verdict", "faster") && row_matches(row, "object", object) &&
                  number_at(row, "speedup") >= least,
              "%s", describe(report));
    return row;
}

/* The program would print something else if the other caller of its wrapper had been pooled. */
Test(try_changes, pool_packs_one_site_behind_a_shared_wrapper)
{
    assert_gains("pool", "make_node", "nodes", 25);
}

Test(try_changes, pool_finds_a_site_that_jumps_to_malloc)
{
    assert_gains("pool", "make_node_by_jump", "jump", 25);
}

Test(try_changes, pool_follows_a_library_that_is_loaded_again)
{
    assert_gains("pool", "make_in_first_plugin", "plugin", 25);
}

Test(try_changes, pad_leaves_no_line_shared)
{
    json_t *report = try_placement("--change pad --object make_node", "counters");
    cr_assert_float_eq(number_at(row_with(report, "verdict", "faster"), "speedup"),
                       number_at(meta_of(report), "plain"), 0.01, "%s", describe(report));
}

Test(try_changes, stagger_spreads_arrays_but_keeps_their_alignment)
{
    assert_gains("stagger", "make_array", "arrays", 16);
    json_t *report = try_placement("--change stagger --object make_aligned_array", "aligned");
    assert_contains(skip_reason(report, "stagger"), "aligned to a page");
}

static void need_huge_pages(void)
{
    if (!strstr(run("cat /sys/kernel/mm/transparent_hugepage/enabled").out, "[madvise]"))
        cr_skip_test("transparent huge pages are not in the mode madvise");
}

Test(try_changes, huge_pages_reach_blocks_mappings_and_globals)
{
    static const char *const cases[][2] = {{"make_table", "heap"},  {"make_piece", "pieces"},
                                           {"grow_table", "grown"}, {"map_table", "mapped"},
                                           {"map_table", "arenas"}, {"global_table", "global"}};
    need_huge_pages();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_t *row = assert_gains("huge-pages", cases[i][0], cases[i][1], 1.1);
        assert_contains(string_at(row, "effect"), "MiB more on huge pages");
    }
}

/* The kernel accepts the advice, but this process has turned huge pages off. */
Test(try_changes, huge_pages_that_never_come_are_not_judged)
{
    need_huge_pages();
    json_t *report = try_placement("--change huge-pages --object make_table", "refused");
    cr_assert_eq(json_array_size(rows_of(report)), 0, "%s", describe(report));
    assert_contains(skip_reason(report, "huge-pages"), "no huge pages were seen");
}

Test(try_changes, winners_are_timed_together)
{
    json_t *report =
        try_placement("--change pool,stagger --object make_node --object make_array", "both");
    json_t *rows = rows_of(report), *together = json_array_get(rows, 2);
    cr_assert_str_eq(string_at(together, "change"), "pool+stagger", "%s", describe(report));
    double product = number_at(json_array_get(rows, 0), "speedup") *
                     number_at(json_array_get(rows, 1), "speedup");
    cr_assert_float_eq(number_at(together, "speedup"), product, product / 10);
}

Test(try_changes, findings_choose_the_change)
{
    json_t *report = try_report("memprof try " QUICK_JSON " faults-fresh-pages");
    json_t *row = row_with(report, "change", "keep-pages");
    cr_assert(row_matches(row, "object", "make_temporary") &&
                  row_matches(row, "how", "MALLOC_TRIM_THRESHOLD_=") &&
                  row_matches(row, "effect", "page faults, down from"),
              "%s", describe(report));
}

Test(try_changes, what_cannot_apply_says_why)
{
    json_t *report = try_report("memprof try " QUICK_JSON " --change keep-pages,local,stagger "
                                "--object make_node shows-placement nodes");
    cr_assert_eq(json_array_size(rows_of(report)), 0, "%s", describe(report));
    assert_contains(skip_reason(report, "keep-pages"), "took no effect");
    assert_contains(skip_reason(report, "stagger"), "4 KiB or more");
    if (!file_exists("/sys/devices/system/node/node1"))
        assert_contains(skip_reason(report, "local"), "only one NUMA node");
    assert_contains(run_ok("WORK_PERCENT=20 memprof try --change pool links-statically").out,
                    "allocations could not be seen");
    assert_contains(run_ok("LD_PRELOAD=libjemalloc.so.2 memprof try --change allocator "
                           "shows-placement nodes")
                        .out,
                    "the program uses jemalloc");
}

Test(try_changes, allocators_are_timed_without_the_library)
{
    write_file("job", "shows-placement nodes >/dev/null; echo \"$LD_PRELOAD\" >>preloads");
    json_t *report = try_report("memprof try " QUICK_JSON " --change allocator sh job");
    assert_contains(string_at(row_with(report, "object", "jemalloc"), "how"), "LD_PRELOAD=/");
    assert_none_failed(report);
    cr_assert_str_eq(run_ok("grep -c 'try.so.*jemalloc' preloads").out, "1\n");
    cr_assert_geq(strtol(run_ok("grep -c '^[^:]*jemalloc' preloads").out, NULL, 10), 2);
}

/* The plain runs' figure is the worst, so every change wins and is then combined with others. */
static void check_contract(const char *allocator)
{
    write_file("job", "leans-on-its-allocator || exit\n"
                      "if [ \"$MEMPROF_TRY_PLAN\" ]; then echo figure 1; else echo figure 2; fi");
    json_t *report = try_report(text("LD_PRELOAD=%s memprof try " QUICK_JSON " " MOVING_CHANGES
                                     " --object '*leans*' --metric figure sh job",
                                     allocator));
    assert_none_failed(report);
    cr_assert_eq(json_array_size(json_object_get(meta_of(report), "warnings")), 0, "%s",
                 describe(report));
    static const char *const changes[] = {"pool", "pad", "stagger", "+"};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        cr_assert(row_matches(row_with(report, "change", changes[i]), "verdict", "faster"));
}

#define KEEPS_CONTRACT(name, library)                                                              \
    Test(try_changes, moved_blocks_keep_the_contract_of_##name)                                    \
    {                                                                                              \
        check_contract(library);                                                                   \
    }
KEEPS_CONTRACT(glibc, "")
KEEPS_CONTRACT(jemalloc, "libjemalloc.so.2")
KEEPS_CONTRACT(tcmalloc, "libtcmalloc_minimal.so.4")

Test(try_changes, pool_reuses_what_another_thread_releases)
{
    json_t *report = try_report("memprof try " QUICK_JSON " --change pool --object '*' "
                                "leans-on-its-allocator stream");
    cr_assert_lt(number_at(row_with(report, "change", "pool"), "peak_bytes"), 32 << 20);
}

/* Other allocators break some of these programs on their own, so `allocator` is left out. */
#define RUNS_UNCHANGED(name)                                                                       \
    Test(try_awkward, name)                                                                        \
    {                                                                                              \
        set_work_percent(1);                                                                       \
        json_t *report = try_report(text("memprof try " QUICK_JSON " " MOVING_CHANGES              \
                                         ",keep-pages,interleave,local --object '*' %s",           \
                                         g_strdelimit(g_strdup(#name), "_", '-')));                \
        assert_none_failed(report);                                                                \
        cr_assert_geq(number_at(row_with(report, "change", "pad"), "runs"), 3);                    \
    }

RUNS_UNCHANGED(allocates_outside_main)
RUNS_UNCHANGED(allocates_under_loader_lock)
RUNS_UNCHANGED(checks_allocator_contract)
RUNS_UNCHANGED(chroots_and_drops_root)
RUNS_UNCHANGED(closes_all_fds)
RUNS_UNCHANGED(deletes_own_binary)
RUNS_UNCHANGED(execs_with_empty_env)
RUNS_UNCHANGED(filters_syscalls)
RUNS_UNCHANGED(forks_while_threads_allocate)
RUNS_UNCHANGED(kills_itself)
RUNS_UNCHANGED(remaps_and_splits)
RUNS_UNCHANGED(runs_generated_code)
RUNS_UNCHANGED(runs_on_small_stacks)
RUNS_UNCHANGED(sleeps_without_retry)
RUNS_UNCHANGED(spawns_children)
RUNS_UNCHANGED(starts_many_threads)
RUNS_UNCHANGED(throws_exceptions)
RUNS_UNCHANGED(unshares_namespaces)

Test(try_awkward, holds_loader_lock)
{
    set_work_percent(1);
    json_t *report = try_report("memprof try " QUICK_JSON
                                " --change pad --object make_in_first_plugin holds-loader-lock");
    assert_none_failed(report);
    cr_assert_geq(number_at(row_with(report, "change", "pad"), "runs"), 3);
}

Test(try_awkward, brings_own_malloc)
{
    set_work_percent(1);
    json_t *report =
        try_report("memprof try " QUICK_JSON " " MOVING_CHANGES " --object '*' brings-own-malloc");
    assert_none_failed(report);
    assert_contains(skip_reason(report, "pool"), "malloc of a shared library");
}
