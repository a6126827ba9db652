#include "harness.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

UNPRIVILEGED_SUITE(fields);

static json_t *fields_of(const char *line)
{
    need_source("timer");
    struct profile run = profile("--source timer", line);
    assert_status(run.outcome, 0);
    return view(run.capture, "fields");
}

static void assert_field(const json_t *report, const char *type, const char *field, int offset)
{
    json_t *row = row_with(report, "field", field);
    cr_assert_str_eq(string_at(row, "field"), field);
    cr_assert_str_eq(string_at(row, "type"), type);
    cr_assert_eq(number_at(row, "offset"), offset, "%s", describe(report));
    cr_assert_geq(number_at(row, "samples"), 10, "%s", describe(report));
}

Test(fields, the_link_of_a_list_is_its_hot_field)
{
    json_t *report = fields_of("three-structures 15");
    assert_field(report, "struct node", "next", 56);
    cr_assert_geq(samples_with(report, "field", "next"),
                  0.9 * samples_with(report, "type", "struct node") -
                      samples_with(report, "type", "struct node *"));
    /* The load from the table overwrites its index. */
    json_t *table = row_with(report, "object", "make_table");
    cr_assert(json_is_null(json_object_get(table, "field")));
    cr_assert(json_is_null(json_object_get(table, "offset")));
}

Test(fields, members_are_found_through_every_kind_of_type)
{
    json_t *report = fields_of("uses-fields");
    assert_field(report, "Shape", "centre.y", 16);
    assert_field(report, "Shape", "corners[].x", 24);
    assert_field(report, "Widget", "Counted::references", 16);
    assert_field(report, "Particle", "charge", 8);
    assert_field(report, "Packet", "words[]", 8);
    assert_field(report, "Value", "as", 8);
    assert_field(report, "Flags", "ready|busy", 8);
    assert_field(report, "Job", "link.hops", 8);
    assert_field(report, "Plain", "second", 8);
    cr_assert_str_eq(string_at(row_with(report, "field", "corners"), "object"), "shapes");
    cr_assert_eq(samples_with(report, "field", "whole"), 0, "a union's member was guessed");
}

Test(fields, merged_captures_keep_their_types)
{
    need_source("timer");
    run_ok("memprof-run -q -o first uses-fields");
    run_ok("memprof-run -q -o second counters padded");
    run_ok("memprof-run -q -o third uses-fields");
    json_t *report = view("first", "fields second third");
    assert_field(report, "struct stats", "far_misses", 128);
    assert_field(report, "Shape", "corners[].x", 24);
    cr_assert_eq(number_at(row_with(report, "field", "link.hops"), "samples"),
                 samples_with(view("first", "fields"), "field", "link.hops") +
                     samples_with(view("third", "fields"), "field", "link.hops"));
}

Test(fields, rust_structs_have_fields)
{
    if (!g_file_test(checkout_path("build/targets/tallies-in-rust"), G_FILE_TEST_EXISTS))
        cr_skip_test("rustc is not installed");
    assert_field(fields_of("tallies-in-rust"), "tallies_in_rust::Account", "visits", 8);
}

Test(fields, fortran_types_have_components)
{
    need_program("gfortran");
    run_ok("gfortran -O2 -g -o particles %s", checkout_path("tests/targets/moves-particles.f90"));
    assert_field(fields_of("./particles"), "physics::particle", "mass", 48);
}

static const char *record_without_debug_information(void)
{
    need_source("timer");
    need_program("objcopy");
    run_ok("objcopy --strip-debug %s bare", checkout_path("build/targets/uses-fields"));
    run_ok("mkdir kept");
    run_ok("cp %s kept/full", checkout_path("build/targets/uses-fields"));
    return profile("--source timer", "./bare").capture;
}

Test(fields, offsets_stand_in_until_symbolize_adds_the_types)
{
    const char *capture = record_without_debug_information();
    json_t *report = view(capture, "fields");
    json_t *row = row_with(report, "object", "shapes");
    cr_assert(json_is_null(json_object_get(row, "type")), "%s", describe(report));
    cr_assert(json_is_null(json_object_get(row, "field")));
    double at_16 = 0;
    size_t index;
    json_array_foreach(rows_of(report), index, row) at_16 +=
        json_integer_value(json_object_get(row, "offset")) == 16 ? number_at(row, "samples") : 0;
    cr_assert_geq(at_16, 20, "%s", describe(report));

    run_ok("memprof symbolize --debug-dir kept %s", capture);
    report = view(capture, "fields");
    assert_field(report, "Shape", "centre.y", 16);
    assert_field(report, "Shape", "corners[].x", 24);
}

static void damage_section(const char *path, const char *name, GRand *dice)
{
    const char *listing = strstr(run_ok("objdump -h %s", path).out, name);
    cr_assert(listing, "%s has no %s", path, name);
    enum { SIZE, ADDRESS, LOAD_ADDRESS, OFFSET, COLUMNS };
    uint64_t columns[COLUMNS];
    char *rest = (char *)listing + strlen(name);
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = g_ascii_strtoull(rest, &rest, 16);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (int i = 0; i < 40; i++) {
        uint8_t byte = g_rand_int(dice);
        off_t at = (off_t)(columns[OFFSET] + g_rand_int(dice) % columns[SIZE]);
        cr_assert_eq(pwrite(fd, &byte, 1, at), 1);
    }
    close(fd);
}

Test(fields, damaged_dwarf_costs_only_names)
{
    static const char *const sections[] = {".debug_info", ".debug_loclists", ".debug_abbrev"};
    const char *capture = record_without_debug_information();
    double samples = samples_with(view(capture, "fields"), "object", "");
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 12; round++) {
        run_ok("cp %s kept/full", checkout_path("build/targets/uses-fields"));
        damage_section("kept/full", sections[round % G_N_ELEMENTS(sections)], dice);
        run_ok("cp %s copy", capture);
        run_ok("memprof symbolize --debug-dir kept copy");
        cr_assert_eq(samples_with(view("copy", "fields"), "object", ""), samples);
    }
}

static void assert_twins_told_apart(const char *linker)
{
    need_source("timer");
    need_program(text("ld.%s", linker));
    run_ok("g++ -O2 -g -ffunction-sections -fuse-ld=%s -Wl,--icf=all -o app %s", linker,
           checkout_path("tests/targets/folds-twins.cpp"));
    const char *capture = profile("--source timer", "./app").capture;
    cr_assert_gt(
        query_number(capture, "SELECT count(*) FROM function WHERE name LIKE 'make_% or %'"), 0,
        "the linker did not fold");
    json_t *report = view(capture, "fields");
    assert_field(report, "Kept", "score", 120);
    cr_assert_eq(samples_with(report, "type", "Dropped"), 0, "%s", describe(report));
    cr_assert_str_eq(string_at(row_with(report, "field", "score"), "object"),
                     "make_kept (folds-twins.cpp:22)");
    cr_assert_str_eq(string_at(row_with(view(capture, "functions"), "name", "add_"), "name"),
                     "add_scores");
}

Test(fields, code_that_lld_folded_has_the_names_of_the_function_called)
{
    assert_twins_told_apart("lld");
}

Test(fields, code_that_gold_folded_has_the_names_of_the_function_called)
{
    assert_twins_told_apart("gold");
}
