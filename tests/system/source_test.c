/* The source view shows the hot lines as they were built, or says why it cannot. */
#include "harness.h"

UNPRIVILEGED_SUITE(source);
SYSTEM_SUITE(source_in_checkout); /* which may lie where nobody cannot read it */

#define HOT_TEXT "__atomic_fetch_add(&counts[i & 511], 1, __ATOMIC_RELAXED);"
#define HEAD "#include <time.h>\nlong counts[512];\n"
#define COUNT                                                                                      \
    "__attribute__((noinline)) void count(void)\n"                                                 \
    "{\n"                                                                                          \
    "    for (int i = 0; i < 100000; i++)\n"                                                       \
    "        " HOT_TEXT "\n"                                                                       \
    "}\n"
#define MAIN "int main(void) { while (clock() < CLOCKS_PER_SEC / 8) count(); }\n"
#define PROGRAM HEAD COUNT MAIN
enum { HOT_LINE = 6 };

static const char *record(const char *line)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", line);
    assert_status(profiled.outcome, 0);
    return profiled.capture;
}

static void build(const char *source, const char *flags)
{
    write_file("app.c", source);
    run_ok("gcc -O1 %s -o app app.c", flags);
}

static const char *record_program(const char *flags)
{
    build(PROGRAM, flags);
    return record("./app");
}

static const char *listing(const char *capture, const char *options)
{
    return run_ok("COLUMNS=80 LC_ALL=C.UTF-8 memprof report %s --view source %s", capture, options)
        .out;
}

static json_t *hottest(const char *capture)
{
    return json_array_get(rows_of(view(capture, "source")), 0);
}

static void assert_shown(const char *capture)
{
    json_t *row = hottest(capture);
    cr_assert_str_eq(string_at(row, "source"), "shown", "%s", listing(capture, ""));
    assert_contains(string_at(row, "text"), HOT_TEXT);
}

static void assert_instructions(const char *capture, const char *state, const char *reason)
{
    const char *out = listing(capture, "");
    assert_contains(out, text("instructions: %s", reason));
    assert_contains(out, "| lock ");
    cr_assert_null(strstr(out, "__atomic"), "%s", out);
    cr_assert_str_eq(string_at(hottest(capture), "source"), state);
    assert_contains(string_at(hottest(capture), "text"), "lock ");
}

static void assert_addresses(const char *capture, const char *reason)
{
    const char *out = run_ok("memprof report %s --view source", capture).out;
    assert_contains(out, text("addresses only: %s", reason));
    json_t *row = hottest(capture);
    assert_contains(out, text("%s |", string_at(row, "address") + strlen("0x")));
    cr_assert(json_is_null(json_object_get(row, "text")));
}

Test(source, a_hot_line_has_its_context_share_and_object)
{
    const char *capture = record_program("-g"), *out = listing(capture, "--top 1");
    assert_contains(out, "\ncount (");
    assert_contains(out, "/app.c\n");
    assert_contains(out, " 4 | {\n");
    assert_contains(out, "%  6 |         __atomic_fetch_add(");
    assert_contains(out, " ^ counts");
    assert_contains(out, " 7 | }\n");
    cr_assert_null(strstr(out, "long counts"), "%s", out);
    json_t *row = hottest(capture);
    cr_assert_eq(number_at(row, "line"), HOT_LINE);
    cr_assert_gt(number_at(row, "percent"), 50);
    cr_assert_str_eq(string_at(row, "function"), "count");
    cr_assert_str_eq(string_at(row, "object"), "counts");
    cr_assert_str_eq(string_at(row, "text"), "        " HOT_TEXT);
    assert_contains(listing(capture, "--format csv --sort waiting"), ",shown,");
}

