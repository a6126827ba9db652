/* Made-up traces, whose waiting can be worked out by hand. */
#include "record/timing/judged_trace.h"

#include <criterion/criterion.h>
#include <glib.h>

enum { CHASE, GATHER, STEP, MULTIPLY, STORE, PUSH, LOCKED, INSTRUCTIONS };
static const struct mp_trace_instruction code[INSTRUCTIONS] = {
    [CHASE] = {0x1000, 3, {0x48, 0x8b, 0x00}},          /* mov (%rax), %rax */
    [GATHER] = {0x1010, 3, {0x48, 0x03, 0x16}},         /* add (%rsi), %rdx */
    [STEP] = {0x1020, 3, {0x48, 0x01, 0xfe}},           /* add %rdi, %rsi */
    [MULTIPLY] = {0x1030, 4, {0x48, 0x0f, 0xaf, 0xc0}}, /* imul %rax, %rax */
    [STORE] = {0x1040, 3, {0x48, 0x89, 0x16}},          /* mov %rdx, (%rsi) */
    [PUSH] = {0x1050, 1, {0x53}},                       /* push %rbx */
    [LOCKED] = {0x1060, 3, {0xf0, 0xff, 0x06}},         /* lock incl (%rsi) */
};
/* A tick is a nanosecond. A hit reads a little slow. */
enum { HIT = 10, DRAM = 120, DATA = 1 << 30 };

static struct {
    struct mp_record_trace *record;
    struct mp_judged_trace trace;
    struct mp_judged_instruction instructions[INSTRUCTIONS];
    struct mp_access_series series[2 * INSTRUCTIONS];
    struct mp_judged_step steps[MP_MAX_TRACE_STEPS];
    struct mp_line_history history;
    GRand *random;
} made;

static void set_up(void)
{
    made.record = g_malloc0(mp_trace_bytes(MP_MAX_TRACE_STEPS, INSTRUCTIONS));
    made.random = g_rand_new_with_seed(1);
}

static void tear_down(void)
{
    g_free(made.record);
    g_rand_free(made.random);
}

TestSuite(judging, .init = set_up, .fini = tear_down);

static void add(int instruction, int flags, uint64_t address, int ticks)
{
    made.record->steps[made.record->step_count++] =
        (struct mp_trace_step){address, instruction, (int16_t)ticks, flags, 8, 0};
}

static void add_work(int instruction, int count)
{
    while (count--)
        add(instruction, 0, 0, MP_NOT_TIMED);
}

static uint64_t any_line_of(int lines)
{
    return DATA + 64 * (uint64_t)g_rand_int_range(made.random, 0, lines);
}

/* The percentage of waiting; -1 if the trace does not count. Then a new trace begins. */
static double judge(void)
{
    struct mp_record_trace *record = made.record;
    record->instruction_count = INSTRUCTIONS;
    record->ticks_per_ms = 1000000;
    memcpy((void *)mp_trace_instructions(record), code, sizeof code);
    memset(made.series, 0, sizeof made.series);
    made.trace =
        (struct mp_judged_trace){record,      &mp_typical_curve,  &made.history, made.instructions,
                                 made.series, .steps = made.steps};
    for (int i = 0; i < INSTRUCTIONS; i++)
        cr_assert(mp_instruction_cost(code[i].bytes, code[i].length, &made.instructions[i].cost));
    for (int i = 0; i < record->step_count; i++) {
        if (!(record->steps[i].flags & MP_STEP_PROBE))
            made.steps[made.trace.step_count++] = (struct mp_judged_step){.step = record->steps[i]};
    }
    mp_trace_find_patterns(&made.trace);
    mp_trace_find_latencies(&made.trace);
    mp_trace_find_waiting(&made.trace);
    record->step_count = 0;
    double waiting = 0;
    for (uint32_t i = made.trace.first_counted; i < made.trace.step_count; i++)
        waiting += made.steps[i].waiting;
    return made.trace.cycles > 0 ? 100 * waiting / made.trace.cycles : -1;
}

#define assert_near(percent, expected, tolerance)                                                  \
    do {                                                                                           \
        double judged = (percent);                                                                 \
        cr_assert_float_eq(judged, expected, tolerance, "%.1f%% waiting", judged);                 \
    } while (0)

static const struct mp_access_series *loads_of(int instruction)
{
    return &made.series[2 * instruction + MP_STEP_LOAD];
}

static double judge_chain(int lines, int multiplies, int one_miss_in)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (int i = 0; made.record->step_count + multiplies < 3000 && i < 400; i++) {
        uint64_t address = any_line_of(lines);
        bool is_new = g_hash_table_add(seen, GSIZE_TO_POINTER(address));
        add(CHASE, MP_STEP_LOAD, address,
            !is_new                 ? MP_NOT_TIMED
            : (i + 1) % one_miss_in ? HIT
                                    : DRAM);
        add_work(MULTIPLY, multiplies);
    }
    return judge();
}

Test(judging, a_chain_waits_for_its_whole_latency)
{
    cr_assert_gt(judge_chain(1 << 24, 0, 1), 97);
    cr_assert_eq(loads_of(CHASE)->pattern, MP_ACCESS_CHAIN);
    /* A miss of 333 cycles, beside 330 of multiplying. */
    assert_near(judge_chain(1 << 24, 100, 1), 50, 3);
}

