#include "../../report/report_fixture.h"

CAPTURE_SUITE(distinct);

enum { LARGE = 1 << 20 };

static void add(const char *frames, int bytes, int samples)
{
    capture_samples(capture_site(frames, bytes), samples);
}

Test(distinct, a_template_container_is_seen_through_even_with_one_user)
{
    add("Array<long>::Array @a.h:9 | Array<long>::Array @a.h:12 | main @a.cpp:28", 64, 2);
    add("Vec<int>::reserve @a.h:20 | Vec<int>::push_back @a.h:30 | main @a.cpp:29", 64, 1);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "main (a.cpp:28)");
    assert_value(rows, 0, "via", "Array");
    assert_value(rows, 1, "name", "main (a.cpp:29)");
}

Test(distinct, a_constructor_of_several_members_keeps_its_name)
{
    add("Mesh<float>::Mesh @a.h:9 | main @a.cpp:28", LARGE, 2);
    add("Mesh<float>::Mesh @a.h:10 | main @a.cpp:28", LARGE, 1);
    assert_value(report_rows("objects"), 0, "name", "Mesh<float>::Mesh (a.h:9)");
}

Test(distinct, a_generic_function_is_seen_through_once_it_has_two_users)
{
    add("new_matrix @a.c:3 | main @a.c:10", LARGE, 1);
    assert_value(report_rows("objects"), 0, "name", "new_matrix (a.c:3)");
    add("new_matrix @a.c:3 | main @a.c:11", LARGE, 0);
    assert_value(report_rows("objects"), 0, "name", "main (a.c:10)");
    assert_value(report_rows("objects"), 0, "via", "new_matrix");
}

Test(distinct, what_makes_rows_nodes_or_an_arena_keeps_its_name)
{
    add("make_row @a.c:3 | main @a.c:10", LARGE, 3);
    add("make_row @a.c:3 | main @a.c:11", 2 * LARGE, 0);
    add("list_append @a.c:5 | main @a.c:12", 16, 2);
    add("list_append @a.c:5 | main @a.c:13", 16, 0);
    add("Arena<8>::grow @a.c:7 | main @a.c:14", LARGE, 1);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "make_row (a.c:3), from main (a.c:10)");
    assert_value(rows, 1, "name", "list_append (a.c:5), from main (a.c:12)");
    assert_value(rows, 2, "name", "Arena<8>::grow (a.c:7)");
}

Test(distinct, the_threads_of_a_parallel_region_share_its_site)
{
    add("fill @a.c:5 | GOMP_parallel #libgomp.so.1 | fill @a.c:4 | main @a.c:9", 64, 1);
    add("fill @a.c:5 | libgomp.so.1+0x10 #libgomp.so.1 | start_thread #libc.so.6", 64, 1);
    assert_value(report_rows("objects"), 0, "samples", "2");
}

Test(distinct, files_of_one_name_and_kinds_tell_sites_apart)
{
    add("load @/x/a.c:1", 64, 3);
    add("load @/y/a.c:1", 64, 2);
    int mapping = capture_site("load @/y/a.c:1", 64);
    capture_samples(mapping, 1);
    capture_sql("UPDATE object SET kind = 'mmap' WHERE id = %d", mapping);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "load (a.c:1), heap, in /x/a.c");
    assert_value(rows, 1, "name", "load (a.c:1), heap, in /y/a.c");
    assert_value(rows, 2, "name", "load (a.c:1), mmap");
}

Test(distinct, names_that_shortening_makes_alike_show_where_they_differ)
{
    add("a_long_namespace::Table<float>::load_all @a.h:1", 64, 2);
    add("a_long_namespace::Table<double>::load_all @a.h:1", 64, 1);
    assert_contains(report_as("text", "objects"), "Table<float>");
    assert_contains(report_as("text", "objects"), "Table<double>");

    add("read_all_of_the_records_of_the_north_from_the_file_that_holds_them @b.c:1", 64, 1);
    add("read_all_of_the_records_of_the_south_from_the_file_that_holds_them @b.c:1", 64, 1);
    g_setenv("COLUMNS", "70", true);
    assert_contains(report_as("text", "objects"), "north");
    assert_contains(report_as("text", "objects"), "south");
}

Test(distinct, code_without_a_name_is_placed_under_its_exported_caller)
{
    add("make @a.c:1", 64, 1);
    capture_sql(
        "UPDATE sample SET stack_id = %d",
        capture_stack("libz.so+0x10 #libz.so | libz.so+0x20 #libz.so | deflate #libz.so | main"));
    assert_value(report_rows("functions"), 0, "name", "libz.so+0x10 (under deflate)");
    assert_value(report_rows("lines"), 0, "function", "libz.so+0x10 (under deflate)");
    capture_stack("libz.so+0x10 #libz.so | inflate #libz.so | main");
    assert_contains(value_of(report_rows("functions"), 0, "name"), " and others)");
}

Test(distinct, a_crate_is_a_library_unless_all_the_program_is_one)
{
    const char *crate = "alloc::raw_vec::RawVec<T>::grow_one @/rustc/1/raw_vec.rs:3 |"
                        " regex::Regex::compile @/home/a/.cargo/registry/src/regex/lib.rs:7";
    g_autofree char *used = g_strconcat(crate, " | app::main @src/main.rs:4", NULL);
    add(used, 64, 2);
    add(crate, 64, 1);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "app::main (main.rs:4)");
    assert_value(rows, 0, "via", "regex::Regex::compile");
    assert_value(rows, 1, "name", "regex::Regex::compile (lib.rs:7)");
}