Test(source, functions_come_hottest_first_and_lines_in_file_order)
{
    build(HEAD "#define BUMP(n) for (int i = 0; i < n; i++) " HOT_TEXT "\n"
               "__attribute__((noinline)) void minor(void) { BUMP(20000) }\n\n\n\n"
               "__attribute__((noinline)) void major(void) {\n"
               "    BUMP(30000)\n\n\n    // far from both\n\n\n\n"
               "    BUMP(90000)\n"
               "}\n\n\n"
               "int main(void) { while (clock() < CLOCKS_PER_SEC / 4) minor(), major(); }\n",
          "-g");
    const char *capture = record("./app"), *out = listing(capture, "--top 3");
    cr_assert(g_regex_match_simple("\nmajor .*BUMP.30000.*  :\n.*BUMP.90000.*\nminor ", out,
                                   G_REGEX_DOTALL, 0),
              "%s", out);
    cr_assert_null(strstr(out, "far from both"), "%s", out);
    out = listing(capture, "--function minor");
    assert_contains(out, "BUMP(20000)");
    cr_assert_null(strstr(out, "major"), "%s", out);
}

Test(source, any_bytes_are_safe_and_fit_the_terminal)
{
    g_autofree char *filler = g_strnfill(5000, 'x');
    build(text("\xef\xbb\xbf#include <time.h> // \033[2J \xff \xe2\x80\xae\r\n"
               "long counts[512]; // %s\r\n"
               "void count(void) {\tfor (int i = 0; i < 100000; i++) " HOT_TEXT " } // 表 %s\r\n"
               "\tint main(void) { while (clock() < 125000) count(); }",
               filler, filler),
          "-g -w");
    const char *capture = record("./app"), *out = listing(capture, "--top 1");
    cr_assert(g_utf8_validate(out, -1, NULL));
    cr_assert_null(strpbrk(out, "\033\r\t"));
    assert_contains(out, " 1 | #include <time.h> // \\x1b[2J \uFFFD \\u202e\n");
    assert_contains(out, "xx…\n");
    assert_contains(out, " 3 | void count(void) {      for");
    assert_contains(out, " 4 |         int main(void) { while (clock() < 125000) count(); }\n");
    for (char **line = g_strsplit(out, "\n", 0); *line; line++)
        cr_assert(g_utf8_strlen(*line, -1) <= 80 || strstr(*line, "/app.c"), "%s", *line);
    assert_shown(capture);
}

Test(source, an_edit_before_the_recording_is_noticed)
{
    build(PROGRAM, "-g");
    run_ok("touch -d '1 minute ago' app");
    assert_instructions(record("./app"), "changed", "the source has changed since the build");
}

Test(source, an_older_file_moved_into_place_after_the_recording_is_noticed)
{
    write_file("older.c", PROGRAM "// other\n");
    const char *capture = record_program("-g");
    assert_shown(capture);
    run_ok("mv older.c app.c");
    assert_instructions(capture, "changed", "the source was changed or replaced");
}

Test(source, an_edit_is_noticed_by_its_contents_when_the_times_hide_it)
{
    build(PROGRAM, "-g");
    write_file("app.c", "// one more line\n" PROGRAM);
    run_ok("cp app copy");
    assert_instructions(record("./copy"), "changed", "the source has changed, as its lines");
}

Test(source, a_file_that_is_too_short_has_changed_even_without_the_program)
{
    build(PROGRAM, "-g");
    write_file("app.c", HEAD);
    run_ok("cp app copy");
    const char *capture = record("./copy");
    run_ok("rm copy");
    assert_addresses(capture, "the source has changed, as its lines do not match the build, and "
                              "copy is missing");
}

Test(source, a_change_of_mode_and_names_from_macros_are_no_edits)
{
    build(HEAD "#define define(name) __attribute__((noinline)) void name##_all(void)\n"
               "define(count) {\n"
               "    for (int i = 0; i < 100000; i++)\n"
               "        " HOT_TEXT "\n"
               "}\n"
               "int main(void) { while (clock() < CLOCKS_PER_SEC / 8) count_all(); }\n",
          "-g");
    run_ok("chmod 600 app.c");
    const char *capture = record("./app");
    assert_shown(capture);
    run_ok("rm app");
    assert_shown(capture);
}

