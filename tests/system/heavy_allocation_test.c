/* Programs that allocate from very many stacks, or in many threads at once. */
#include "harness.h"

SYSTEM_SUITE(heavy_allocation);

/* A loaded machine can starve the collector, and then records are dropped. */
static const char *capture_alone(const char *line)
{
    need_machine_alone();
    const char *capture = profile("", line).capture;
    cr_assert_eq(query_number(capture, "SELECT count FROM loss WHERE kind = 'hook_records'"), 0);
    return capture;
}

Test(heavy_allocation, each_of_thousands_of_stacks_gets_its_own_blocks)
{
    const char *capture = capture_alone("varies-its-stacks");
#define SITES " FROM allocation WHERE peak_bytes BETWEEN 10000 AND 16560"
    cr_assert_eq(query_number(capture, "SELECT count(*)" SITES), 2 * 6561);
    cr_assert_eq(query_number(capture, "SELECT count(DISTINCT peak_bytes)" SITES), 6561);
    cr_assert_eq(query_number(capture, "SELECT sum(calls)" SITES " AND bytes = calls * peak_bytes"),
                 2 * 12 * 6561);
}

static void check_passed_blocks(const char *line)
{
    const char *capture = capture_alone(line);
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM allocation WHERE calls = 6400000 AND "
                                       "live_blocks = 0 AND peak_blocks BETWEEN 200 AND 576"),
                 2);
#define READS "SELECT count(*) FROM samples WHERE function = 'read_block' AND resolution = 'exact'"
    int64_t right = query_number(capture, READS " AND object = 'make_read'");
    cr_assert_geq(right, 10);
    cr_assert_eq(query_number(capture, READS " AND kind <> 'stack'"), right);
}

Test(heavy_allocation, blocks_that_pass_between_threads_are_all_followed)
{
    check_passed_blocks("MEMPROF_CORES=1 passes-blocks-on");
}

Test(heavy_allocation, so_they_are_when_replay_is_shared_among_cores)
{
    check_passed_blocks("MEMPROF_CORES=4 passes-blocks-on");
}

Test(heavy_allocation, thirty_two_busy_threads_lose_no_record)
{
    const char *capture = capture_alone("MEMPROF_CORES=4 bench-load allocate 32");
    cr_assert_eq(query_number(capture, "SELECT live_blocks FROM allocation ORDER BY calls DESC"),
                 32 * 1024);
}
