/* Memory keeps its identity when it moves, and when a call to resize or release it fails. */
#include "scenario.h"

SYSTEM_SUITE(resizing);

enum { PART_BYTES = 64 << 10 };

static const char *record(const char *source, const char *scenario)
{
    return play(source, text("resizes-memory %s", scenario)).capture;
}

static void check_nothing_changed(const char *source, const char *scenario, const char *kind)
{
    const char *capture = record(source, scenario);
    json_t *later = view(capture, "objects --phase afterwards");
    assert_sampled(later, "name", "named half", LEAST_SAMPLES);
    assert_sampled(later, "kind", kind, LEAST_SAMPLES);
    assert_sampled(view(capture, "stacks --phase afterwards"), "stack", "__libc_start_main",
                   LEAST_SAMPLES);
    for (const char *const *each = (const char *const[]){kind, "named", NULL}; *each; each++) {
        const char *objects = text("object_id IN (SELECT object_id FROM samples WHERE kind = '%s'"
                                   " AND function = 'hammer')",
                                   *each);
        cr_assert_eq(query_number(capture, text("SELECT count(*) = 1 AND count(end_ns) = 0"
                                                " FROM blocks WHERE %s",
                                                objects)),
                     1, "the %s block is not one live row", *each);
        cr_assert_eq(query_number(capture, text("SELECT calls = 1 AND live_blocks = 1 AND"
                                                " live_bytes = bytes FROM allocations WHERE %s",
                                                objects)),
                     1, "the totals of the %s block changed", *each);
    }
}

TEST_BOTH_SOURCES(resizing, a_failed_realloc_changes_nothing)
{
    check_nothing_changed(source, "failed-realloc", "heap");
}

Test(resizing, so_it_does_where_realloc_calls_malloc)
{
    const char *capture = profile("", text("LD_PRELOAD=%s fails-to-grow",
                                           checkout_path("build/targets/reallocs-by-malloc")))
                              .capture;
    cr_assert_eq(query_number(capture, "SELECT live_blocks FROM allocation WHERE calls = 100"),
                 100);
}

TEST_BOTH_SOURCES(resizing, a_failed_mremap_changes_nothing)
{
    check_nothing_changed(source, "failed-mremap", "mmap");
}

TEST_BOTH_SOURCES(resizing, a_failed_munmap_or_shmdt_changes_nothing)
{
    check_nothing_changed(source, "failed-munmap", "mmap");
}

/* Every access is to the fourth part of one shared mapping. */
static void check_offsets(const char *capture, int views)
{
    const char *accesses = "FROM samples s JOIN shared_mapping m ON address >= start AND"
                           " address < end WHERE function = 'hammer' AND resolution = 'exact'";
    cr_assert_geq(query_number(capture, text("SELECT count(*) %s", accesses)), LEAST_SAMPLES);
    cr_assert_eq(query_number(capture, text("SELECT sum((address - start + m.offset) / %d <> 3) %s",
                                            PART_BYTES, accesses)),
                 0);
    cr_assert_eq(query_number(capture, text("SELECT count(DISTINCT start) %s", accesses)), views);
    cr_assert_eq(query_number(capture, text("SELECT count(DISTINCT memory) %s", accesses)), 1);
}

TEST_BOTH_SOURCES(resizing, moved_shared_memory_keeps_its_offsets)
{
    check_offsets(record(source, "move-shared"), 1);
}

TEST_BOTH_SOURCES(resizing, a_second_view_of_shared_memory_has_the_offsets_of_the_first)
{
    const char *capture = record(source, "duplicate-shared");
    check_offsets(capture, 2);
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM samples WHERE function = 'hammer'"
                                       " AND kind = 'shared'"),
                 0, "%s", describe(view(capture, "objects")));
}

TEST_BOTH_SOURCES(resizing, mappings_and_names_that_move_together_stay_apart)
{
    json_t *objects = view(record(source, "move-neighbours"), "objects");
    assert_sampled(objects, "name", "map_at", LEAST_SAMPLES);
    assert_sampled(objects, "name", "named part", LEAST_SAMPLES);
    assert_sampled(objects, "name", "map_second", LEAST_SAMPLES);
    cr_assert_eq(number_at(row_with(objects, "name", "map_second"), "bytes"), 2 * PART_BYTES);
}
