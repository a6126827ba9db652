/* Modules without names get one short warning, and only if they hold a real share. */
#include "harness.h"

UNPRIVILEGED_SUITE(missing_names);

/* Each library works for the given milliseconds, in a function that it does not export. */
static void build_library(int number, int milliseconds)
{
    write_file("part.c",
               text("#include <time.h>\n"
                    "static void work(void) { for (volatile int i = 0; i < 99999; i++); }\n"
                    "__attribute__((constructor)) static void run(void) {\n"
                    "    for (long end = clock() + %d000; clock() < end;) work();\n"
                    "}\n",
                    milliseconds));
    run_ok("gcc -g -shared -fPIC -o full/part%d.so part.c", number);
    run_ok("strip -o part%d.so full/part%d.so", number, number);
}

static const char *record_parts(void)
{
    need_source("timer");
    run_ok("mkdir full");
    for (int number = 0; number <= 5; number++)
        build_library(number, number ? 80 + number : 8); /* each has its own build id */
    write_file("app.c", "#include <dlfcn.h>\n"
                        "int main(int count, char **paths) {\n"
                        "    while (*++paths) if (!dlopen(*paths, RTLD_NOW)) return 1;\n"
                        "}\n");
    run_ok("gcc -g -o app app.c");
    return run_ok("memprof run --source timer -o out ./app ./part0.so ./part1.so ./part2.so "
                  "./part3.so ./part4.so ./part5.so")
        .err;
}

static void assert_one_warning(const char *output, const char *pattern)
{
    const char *first = strstr(output, "no symbols");
    cr_assert(first && !strstr(first + 1, "no symbols"), "%s", output);
    cr_assert(g_regex_match_simple(pattern, output, 0, 0), "%s", output);
}

Test(missing_names, one_warning_names_the_busy_modules_until_they_have_symbols)
{
    const char *five = "warning: part[1-5].so, part[1-5].so, part[1-5].so and 2 more have no symb";
    assert_one_warning(record_parts(), five);
    assert_one_warning(run_ok("memprof report out --view functions").out, five);
    run_ok("cp out again");
    assert_one_warning(run_ok("memprof report out again").out, five);
    assert_one_warning(run_ok("memprof diff out again").out, five);

    run_ok("mkdir some");
    run_ok("cp full/part1.so full/part2.so full/part3.so full/part4.so some");
    run_ok("memprof symbolize out --debug-dir some");
    assert_one_warning(run_ok("memprof report out").out, "warning: part5.so has no symbols; ");
    run_ok("memprof symbolize out --debug-dir full");
    cr_assert_not(has_warning(view("out", "objects"), "no symbols"));
}
