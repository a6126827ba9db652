/* The rules for code inside the target, where the awkward programs leave them out. */
#include "scenario.h"

SYSTEM_SUITE(rules);

#define LEAVES_EVIDENCE(name, line)                                                                \
    TEST_BOTH_SOURCES(rules, name)                                                                 \
    {                                                                                              \
        check_evidence(source, line);                                                              \
    }

LEAVES_EVIDENCE(hooks_leave_errno_alone, "strains-hooks errno")
LEAVES_EVIDENCE(hooks_are_no_cancellation_points, "strains-hooks cancellation")
LEAVES_EVIDENCE(a_handler_may_fork_inside_a_hook, "strains-hooks handler-forks")
LEAVES_EVIDENCE(a_coroutine_needs_one_page, "strains-hooks coroutine-on-mapping")
LEAVES_EVIDENCE(guard_pages_within_a_stack_are_not_read, "strains-hooks coroutine-within-stack")

LEAVES_EVIDENCE(a_c11_thread_is_sampled, "starts-tasks c11-thread")
LEAVES_EVIDENCE(a_timers_thread_is_sampled, "starts-tasks timer-thread")
LEAVES_EVIDENCE(a_thread_may_outlive_main, "starts-tasks main-exits")
LEAVES_EVIDENCE(a_raw_fork_inherits_objects, "starts-tasks raw-fork")
LEAVES_EVIDENCE(a_fork_without_handlers_inherits_objects, "starts-tasks bare-fork")
LEAVES_EVIDENCE(a_daemon_inherits_objects, "starts-tasks daemon")

LEAVES_EVIDENCE(a_file_size_limit_raises_no_signal, "limits-itself file-size")

LEAVES_EVIDENCE(probing_for_seccomp_costs_nothing, "restricts-itself probe")
LEAVES_EVIDENCE(strict_seccomp_keeps_what_came_before, "restricts-itself strictly")
LEAVES_EVIDENCE(a_vfork_childs_filter_is_not_the_parents, "restricts-itself in-vfork-child")
LEAVES_EVIDENCE(system_drops_the_library_that_a_filter_would_kill,
                "restricts-itself shell-without-sockets")
LEAVES_EVIDENCE(a_launchers_filter_may_kill_on_perf,
                "restricts-itself kill-on-perf restricts-itself not-at-all")

TEST_BOTH_SOURCES(rules, a_handler_may_allocate_inside_a_hook)
{
    json_t *objects = check_evidence(source, "strains-hooks handler-allocates");
    assert_sampled(objects, "stack", "allocate_in_handler", LEAST_SAMPLES);
}

static const char *const handler_stacks[] = {"", "on-alternate-stack"};

static int64_t lost_records(const char *capture)
{
    return query_number(capture, "SELECT total(count) FROM loss WHERE kind = 'hook_records'");
}

TEST_BOTH_SOURCES(rules, a_jump_out_of_a_hook_is_counted_and_recording_goes_on)
{
    for (size_t i = 0; i < G_N_ELEMENTS(handler_stacks); i++) {
        const char *capture =
            play(source, text("strains-hooks handler-jumps %s", handler_stacks[i])).capture;
        assert_sampled(view(capture, "objects"), "name", "make_evidence", LEAST_SAMPLES);
        cr_assert_gt(lost_records(capture), 0);
    }
}

TEST_BOTH_SOURCES(rules, a_jump_within_a_handler_leaves_the_interrupted_hook_alone)
{
    for (size_t i = 0; i < G_N_ELEMENTS(handler_stacks); i++) {
        struct profile profiled =
            play(source, text("strains-hooks handler-jumps-within %s", handler_stacks[i]));
        const char *site = "FROM allocations WHERE name = 'allocate_counted'";
        int64_t made = g_ascii_strtoll(profiled.outcome.err, NULL, 10);
        int64_t seen = query_number(profiled.capture, text("SELECT sum(calls) %s", site));
        int64_t lost = lost_records(profiled.capture);
        cr_assert(seen <= made && seen + lost >= made, "%ld made, %ld seen, %ld lost", made, seen,
                  lost);
        /* A stalled collector costs whole rings; a jump taken for a way out would cost one each. */
        cr_assert(lost == 0 || lost > 300, "%ld lost", lost);
    }
}

static void check_evidence_or_warning(const char *source, const char *line, const char *warning)
{
    if (strcmp(source, "signal") != 0) {
        check_evidence(source, line);
        return;
    }
    json_t *objects = objects_of(source, line);
    cr_assert(has_warning(objects, warning), "%s", describe(objects));
}

TEST_BOTH_SOURCES(rules, a_raw_thread_is_sampled_or_reported)
{
    check_evidence_or_warning(source, "WORK_PERCENT=100 starts-tasks clone-thread", "thread");
}

TEST_BOTH_SOURCES(rules, an_unannounced_child_is_sampled_from_its_first_hook)
{
    const char *capture = play(source, "WORK_PERCENT=100 starts-tasks raw-clone").capture;
    assert_sampled(view(capture, "regions"), "name", "[heap]", LEAST_SAMPLES);
}

#define SURVIVES_FILTER(name, line)                                                                \
    TEST_BOTH_SOURCES(rules, name)                                                                 \
    {                                                                                              \
        json_t *functions = view(play(source, line).capture, "functions");                         \
        if (strcmp(source, "signal") == 0)                                                         \
            cr_assert(has_warning(functions, "seccomp"), "%s", describe(functions));               \
        else                                                                                       \
            assert_sampled(functions, "name", "hammer", LEAST_SAMPLES);                            \
    }

