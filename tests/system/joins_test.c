/* Samples just after a join, where the paths before it tell which instruction ran last. */
#include "harness.h"

UNPRIVILEGED_SUITE(joins);

/* jv_copy increments a count for some kinds of value, and asks another function for the kind. */
Test(joins, a_conditional_increment_in_jq_is_charged_to_its_objects)
{
    need_program("jq");
    need_source("timer");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) input = g_string_new("[");
    for (int i = 0; i < 200000; i++)
        g_string_append_printf(input, "%s{\"id\":%d,\"key\":\"user%d\",\"tags\":[\"a\"]}",
                               i ? "," : "", i, g_rand_int_range(random, 0, 1000));
    write_file("input.json", g_string_append(input, "]")->str);

    struct profile profiled = profile("--source timer", "jq 'group_by(.key) | length' input.json");
    assert_status(profiled.outcome, 0);
    cr_assert_str_eq(profiled.outcome.out, "1000\n");
    json_t *objects = view(profiled.capture, "objects"), *meta = meta_of(objects);
    double samples = number_at(meta, "samples");
    double unknown = number_at(json_object_get(meta, "resolution"), "unknown");
    cr_assert_geq(samples, 200, "%s", describe(objects));
    cr_expect_lt(unknown, 0.03 * samples, "%.0f of %.0f samples are unknown", unknown, samples);

    /* Counts start their blocks, and a wrong path would give other addresses. */
    const char *updates = "SELECT count(*) FROM sample s JOIN stack k ON k.id = s.stack_id "
                          "JOIN locations l USING (location_id) "
                          "WHERE l.function = 'jv_copy' AND s.direction = 3";
    int64_t all = query_number(profiled.capture, updates);
    int64_t at_start = query_number(profiled.capture, text("%s AND s.offset = 0", updates));
    cr_expect_geq(all, 10);
    cr_expect_geq(at_start, all * 9 / 10, "%ld of %ld", (long)at_start, (long)all);
}