Test(judging, independent_misses_overlap)
{
    for (int i = 0; i < 100; i++) {
        add(GATHER, MP_STEP_LOAD, any_line_of(1 << 24), DRAM);
        add_work(STEP, 1);
        add_work(MULTIPLY, 4);
    }
    /* With 14 in flight a miss takes 24 cycles, beside 13 of work. */
    assert_near(judge(), 50, 15);
    cr_assert_eq(loads_of(GATHER)->pattern, MP_ACCESS_GATHER);
}

Test(judging, stray_misses_on_a_small_working_set_are_noise)
{
    judge_chain(256, 1, 20);
    for (int trace = 0; trace < 5; trace++)
        assert_near(judge_chain(256, 1, 20), 0, 0.1);
}

Test(judging, a_trace_after_something_else_has_run_does_not_count)
{
    judge_chain(256, 1, 1000);
    cr_assert_eq(judge_chain(256, 1, 3), -1);
}

Test(judging, hits_among_many_lines_are_from_l2)
{
    double percent = 0;
    for (int trace = 0; trace < 4; trace++)
        percent = judge_chain(8192, 1, 1000);
    /* Nine cycles more than the eight of a load and a multiply. */
    assert_near(percent, 50, 8);
}

static double judge_stride(int64_t stride, int probe_ticks)
{
    for (int i = 0; i < 600; i++) {
        add(GATHER, MP_STEP_LOAD, DATA + i * stride, HIT);
        add_work(STEP, 1);
        if (i % 75 == 74)
            add(GATHER, MP_STEP_LOAD | MP_STEP_PROBE, DATA + i * stride, probe_ticks);
    }
    return judge();
}

Test(judging, probes_see_through_the_prefetcher)
{
    cr_assert_gt(judge_stride(-192, DRAM), 90);
    cr_assert(loads_of(GATHER)->pattern == MP_ACCESS_STRIDE && loads_of(GATHER)->stride == -192);
    assert_near(judge_stride(8, HIT), 0, 0.1);
}

Test(judging, a_stride_into_one_set_misses_l1)
{
    for (uint64_t i = 0; i < 1000; i++)
        add(CHASE, MP_STEP_LOAD, DATA + i % 20 * 4096, MP_NOT_TIMED);
    cr_assert_gt(judge(), 50);
    for (uint64_t i = 0; i < 1000; i++)
        add(CHASE, MP_STEP_LOAD, DATA + i % 20 * (4096 + 64), MP_NOT_TIMED);
    assert_near(judge(), 0, 0.1);
}

Test(judging, a_full_store_queue_is_blamed_on_the_store_that_missed)
{
    for (int i = 0; i < 64; i++) {
        add(STORE, MP_STEP_STORE, any_line_of(1 << 24), DRAM);
        add(PUSH, MP_STEP_STORE, 4096, MP_NOT_TIMED);
        add_work(STEP, 1);
    }
    cr_assert_gt(judge(), 85);
    const struct mp_judged_step *push = &made.steps[3 * 50 + 1];
    cr_assert(push->waiting > 0 && made.steps[push->cause].step.instruction == STORE);
}

Test(judging, an_atomic_waits_only_if_its_line_is_elsewhere)
{
    for (int i = 0; i < 8; i++) {
        add(LOCKED, MP_STEP_LOAD | MP_STEP_STORE, 3UL * DATA, i ? HIT : DRAM);
        assert_near(judge(), -1, 0.1);
    }
    const int ticks[] = {HIT, HIT, DRAM, DRAM};
    const double percents[] = {-1, 0, 0, 95};
    for (int i = 0; i < 4; i++) {
        add(LOCKED, MP_STEP_LOAD | MP_STEP_STORE, i < 3 ? DATA : 2UL * DATA, ticks[i]);
        assert_near(judge(), percents[i], 2);
    }
}

Test(judging, an_access_across_two_lines_uses_both)
{
    enum { ACCESSES = 100 };
    for (int i = 0; i < ACCESSES; i++) {
        add(GATHER, MP_STEP_LOAD, DATA + 48 + 64 * i, HIT);
        made.record->steps[i].size_bytes = 64;
    }
    judge();
    cr_assert_eq(loads_of(GATHER)->used_bytes, 16 + 64 * (ACCESSES - 1));
}

/* The extra cycles of cached lines, in a trace of 200 rows of a walk down so many. */
static double walk_column(int first_row, int rows)
{
    enum { PITCH = 3136, TRACED = 200 };
    for (int i = 0; i < TRACED; i++) {
        add(GATHER, MP_STEP_LOAD, DATA + (uint64_t)(first_row + i) % rows * PITCH, HIT);
        add_work(STEP, 3);
    }
    judge();
    return made.steps[4 * (TRACED - 1)].extra;
}

Test(judging, two_traces_far_apart_show_a_long_walk)
{
    cr_assert_eq(walk_column(1000, 12000), 0);
    cr_assert_gt(walk_column(9000, 12000), 10);
}

Test(judging, one_restart_shows_the_length_of_a_walk)
{
    cr_assert_gt(walk_column(11900, 12000), 10);
    made.history = (struct mp_line_history){0};
    cr_assert_eq(walk_column(200, 300), 0);
}
