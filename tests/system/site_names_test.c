/* Sites get the line, the variable and the type that their author would look for. */
#include "harness.h"

UNPRIVILEGED_SUITE(site_names);

static const char *record(const char *line)
{
    need_source("timer");
    struct profile profiled = profile("--source timer", line);
    assert_status(profiled.outcome, 0);
    return profiled.capture;
}

/* Returns the command that runs the result. */
static const char *build(const char *compiler, const char *flags, const char *source)
{
    need_program(compiler);
    run_ok("%s %s '%s' -o built", compiler, flags, checkout_path(text("tests/%s", source)));
    return "./built";
}

static void assert_holds(const json_t *report, const char *name, const char *variable,
                         const char *type)
{
    const json_t *row = row_with(report, "name", name);
    const char *found = json_string_value(json_object_get(row, "variable"));
    cr_assert(g_strcmp0(found, variable) == 0 && row_matches(row, "type", type), "%s has %s:\n%s",
              name, found ? found : "no variable", describe(report));
}

static void assert_names_differ(const json_t *report)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        const char *name = string_at(json_array_get(rows_of(report), i), "name");
        cr_assert(g_hash_table_add(names, (char *)name), "two rows read %s", name);
    }
}

static void check_own_vector(const char *line)
{
    const char *capture = record(line);
    json_t *objects = view(capture, "objects");
    assert_holds(objects, "main (own-vector.cpp:28)", "hot", "long[]");
    assert_holds(objects, "main (own-vector.cpp:29)", "warm", "long[]");
    assert_holds(objects, "main (own-vector.cpp:30)", "other", "double[]");
    assert_names_differ(objects);
    assert_contains(run_ok("memprof report %s", capture).out, "hot: long[] via Array");
    cr_assert_eq(
        query_number(capture,
                     "SELECT line FROM objects WHERE variable = 'other' AND type = 'double[]'"),
        30);
    assert_holds(view(capture, "objects --object warm"), "", "warm", "long[]");
}

Test(site_names, the_arrays_of_a_home_made_container_are_three_rows)
{
    check_own_vector("own-vector");
}

Test(site_names, the_arrays_are_three_rows_with_clang)
{
    check_own_vector(build("clang++", "-O2 -g", "targets/own-vector.cpp"));
}

static void check_variables(const char *capture)
{
    json_t *sites = view(capture, "allocations");
    assert_holds(sites, "add_edges (", "g->edges", "edge[]");
    assert_holds(sites, "Mesh::Mesh (fills-variables.cpp:45)", "this->xs", "float[]");
    assert_holds(sites, "Mesh::Mesh (fills-variables.cpp:46)", "this->ys", "float[]");
    assert_holds(sites, "Mesh::mark (", "this->marks", "short[]");
    assert_holds(sites, "make_row (", "row", "double[]");
    assert_holds(sites, "), left", "left", "int[]");
    assert_holds(sites, "), right", "right", "int[]");
    assert_holds(sites, "in_vectors (fills-variables.cpp:79)", "scores", "float[]");
    assert_holds(sites, "in_vectors (fills-variables.cpp:82)", "queue", "edge[]");
    assert_holds(sites, "in_temporary (", NULL, "char[]");
    assert_holds(sites, "main (fills-variables.cpp:110)", "front", "unsigned long[]");
    assert_holds(sites, "main (fills-variables.cpp:111)", "next", "unsigned long[]");
    assert_holds(sites, "main (fills-variables.cpp:116)", "table", "long[]");
    assert_names_differ(sites);
}

#define VARIABLES(test, compiler, flags)                                                           \
    Test(site_names, test)                                                                         \
    {                                                                                              \
        check_variables(record(build(compiler, flags, "targets/fills-variables.cpp")));            \
    }

VARIABLES(variables_with_gcc, "g++", "-O2 -g")
VARIABLES(variables_with_gcc_unoptimised, "g++", "-O0 -g")
VARIABLES(variables_with_clang, "clang++", "-O2 -g")
VARIABLES(variables_with_clang_unoptimised, "clang++", "-O0 -g")

Test(site_names, symbolize_adds_the_variables)
{
    need_program("objcopy");
    const char *original = checkout_path("build/targets/fills-variables");
    run_ok("objcopy --strip-all '%s' bare", original);
    const char *capture = record("./bare");
    run_ok("mkdir debug");
    run_ok("objcopy --only-keep-debug '%s' debug/bare.debug", original);
    run_ok("memprof symbolize --debug-dir debug %s", capture);
    check_variables(capture);
}

Test(site_names, lines_show_the_users_line_for_inlined_library_code)
{
    write_file("sum.cpp",
               "#include <numeric>\n#include <vector>\n"
               "int main(int count, char **) {\n"
               "  std::vector<double> v(1 << 16, count); double sum = 0;\n"
               "  for (int i = 0; i < 4000; i++) sum = std::accumulate(v.begin(), v.end(), sum);\n"
               "  return sum == 0; }\n");
    need_program("g++");
    run_ok("g++ -O2 -g sum.cpp -o sum");
    json_t *lines = view(record("./sum"), "lines");
    assert_sampled(lines, "name", "sum.cpp:5", 10);
    cr_assert_eq(samples_with(lines, "file", "/c++/"), 0, "%s", describe(lines));
}

Test(site_names, static_functions_of_one_name_are_told_apart_by_their_files)
{
    const char *work = "static __attribute__((noinline)) void work(void) { for (volatile int i = "
                       "0; i < 50000000; i++); }\n";
    write_file("one.c", text("%svoid other(void);\nint main(void) { work(); other(); }\n", work));
    write_file("two.c", text("%svoid other(void) { work(); }\n", work));
    need_program("gcc");
    run_ok("gcc -O1 -g one.c two.c -o both");
    const char *capture = record("./both");
    assert_sampled(view(capture, "functions"), "name", "work (one.c)", 3);
    assert_sampled(view(capture, "functions --function 'work (two.c)'"), "name", "work", 3);
}

static void check_relaxes(const char *line)
{
    const char *capture = record(text("OMP_WAIT_POLICY=passive %s", line));
    json_t *objects = view(capture, "objects");
    assert_holds(objects, "make_row", "row", "double[]");
    const json_t *rows = row_with(objects, "name", "make_row");
    cr_assert_str_eq(string_at(rows, "name"), "make_row (relaxes.c:10)");
    cr_assert_eq(number_at(rows, "blocks"), 4096, "%s", describe(objects));
    cr_assert_str_eq(string_at(rows, "accessed_by"), "relax");
    cr_assert_str_eq(string_at(row_with(view(capture, "functions"), "name", "relax"), "name"),
                     "relax");
}

Test(site_names, an_openmp_region_reads_as_its_function)
{
    check_relaxes("relaxes");
}

Test(site_names, a_rust_vector_is_named_after_the_users_function)
{
    if (!file_exists(checkout_path("build/targets/items")))
        cr_skip_test("rustc is not installed");
    const char *capture = record("items");
    assert_holds(view(capture, "objects"), "items::make_items (items.rs:", NULL, "Item[]");
    assert_contains(string_at(row_with(view(capture, "lines"), "name", ""), "name"), "items.rs:");
}
