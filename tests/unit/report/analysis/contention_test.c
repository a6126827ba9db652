#include "report/analysis/contention.h"

#include <criterion/criterion.h>

enum { TICKS = 2000, PERIOD_NS = 1000000, GAP_NS = PERIOD_NS * 5 / 4 };
enum { FIRST_WORD = 0x00ff, SECOND_WORD = 0xff00 };

struct worker {
    struct mp_thread thread;
    struct mp_line_access accesses[TICKS];
    struct mp_line_access pattern;
    uint64_t phase_ns, period_ns;
    unsigned percent; /* of its samples that are on the line while it has its turn */
    unsigned percent_out_of_turn;
};

static struct worker workers[2];
static uint64_t turn_ns; /* 0 if they take no turns */

static void set_up(void)
{
    for (int i = 0; i < 2; i++) {
        uint64_t word = i ? SECOND_WORD : FIRST_WORD;
        workers[i] = (struct worker){
            .pattern = {.thread = &workers[i].thread, .used = word, .written = word},
            .phase_ns = (uint64_t)i * PERIOD_NS * 2 / 5,
            .period_ns = PERIOD_NS,
            .percent = 100};
        workers[i].pattern.cpu = (int16_t)i;
    }
}

TestSuite(contention, .init = set_up);

static struct mp_contender sample_worker(size_t index, GArray *ticks, struct mp_ticks *all)
{
    struct worker *worker = &workers[index];
    g_autoptr(GRand) random = g_rand_new_with_seed(index);
    struct mp_contender contender = {worker->accesses, 0, all};
    for (uint32_t i = 0; i < TICKS; i++) {
        struct mp_tick tick = {worker->phase_ns + i * worker->period_ns, NULL};
        bool has_turn = !turn_ns || tick.time_ns / turn_ns % 2 == index;
        if (g_rand_int(random) % 100 < (has_turn ? worker->percent : worker->percent_out_of_turn)) {
            struct mp_line_access *access = &worker->accesses[contender.count++];
            *access = worker->pattern;
            access->time_ns = tick.time_ns;
            access->tick = i;
            tick.access = access;
        }
        g_array_append_val(ticks, tick);
    }
    *all = (struct mp_ticks){(void *)ticks->data, ticks->len};
    return contender;
}

static enum mp_verdict verdict(void)
{
    g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(struct mp_tick));
    g_autoptr(GArray) second = g_array_new(FALSE, FALSE, sizeof(struct mp_tick));
    struct mp_ticks ticks[2];
    struct mp_contender a = sample_worker(0, first, &ticks[0]),
                        b = sample_worker(1, second, &ticks[1]);
    return mp_contention_judge(&a, &b, GAP_NS);
}

Test(contention, the_bytes_decide_between_false_and_true)
{
    cr_assert_eq(verdict(), MP_VERDICT_FALSE);
    workers[1].pattern.used |= FIRST_WORD;
    cr_assert_eq(verdict(), MP_VERDICT_TRUE);
}

Test(contention, a_line_with_a_small_share_of_the_time_is_found)
{
    workers[0].percent = workers[1].percent = 15;
    cr_assert_eq(verdict(), MP_VERDICT_FALSE);
}

Test(contention, turns_of_two_periods_or_more_are_not_contention)
{
    for (uint64_t phase_ns = 1; phase_ns < PERIOD_NS; phase_ns += PERIOD_NS / 10) {
        workers[1].phase_ns = phase_ns;
        for (turn_ns = 2 * (uint64_t)PERIOD_NS; turn_ns < 500 * (uint64_t)PERIOD_NS;
             turn_ns += turn_ns / 7)
            cr_assert_eq(verdict(), MP_VERDICT_NONE, "turns of %d us", (int)(turn_ns / 1000));
    }
}

Test(contention, threads_that_win_the_line_in_turn_still_contend)
{
    turn_ns = 50 * (uint64_t)PERIOD_NS;
    workers[1].phase_ns = PERIOD_NS / 100;
    workers[0].percent = workers[1].percent = 50;
    workers[0].percent_out_of_turn = workers[1].percent_out_of_turn = 10;
    cr_assert_eq(verdict(), MP_VERDICT_FALSE);
}

Test(contention, threads_that_run_half_of_the_time_prove_nothing)
{
    workers[0].period_ns = workers[1].period_ns = 2 * (uint64_t)PERIOD_NS;
    cr_assert_eq(verdict(), MP_VERDICT_NONE);
}

Test(contention, threads_on_one_cpu_do_not_contend)
{
    workers[1].pattern.cpu = 0;
    cr_assert_eq(verdict(), MP_VERDICT_NONE);
}

Test(contention, hitm_proves_what_sparse_samples_cannot)
{
    workers[0].period_ns = workers[1].period_ns = 50 * (uint64_t)PERIOD_NS;
    workers[1].pattern.written = 0;
    cr_assert_eq(verdict(), MP_VERDICT_NONE);
    workers[1].pattern.hitm = true;
    cr_assert_eq(verdict(), MP_VERDICT_FALSE);
}