Test(source, only_a_regular_file_of_modest_size_is_read)
{
    const char *capture = record_program("-g");
    run_ok("rm app.c");
    assert_instructions(capture, "missing", "the source is missing");
    run_ok("mkfifo app.c");
    assert_instructions(capture, "missing", "the source is not a regular file");
    run_ok("rm app.c");
    run_ok("truncate -s 1G app.c");
    assert_instructions(capture, "missing", "the source is too large");
    run_ok("rm app app.c");
    run_ok("mkfifo app");
    assert_addresses(capture, "the source is missing, and app cannot be read");
}

Test(source, another_build_lends_no_instructions)
{
    const char *capture = record_program("-s");
    assert_instructions(capture, "none", "no line information");
    run_ok("touch app");
    assert_instructions(capture, "none", "no line information");
    build(PROGRAM, "-O0");
    assert_addresses(capture, "no line information, and app has changed since the recording");
}

Test(source, a_program_without_a_build_id_is_known_by_its_time)
{
    const char *capture = record_program("-Wl,--build-id=none");
    assert_instructions(capture, "none", "no line information");
    run_ok("touch app");
    assert_addresses(capture, "no line information, and app has changed since the recording");
}

Test(source, relative_paths_are_found_from_anywhere)
{
    write_file("app.c", PROGRAM);
    run_ok("mkdir out elsewhere");
    run_ok("-C out gcc -O1 -g -o app ../app.c");
    assert_shown(record("out/app"));
    run_ok("gcc -O1 -g -fdebug-prefix-map=%s=. -o mapped app.c", g_get_current_dir());
    const char *capture = g_canonicalize_filename(record("./mapped"), NULL);
    cr_assert_not(g_path_is_absolute(string_at(hottest(capture), "file")));
    assert_contains(run_ok("-C elsewhere memprof report %s --view source", capture).out, HOT_TEXT);
}

Test(source, time_in_the_cpp_library_is_at_the_line_that_called_it)
{
    write_file("fill.h", "#include <vector>\n"
                         "inline void refill(std::vector<char> &bytes, int with) {\n"
                         "    bytes.assign(bytes.size(), with);\n"
                         "}\n");
    write_file("app.cpp", "#include \"fill.h\"\n"
                          "#include <ctime>\n"
                          "struct Pool { std::vector<char> bytes; void reset(int with); };\n"
                          "[[gnu::noipa, gnu::flatten]] void Pool::reset(int with) {\n"
                          "    refill(bytes, with);\n"
                          "    bytes[0]++;\n"
                          "}\n"
                          "int main() {\n"
                          "    Pool pool{std::vector<char>(1 << 22)};\n"
                          "    while (std::clock() < CLOCKS_PER_SEC / 8) pool.reset(1);\n"
                          "}\n");
    run_ok("g++ -O2 -g -o app app.cpp");
    const char *capture = record("./app");
    const char *const names[] = {"Pool::reset", "refill"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        json_t *report = view(capture, text("source --function %s", names[i]));
        assert_sampled(report, "text", "bytes.assign(", 50);
        assert_contains(listing(capture, text("--function %s", names[i])),
                        "inlined into Pool::reset)");
    }
}

Test(source_in_checkout, rust_has_its_lines)
{
    skip_second_pass();
    if (!file_exists(checkout_path("build/targets/counts-in-rust")))
        cr_skip_test("rustc is not installed");
    const char *capture = record("counts-in-rust");
    assert_sampled(view(capture, "source"), "text", "counters[(state >> 40) as usize] += 1;", 10);
}

Test(source, an_older_capture_merges_with_a_new_one)
{
    const char *fresh = record_program("-g"),
               *old = checkout_path("tests/captures/format-1.memprof");
    json_t *merged = view(old, text("source %s", fresh));
    assert_sampled(merged, "text", HOT_TEXT, 50);
    assert_sampled(merged, "function", "count_hits", 500);
}
