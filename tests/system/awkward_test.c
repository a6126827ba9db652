/* The programs of tests/awkward, by the rule in its README. */
#include "harness.h"

SYSTEM_SUITE(awkward);

/* Of the 75 that a shortened witness gives with timer, or the 30 with signal. */
enum { LEAST_SAMPLES = 5 };

static const char unseen[] = "allocations could not be seen";

#define KEEPS_WITNESS(name)                                                                        \
    TEST_BOTH_SOURCES(awkward, name)                                                               \
    {                                                                                              \
        const char *program = g_strdelimit(g_strdup(#name), "_", '-');                             \
        json_t *objects = view(profile_unchanged(source, program).capture, "objects");             \
        assert_sampled(objects, "name", "make_witness", LEAST_SAMPLES);                            \
    }

KEEPS_WITNESS(allocates_outside_main)
KEEPS_WITNESS(allocates_under_loader_lock)
KEEPS_WITNESS(checks_allocator_contract)
KEEPS_WITNESS(chroots_and_drops_root)
KEEPS_WITNESS(closes_all_fds)
KEEPS_WITNESS(deletes_own_binary)
KEEPS_WITNESS(execs_with_empty_env)
KEEPS_WITNESS(forks_while_threads_allocate)
KEEPS_WITNESS(kills_itself)
KEEPS_WITNESS(remaps_and_splits)
KEEPS_WITNESS(runs_generated_code)
KEEPS_WITNESS(runs_on_small_stacks)
KEEPS_WITNESS(spawns_children)
KEEPS_WITNESS(throws_exceptions)
KEEPS_WITNESS(unshares_namespaces)

/* Its witness has the smallest ring, and runs while the collector is busy with 999 exits. */
TEST_BOTH_SOURCES(awkward, starts_many_threads)
{
    struct profile profiled = profile_unchanged(source, "WORK_PERCENT=100 starts-many-threads");
    assert_sampled(view(profiled.capture, "objects"), "name", "make_witness", LEAST_SAMPLES);
}

/* The signal source may give a warning in place of the samples. */
static void assert_sampled_or_excused(const char *source, const json_t *report, const char *name)
{
    if (strcmp(source, "signal") != 0 || !has_warning(report, ""))
        assert_sampled(report, "name", name, LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(awkward, links_statically)
{
    json_t *functions =
        view(profile_unchanged(source, "WORK_PERCENT=100 links-statically").capture, "functions");
    cr_assert(has_warning(functions, unseen), "%s", describe(functions));
    assert_sampled_or_excused(source, functions, "use_witness");
}

TEST_BOTH_SOURCES(awkward, brings_own_malloc)
{
    json_t *objects = view(profile_unchanged(source, "brings-own-malloc").capture, "objects");
    cr_assert(has_warning(objects, unseen), "%s", describe(objects));
    assert_sampled(objects, "kind", "mmap", LEAST_SAMPLES);
    cr_assert_geq(number_at(row_with(objects, "kind", "mmap"), "bytes"), 32 << 20);
}

TEST_BOTH_SOURCES(awkward, filters_syscalls)
{
    json_t *functions = view(profile_unchanged(source, "filters-syscalls").capture, "functions");
    assert_sampled_or_excused(source, functions, "use_witness");
}

Test(awkward, sleeps_without_retry_with_timer)
{
    need_source("timer");
    json_t *objects = view(profile_unchanged("timer", "sleeps-without-retry").capture, "objects");
    assert_sampled(objects, "name", "make_witness", LEAST_SAMPLES);
}

/* It may see a handler and a pending signal, so only that part of its output may differ. */
Test(awkward, sleeps_without_retry_with_signal)
{
    need_source("signal");
    struct profile profiled = profile("--source signal", "sleeps-without-retry");
    assert_status(profiled.outcome, 0);
    assert_contains(profiled.outcome.out, "witness ok\ninterrupted waits: 0,");
    assert_sampled_or_excused("signal", view(profiled.capture, "objects"), "make_witness");
}
