/* The project's own checks fail when they should. */
#include "harness.h"

UNPRIVILEGED_SUITE(checks);

static void write_clean_tree(void)
{
    run_ok("mkdir -p preload include collector/util collector/capture collector/record/track"
           " collector/report/query collector/report/view");
    write_file("preload/hook.c", "#include \"wire.h\"\n");
    write_file("include/wire.h", "struct record {\n");
    write_file("collector/util/clock.c", "#include \"util/clock.h\"\n");
    write_file("collector/report/query/scan.c", "#include \"capture/reader.h\"\n\"SELECT 1\"\n");
    run_ok("%s", checkout_path("scripts/check-layout"));
}

static void expect_layout_fault(const char *file, const char *line, const char *message)
{
    write_file(file, text("%s\n", line));
    struct outcome outcome = run("%s", checkout_path("scripts/check-layout"));
    assert_status(outcome, 1);
    assert_contains(outcome.err, message);
    run_ok("rm %s", file);
}

Test(checks, includes_go_one_way)
{
    write_clean_tree();
    expect_layout_fault("collector/record/track/a.c", "#include \"report/query/scan.h\"",
                        "track/a.c:1: record/track/ may not include report/query/scan.h");
    expect_layout_fault("collector/report/view/a.c", "#include \"record/session.h\"",
                        "report/view/ may not include");
    expect_layout_fault("collector/report/query/a.c", "#include \"report/view/view.h\"",
                        "report/query/ may not include");
    expect_layout_fault("collector/capture/a.c", "#include \"record/track/tracker.h\"",
                        "capture/ may not include");
    expect_layout_fault("preload/a.c", "#include \"../collector/util/clock.h\"",
                        "may not use the collector");
}

Test(checks, sql_and_names_keep_their_places)
{
    write_clean_tree();
    expect_layout_fault("collector/report/view/a.c", "\"SELECT 1\"", "SQL belongs in");
    expect_layout_fault("collector/capture/clock.c", "", "two files are called clock");
    expect_layout_fault("collector/capture/a.c", "struct record {", "two types are called record");
}

static struct outcome list_skips(const char *who, const char *result)
{
    write_file("results.tap", text("ok - a::passes (0.1s)\n%s\n", result));
    return run("STRICT_SKIPS=1 %s %s results.tap", checkout_path("tests/list-skips"), who);
}

Test(checks, a_skip_is_listed_and_fails_unless_it_is_expected)
{
    static const char needs_root[] = "ok - a::b  # SKIP only root can set up two users";
    struct outcome expected = list_skips("user", needs_root);
    assert_status(expected, 0);
    cr_assert_str_eq(expected.out, "Skipped:\n  a::b (as user): only root can set up two users\n");
    assert_status(list_skips("root", needs_root), 1);

    struct outcome unexpected = list_skips("user", "ok - a::b  # SKIP xz is not installed");
    assert_status(unexpected, 1);
    assert_contains(unexpected.err, "a::b (as user): xz is not installed");
}
