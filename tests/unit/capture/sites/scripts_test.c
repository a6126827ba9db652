#include "../../report/report_fixture.h"

CAPTURE_SUITE(scripts);

#define IN_SCRIPT " #[python]"
/* Any folder that holds libraries will do. */
#define NUMPY " @/usr/include/site-packages/numpy/core/numeric.py:9" IN_SCRIPT

Test(scripts, a_line_is_one_site_named_with_its_main_library_call)
{
    capture_site("malloc | app+0x10 | <listcomp> @a.py:7" IN_SCRIPT " | load @a.py:7" IN_SCRIPT
                 " | <module> @a.py:20" IN_SCRIPT " | main",
                 64);
    capture_samples(capture_site("malloc | fill #lib.so | ones" NUMPY " | load @a.py:7" IN_SCRIPT
                                 " | <module> @a.py:21" IN_SCRIPT " | main",
                                 4096),
                    1);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "load (a.py:7)");
    assert_value(rows, 0, "via", "numpy.ones");
    assert_value(rows, 0, "stacks", "2");
    capture.query.naming.depth = 2;
    assert_value(report_rows("objects"), 0, "stacks", "1");
}

Test(scripts, a_function_is_no_allocator_by_its_name)
{
    capture_samples(capture_site("malloc @a.py:2" IN_SCRIPT " | <module> @a.py:5" IN_SCRIPT, 8), 1);
    assert_value(report_rows("objects"), 0, "name", "malloc (a.py:2)");
}

Test(scripts, an_installed_tool_is_named_after_its_innermost_frame)
{
    capture_samples(capture_site("app+0x10 | ones" NUMPY " | main", 8), 1);
    assert_value(report_rows("objects"), 0, "name", "ones (numeric.py:9)");
}

Test(scripts, samples_in_native_code_go_to_the_line_that_called_it)
{
    capture_samples(capture_site("make @a.c:1", 8), 1);
    capture_sql("UPDATE sample SET stack_id = %d",
                capture_stack("app+0x10 | ones" NUMPY
                              " | f.<locals>.sum_of_all_the_prices_listed @a.py:3" IN_SCRIPT
                              " | main"));
    assert_value(report_rows("lines"), 0, "name", "a.py:3");
    assert_contains(report_as("text", "functions"), "f.<locals>.sum_of_all_the_prices_listed");
}

Test(scripts, the_type_of_a_site_is_its_commonest_types)
{
    int first = capture_site("f @a.py:1" IN_SCRIPT, 8);
    int second = capture_site("app+0x10 | f @a.py:1" IN_SCRIPT, 8);
    capture_samples(first, 1);
    capture_sql("INSERT INTO block_type VALUES (%d, 'str', 40), (%d, 'tuple', 30),"
                " (%d, 'tuple', 25), (%d, 'int', 5)",
                first, first, second, second);
    assert_value(report_rows("objects"), 0, "type", "tuple, str");
    capture_sql("DROP TABLE block_type");
    assert_value(report_rows("objects"), 0, "type", "null");
}
