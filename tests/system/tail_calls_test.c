/* A function that allocates in a tail call names its site, unless that would be a guess. */
#include "harness.h"

UNPRIVILEGED_SUITE(tail_calls);

static json_t *allocations_of(const char *program)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", program);
    assert_status(profiled.outcome, 0);
    return view(profiled.capture, "allocations --depth 8");
}

static json_t *site_of_size(const json_t *report, int bytes)
{
    size_t i;
    json_t *row;
    json_array_foreach(rows_of(report), i, row)
    {
        if (number_at(row, "bytes") == bytes)
            return row;
    }
    cr_assert_fail("no site has %d bytes: %s", bytes, describe(report));
    return NULL;
}

/* The site's name, and then its callers', each with only its line: "make:3 main:9". */
static void assert_frames(const json_t *report, int bytes, const char *expected)
{
    const json_t *site = site_of_size(report, bytes);
    g_autoptr(GString) frames = g_string_new(string_at(site, "name"));
    size_t i;
    json_t *caller;
    json_array_foreach(json_object_get(site, "callers"), i, caller)
        g_string_append_printf(frames, " %s", json_string_value(caller));
    g_autoptr(GRegex) place = g_regex_new(" \\([^:)]*(:\\d+)\\)", 0, 0, NULL);
    g_autofree char *brief = g_regex_replace(place, frames->str, -1, 0, "\\1", 0, NULL);
    cr_assert(g_str_has_prefix(brief, expected), "\"%s\" is not \"%s\"", brief, expected);
}

static void check_c_program(const char *flags)
{
    run_ok("gcc -O2 -g %s -o app %s", flags, checkout_path("tests/targets/ends-in-jumps.c"));
    json_t *report = allocations_of("./app");
    assert_frames(report, 1001, "make_plain:13 main:82");
    assert_frames(report, 1002, "make_by_lone_jump:18 main:83");
    assert_frames(report, 1003, "inner_link:23 outer_link:28 main:84");
    assert_frames(report, 1004, "resize_or_free:34 main:85");
    assert_frames(report, 1005, "keep_one:41 pick_keeper:52 main:86");
    assert_frames(report, 1006, "keep_two:46 pick_keeper:54 main:87");
    /* Either of two jumps could have been taken. */
    assert_frames(report, 1007, "main:88");
    assert_frames(report, 1008, "main:89");
    /* The jump to a cold part is no call. */
    assert_frames(report, 1009, "keep_rarely:69 has_cold_part:75 main:90");
}

Test(tail_calls, through_the_plt)
{
    check_c_program("");
}

Test(tail_calls, through_the_got)
{
    check_c_program("-fno-plt");
}

Test(tail_calls, at_a_fixed_address_with_frame_pointers_and_branch_protection)
{
    check_c_program("-fno-pie -no-pie -fno-omit-frame-pointer -fcf-protection -Wl,-z,ibtplt");
}

Test(tail_calls, in_a_shared_library)
{
    run_ok("gcc -O2 -g -fPIC -shared -Dmain=run -o libjumps.so %s",
           checkout_path("tests/targets/ends-in-jumps.c"));
    write_file("app.c", "int run(void);\nint main(void) { return run() != 0; }\n");
    run_ok("gcc -g -o app app.c ./libjumps.so");
    json_t *report = allocations_of("./app");
    assert_frames(report, 1001, "make_plain:13 run:82 main:2");
    assert_frames(report, 1003, "inner_link:23 outer_link:28 run:84");
    assert_frames(report, 1005, "keep_one:41 pick_keeper:52 run:86");
}

Test(tail_calls, into_the_cpp_library)
{
    write_file("app.cpp",
               "#include <vector>\n"
               "[[gnu::noipa]] void make_staging(std::vector<char> &v) { v.resize(1001); }\n"
               "[[gnu::noipa]] char *make_bytes() { return new char[1002]; }\n"
               "int main() {\n"
               "    std::vector<char> staging;\n"
               "    make_staging(staging);\n"
               "    return !make_bytes();\n"
               "}\n");
    run_ok("g++ -O2 -g -o app app.cpp");
    json_t *report = allocations_of("./app");
    assert_frames(report, 1001, "make_staging:2 main:6");
    assert_frames(report, 1002, "make_bytes:3 main:7");
}

Test(tail_calls, in_rust)
{
    if (!file_exists(checkout_path("build/targets/ends-in-a-jump")))
        cr_skip_test("rustc is not installed");
    assert_frames(allocations_of("ends-in-a-jump"), 1001, "ends_in_a_jump::make_bytes:8");
}

/* GCC leaves a jump to one twin in place of the other. */
Test(tail_calls, a_folded_function_gets_no_second_frame)
{
    write_file("app.c",
               "#include <stdlib.h>\n"
               "#define TWIN(name) __attribute__((noinline)) long *name(long n) { \\\n"
               "    long *p = malloc(n); for (int i = 0; i < n / 8; i++) p[i] = i * n; \\\n"
               "    return p; }\n"
               "TWIN(first)\n"
               "TWIN(second)\n"
               "int main(void) { return first(1001) == second(1002); }\n");
    run_ok("gcc -Os -g -o app app.c");
    assert_frames(allocations_of("./app"), 1002, "second:6 main:7");
}