SURVIVES_FILTER(a_filter_by_prctl_is_obeyed, "restricts-itself by-prctl")
SURVIVES_FILTER(a_filter_by_the_seccomp_call_is_obeyed, "restricts-itself by-call")
SURVIVES_FILTER(a_filter_on_all_threads_is_obeyed, "restricts-itself in-all-threads")
SURVIVES_FILTER(a_handler_may_fork_under_a_filter, "strains-hooks handler-forks-under-filter")
SURVIVES_FILTER(exec_drops_the_library_that_a_filter_would_kill,
                "WORK_PERCENT=100 restricts-itself kill-on-sockets works-in global")

static void check_children(const char *source, const char *scenario, int count)
{
    const char *capture = play(source, text("scrubs-environment %s", scenario)).capture;
    json_t *objects = view(capture, "objects");
    assert_sampled(objects, "name", "make_evidence", LEAST_SAMPLES);
    cr_assert_eq(query_number(capture, "SELECT count(DISTINCT thread_id) FROM samples"
                                       " WHERE object = 'make_evidence'"),
                 count, "%s", describe(objects));
    cr_assert_eq(query_number(capture, "SELECT total(count) FROM loss WHERE kind = 'processes'"), 0,
                 "%s", describe(objects));
}

TEST_BOTH_SOURCES(rules, every_exec_and_spawn_restores_the_preload)
{
    check_children(source, "parent", 12);
}

TEST_BOTH_SOURCES(rules, system_and_popen_restore_the_preload)
{
    check_children(source, "shells", 2);
}

TEST_BOTH_SOURCES(rules, a_large_environment_gets_the_preload_too)
{
    check_children(source, "many-variables", 1);
}

TEST_BOTH_SOURCES(rules, names_and_frame_rules_die_with_their_library)
{
    struct profile profiled = play(source, "loads-plugins plugin-first plugin-later");
    assert_contains(profiled.outcome.err, "same address");
    json_t *objects = view(profiled.capture, "objects");
    const char *makers[] = {"make_in_first_plugin", "make_in_later_plugin"};
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++) {
        json_t *row = row_with(objects, "name", makers[i]);
        cr_assert_eq(number_at(row, "blocks"), 1, "%s", describe(objects));
        cr_assert(row_matches(row, "stack", "use_plugin") && row_matches(row, "stack", "main"),
                  "%s", describe(objects));
    }
}

Test(rules, a_new_library_is_unwound_without_the_loaders_lock)
{
    need_source("signal");
    json_t *objects = objects_of("signal", "holds-loader-lock");
    cr_assert(row_matches(row_with(objects, "name", "make_in_first_plugin"), "stack", "main"), "%s",
              describe(objects));
}

TEST_BOTH_SOURCES(rules, cpp_loaded_into_c_can_run_out_of_memory)
{
    struct profile profiled = play(source, "loads-plugins plugin-runs-out");
    assert_contains(profiled.outcome.out, "bad_alloc after 3 handler calls\naligned bad_alloc");
    assert_sampled(view(profiled.capture, "objects"), "name", "plugin-runs-out.cpp", LEAST_SAMPLES);
}

Test(rules, a_plugin_keeps_its_own_operator_new)
{
    need_source("signal");
    assert_contains(play("signal", "loads-plugins plugin-replaces-new").outcome.out,
                    "own operators called 2 times");
}

TEST_BOTH_SOURCES(rules, mlockall_has_the_whole_limit_to_itself)
{
    become_unprivileged();
    need_source(source);
    if (run("limits-itself locked-memory").status != 0)
        cr_skip_test("this user may not lock 7 MiB");
    check_evidence(source, "limits-itself locked-memory");
}

TEST_BOTH_SOURCES(rules, a_full_address_space_costs_only_records)
{
    json_t *objects = objects_of(source, "limits-itself address-space");
    cr_assert(has_warning(objects, ""), "%s", describe(objects));
    cr_assert_geq(number_at(meta_of(objects), "samples"), LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(rules, a_segment_is_named_by_its_site)
{
    assert_sampled(objects_of(source, "works-in segment"), "name", "in_segment", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(rules, the_vdso_is_named)
{
    const char *capture = play(source, "reads-the-clock").capture;
    assert_sampled(view(capture, "functions"), "module", "[vdso]", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(rules, jemallocs_own_calls_name_their_blocks)
{
    const char *line = "LD_PRELOAD=libjemalloc.so.2 uses-mallocx";
    if (strstr(run("%s", line).out, "no mallocx"))
        cr_skip_test("jemalloc is not installed");
    json_t *objects = objects_of(source, line);
    assert_sampled(objects, "name", "make_extended", LEAST_SAMPLES);
    assert_sampled(objects, "name", "grow_extended", LEAST_SAMPLES);
}

static void check_sanitized(const char *source, const char *more_code, const char *line)
{
    const char *program = checkout_path("tests/targets/keeps-a-ledger.cpp");
    write_file("more.cpp", more_code);
    if (run("c++ -O1 -g -fsanitize=address -o sanitized '%s' more.cpp", program).status != 0 ||
        run("%s", line).status != 0)
        cr_skip_test("AddressSanitizer does not work here");
    struct profile profiled = profile(text("--source %s", source), line);
    assert_status(profiled.outcome, 0);
    cr_assert_str_empty(profiled.outcome.err);
    assert_sampled(view(profiled.capture, "objects"), "stack", "open_accounts", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(rules, address_sanitizer_finds_nothing_to_report)
{
    check_sanitized(source, "", "ASAN_OPTIONS=detect_leaks=0 ./sanitized");
}

TEST_BOTH_SOURCES(rules, a_sanitized_child_may_have_default_options_of_its_own)
{
    check_sanitized(
        source, "extern \"C\" const char *__asan_default_options() { return \"detect_leaks=0\"; }",
        "env ./sanitized");
}
