/* Regions, objects and functions get the names that their author would look for. */
#include "harness.h"

UNPRIVILEGED_SUITE(naming);

/* Of the 200 that hammer() gives. */
enum { LEAST_SAMPLES = 50 };

static const char *record(const char *line)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", line);
    assert_status(profiled.outcome, 0);
    return profiled.capture;
}

/* An empty name or kind matches any. */
static void check_place(const char *place, const char *region, const char *kind, const char *name)
{
    const char *capture = record(text("works-in %s", place));
    json_t *regions = view(capture, "regions"), *objects = view(capture, "objects");
    const json_t *top_region = row_with(regions, "name", ""), *top = row_with(objects, "name", "");
    cr_assert(row_matches(top_region, "name", region), "%s", describe(regions));
    cr_assert(row_matches(top, "kind", kind) && row_matches(top, "name", name), "%s",
              describe(objects));
    cr_assert_geq(number_at(top_region, "samples"), LEAST_SAMPLES);
    cr_assert_geq(number_at(top, "samples"), LEAST_SAMPLES);
}

#define PLACE(test, ...)                                                                           \
    Test(naming, test)                                                                             \
    {                                                                                              \
        check_place(__VA_ARGS__);                                                                  \
    }

PLACE(a_global_by_its_symbol, "global", "", "global", "global_words")
PLACE(a_small_block_lies_in_the_heap, "heap", "[heap]", "heap", "in_heap")
PLACE(a_moved_break_lies_in_the_heap, "break", "[heap]", "", "in_break")
PLACE(the_stack_with_its_growth, "stack", "[stack]", "stack", "")
PLACE(the_stack_of_a_thread, "thread-stack", "stack", "stack", "")
PLACE(thread_local_storage_of_the_main_thread, "tls", "", "tls", "local_words")
PLACE(thread_local_storage_of_another_thread, "thread-tls", "", "tls", "local_words")
PLACE(a_mapping_by_its_site, "mapping", "//anon", "mmap", "in_mapping")
PLACE(a_mapping_after_mremap_moved_it, "remapping", "//anon", "mmap", "in_remapping")
PLACE(a_mapping_that_no_hook_saw, "raw-mapping", "//anon", "anon", "")
PLACE(a_mapped_file_by_its_path, "file", "/mapped-words", "", "")

static void check_shared(const char *place)
{
    const char *capture = record(text("works-in %s", place));
    cr_assert_geq(query_number(capture, "SELECT count(*) FROM sample JOIN region"
                                        " ON region.id = region_id WHERE kind = 'shared'"),
                  LEAST_SAMPLES, "%s", describe(view(capture, "regions")));
}

Test(naming, a_shared_mapping_is_shared_memory)
{
    check_shared("shared-mapping");
}

Test(naming, a_system_v_segment_is_shared_memory)
{
    check_shared("segment");
}

Test(naming, a_thread_by_the_name_that_it_gave_itself)
{
    const char *capture = record("works-in thread-stack");
    assert_contains(run_ok("memprof report %s --view threads", capture).out, "renamed-worker");
}

Test(naming, the_allocators_own_accesses_are_not_the_programs)
{
    json_t *objects = view(record("churn"), "objects");
    assert_sampled(objects, "kind", "allocator", 10);
}

Test(naming, a_site_skips_known_wrappers_and_shows_inlined_frames)
{
    json_t *objects = view(record("wraps-malloc"), "objects");
    json_t *row = row_with(objects, "name", "inlined_maker");
    assert_contains(string_at(row, "name"), "wraps-malloc.c:");
    cr_assert(row_matches(row, "stack", "main"), "%s", describe(objects));
    cr_assert_eq(samples_with(objects, "name", "xmalloc"), 0, "%s", describe(objects));
}

Test(naming, alloc_fn_adds_a_wrapper)
{
    const char *capture = record("wraps-malloc");
    assert_sampled(view(capture, "objects"), "name", "obtain", 2 * LEAST_SAMPLES);
    json_t *objects = view(capture, "objects --alloc-fn obtain");
    assert_sampled(objects, "name", "first_user", LEAST_SAMPLES);
    assert_sampled(objects, "name", "second_user", LEAST_SAMPLES);
}

Test(naming, depth_sets_how_many_frames_tell_sites_apart)
{
    const char *capture = record("wraps-malloc");
    json_t *merged = row_with(view(capture, "objects --depth 1"), "name", "obtain");
    json_t *apart = row_with(view(capture, "objects --depth 2"), "name", "obtain");
    json_t *block = row_with(view(capture, "objects --depth 1 --by block"), "name", "obtain");
    cr_assert_eq(number_at(merged, "blocks"), 2);
    cr_assert_eq(number_at(apart, "blocks"), 1);
    cr_assert_eq(number_at(block, "blocks"), 1);
}

Test(naming, cpp_names_are_demangled_and_skip_the_standard_library)
{
    const char *capture = record("keeps-a-ledger");
    json_t *objects = view(capture, "objects");
    assert_sampled(objects, "name", "bank::Ledger::open_accounts", LEAST_SAMPLES);
    assert_sampled(objects, "name", "bank::audit_trail", LEAST_SAMPLES);
    assert_sampled(view(capture, "stacks"), "stack", "bank::Ledger::post", LEAST_SAMPLES);
}

static void strip_witness(void)
{
    need_program("objcopy");
    const char *original = checkout_path("build/targets/one-witness");
    run_ok("objcopy --only-keep-debug '%s' bare.debug", original);
    run_ok("objcopy --strip-all '%s' bare", original);
}

Test(naming, a_stripped_program_shows_offsets_and_how_to_get_names)
{
    strip_witness();
    run_ok("rm bare.debug");
    const char *capture = record("./bare");
    assert_sampled(view(capture, "objects"), "name", "bare+0x", LEAST_SAMPLES);
    assert_sampled(view(capture, "functions"), "name", "bare+0x", LEAST_SAMPLES);
    struct outcome report = run_ok("memprof report %s", capture);
    assert_contains(text("%s%s", report.out, report.err), "debug");
}

Test(naming, a_debuglink_gives_names_and_lines)
{
    strip_witness();
    run_ok("objcopy --add-gnu-debuglink=bare.debug bare");
    assert_sampled(view(record("./bare"), "objects"), "name",
                   "make_witness (witness.h:", LEAST_SAMPLES);
}

Test(naming, the_debug_file_of_another_build_is_not_used)
{
    strip_witness();
    run_ok("objcopy --add-gnu-debuglink=bare.debug bare");
    run_ok("objcopy --only-keep-debug '%s' bare.debug", checkout_path("build/targets/works-in"));
    assert_sampled(view(record("./bare"), "functions"), "name", "bare+0x", LEAST_SAMPLES);
}

Test(naming, a_debug_file_is_found_by_build_id)
{
    if (!strstr(run("dpkg-query -W -f '${Status}' libc6-dbg").out, "ok installed"))
        cr_skip_test("libc6-dbg is not installed");
    /* A static function of the C library, which only its debug file names. */
    assert_sampled(view(record("one-witness"), "stacks"), "stack", "__libc_start_call_main",
                   LEAST_SAMPLES);
}

Test(naming, a_capture_keeps_its_names_without_the_program)
{
    run_ok("cp '%s' fleeting", checkout_path("build/targets/one-witness"));
    const char *capture = record("./fleeting");
    run_ok("rm fleeting");
    assert_sampled(view(capture, "objects"), "name", "make_witness", LEAST_SAMPLES);
}
