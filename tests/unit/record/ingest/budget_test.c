#include "record/ingest/budget.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB, POOL_PER_CPU = 516 * KIB };

/* Maps a ring as the kernel would charge it, from what is left of the pool and then from the limit.
 * Returns its size without the control page, or 0 if the kernel would refuse. */
static uint64_t add_ring(struct mp_budget *budget, uint64_t *free_pool_bytes, uint32_t threads)
{
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_budget_tiers(budget, &(struct mp_plan){.frequency_hz = 1000}, false, tiers);
    uint64_t pages = mp_tier_for(tiers, threads, mp_budget_most_ring_pages(budget))->ring_pages;
    uint64_t bytes = (pages + 1) * getpagesize(), from_pool = MIN(bytes, *free_pool_bytes);
    if (budget->pinned_bytes + bytes - from_pool > budget->limit_bytes)
        return 0;
    *free_pool_bytes -= from_pool;
    budget->pinned_bytes += bytes - from_pool;
    budget->ring_bytes += bytes;
    budget->ring_count++;
    return pages * getpagesize();
}

Test(budget, the_first_ring_has_the_full_size_under_the_usual_limit)
{
    cr_assert_eq(add_ring(&(struct mp_budget){.limit_bytes = 8 * MIB}, &(uint64_t){0}, 1), MIB);
}

Test(budget, the_usual_limit_holds_256_threads_or_processes_even_without_the_pool)
{
    struct mp_budget of_threads = {.limit_bytes = 8 * MIB}, of_processes = of_threads;
    for (uint32_t count = 1; count <= 256; count++) {
        cr_assert_gt(add_ring(&of_threads, &(uint64_t){0}, count), 0, "thread %u", count);
        cr_assert_gt(add_ring(&of_processes, &(uint64_t){0}, 1), 0, "process %u", count);
    }
}

Test(budget, a_free_pool_gives_a_process_on_each_cpu_a_large_ring)
{
    enum { CPUS = 64 };
    struct mp_budget budget = {.limit_bytes = 8 * MIB};
    uint64_t pool_bytes = CPUS * POOL_PER_CPU;
    for (int process = 0; process < CPUS; process++)
        cr_assert_geq(add_ring(&budget, &pool_bytes, 1), 256 * KIB, "process %d", process);
}

Test(budget, under_a_small_limit_the_pool_serves)
{
    uint64_t pool_bytes = 2 * POOL_PER_CPU;
    struct mp_budget budget = {.limit_bytes = 64 * KIB, .pool_bytes = pool_bytes};
    cr_assert_eq(add_ring(&budget, &pool_bytes, 1), 512 * KIB);
    for (uint32_t threads = 2; threads <= 16; threads++)
        cr_assert_gt(add_ring(&budget, &pool_bytes, threads), 0, "thread %u", threads);
}

Test(budget, without_a_limit_every_process_has_the_full_size)
{
    struct mp_budget budget = {.limit_bytes = UINT64_MAX};
    for (int process = 0; process < 1000; process++)
        cr_assert_eq(add_ring(&budget, &(uint64_t){0}, 1), MIB);
}

/* IBS gives about 16,000 samples a second, and a collector may wait 8 ms for a core. */
Test(budget, rings_for_hardware_hold_8_ms_of_samples_except_the_two_smallest)
{
    const uint64_t limits[] = {8 * MIB, UINT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct mp_tier tiers[MP_MAX_TIERS];
        mp_budget_tiers(&(struct mp_budget){.limit_bytes = limits[i]},
                        &(struct mp_plan){.source = mp_source_find("ibs"), .period = 400208}, false,
                        tiers);
        cr_assert_geq(tiers[0].stack_bytes, 8 * KIB);
        cr_assert_geq(tiers[0].up_to_threads, 3);
        for (size_t tier = 0; tier < MP_MAX_TIERS - 2; tier++)
            cr_assert_geq(tiers[tier].ring_pages * getpagesize() /
                              MIN(tiers[tier].stack_bytes, 8 * KIB),
                          128, "tier %zu", tier);
    }
}
