/* The signal source leaves the program's own signals alone, and steps in where perf is refused. */
#include "scenario.h"

SYSTEM_SUITE(signal_source);

#define LEAVES_EVIDENCE(name, line)                                                                \
    Test(signal_source, name)                                                                      \
    {                                                                                              \
        need_source("signal");                                                                     \
        check_evidence("signal", line);                                                            \
    }

LEAVES_EVIDENCE(a_handler_gets_only_the_programs_own_sigurg, "uses-signals handlers")
LEAVES_EVIDENCE(the_programs_timers_keep_firing, "WORK_PERCENT=100 uses-signals timers")
LEAVES_EVIDENCE(masks_hold_as_the_program_set_them, "uses-signals masks")
LEAVES_EVIDENCE(jumps_and_contexts_restore_the_mask, "uses-signals restored-masks")
LEAVES_EVIDENCE(a_new_program_inherits_the_mask, "uses-signals mask-across-exec")
LEAVES_EVIDENCE(sigwait_and_signalfd_get_only_the_programs_signals, "uses-signals sigwait")
LEAVES_EVIDENCE(no_wait_is_interrupted, "uses-signals waits")
LEAVES_EVIDENCE(exec_under_load_cannot_kill, "uses-signals exec abcdefghijklmnopqrstuvwxyz")
LEAVES_EVIDENCE(a_small_alternate_stack_does_not_overflow, "uses-signals alternate-stack")

#define NAMES(test, place, region, object)                                                         \
    Test(signal_source, test)                                                                      \
    {                                                                                              \
        need_source("signal");                                                                     \
        shorten_work("signal");                                                                    \
        struct profile profiled = profile("--source signal", "works-in " place);                   \
        assert_status(profiled.outcome, 0);                                                        \
        assert_sampled(view(profiled.capture, "regions"), "name", region, LEAST_SAMPLES);          \
        assert_sampled(view(profiled.capture, "objects"), "name", object, LEAST_SAMPLES);          \
    }

NAMES(names_a_global, "global", "works-in", "global_words")
NAMES(names_the_heap, "heap", "[heap]", "in_heap")
NAMES(names_a_moved_break, "break", "[heap]", "in_break")
NAMES(names_a_grown_stack, "stack", "[stack]", "stack")
NAMES(names_a_threads_stack, "thread-stack", "stack", "stack")
NAMES(names_a_threads_heap, "thread-heap", "//anon", "in_heap")
NAMES(names_thread_local_storage, "thread-tls", "tls", "local_words")
NAMES(names_a_moved_mapping, "remapping", "//anon", "in_remapping")
NAMES(names_a_mapping_that_no_hook_saw, "raw-mapping", "//anon", "anon")
NAMES(names_a_mapped_file, "file", "/mapped-words", "")

static void check_shares(const json_t *objects, const char *printed, double tolerance_points)
{
    const char *names[] = {"make_node", "make_table", "histogram"};
    double total = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        total += samples_with(objects, "name", names[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_contains(printed, names[i]);
        double took = g_ascii_strtod(strstr(printed, names[i]) + strlen(names[i]), NULL);
        cr_assert_float_eq(100 * samples_with(objects, "name", names[i]) / total, took,
                           tolerance_points, "%s took %.1f%%:\n%s", names[i], took,
                           describe(objects));
    }
}

Test(signal_source, steps_in_where_a_filter_refuses_perf)
{
    need_source("signal");
    struct outcome outcome =
        run_ok("restricts-itself refuse-perf memprof-run -o refused.memprof three-structures 60");
    json_t *objects = view("refused.memprof", "objects");
    cr_assert_str_eq(string_at(meta_of(objects), "source"), "signal");
    check_shares(objects, outcome.out, 8);
    assert_contains(outcome.err, "would be better");
    assert_contains(outcome.err, "--cap-add");
}

Test(signal_source, steps_in_where_a_filter_kills_on_perf)
{
    need_source("signal");
    run_ok("restricts-itself kill-on-perf memprof-run -o out.memprof restricts-itself not-at-all");
    json_t *objects = view("out.memprof", "objects");
    cr_assert_str_eq(string_at(meta_of(objects), "source"), "signal");
    assert_sampled(objects, "name", "make_evidence", LEAST_SAMPLES);
}
