#include "../../scratch_dir.h"
#include "cli/command.h"

#include <criterion/redirect.h>

static const char samples_sql[] = "SELECT function, line, kind, object, offset FROM samples";
static const char named_samples[] =
    "scan|3|global|table|16;scan|3|global|other|;scan|3|tls|counter|8";

/* Records "out" from a stripped program, whose debug file is then in kept/deep/. */
static void record_stripped(void)
{
    scratch_enter();
    cr_redirect_stdout();
    cr_redirect_stderr();
    scratch_write("app.c", "long table[100], other[100];\n__thread long counter[4];\n"
                           "int scan(void) { return 1; }\nint main(void) { return scan(); }\n");
    scratch_shell("gcc -g -Wl,--build-id=0xabcdef12 -o app app.c; mkdir -p kept/deep;"
                  "objcopy --only-keep-debug app kept/deep/any; strip app");
    const char *debug = "kept/deep/any";
    struct mp_writer *writer = scratch_writer("out");
    uint32_t module = scratch_module(writer, "app");
    struct mp_place code = {module, scratch_address(debug, "scan") + 4};
    struct mp_sample_row row = scratch_sample(mp_writer_stack(writer, &code, 1, true));
    row.global = (struct mp_place){module, scratch_address(debug, "table") + 16};
    mp_writer_sample(writer, &row);
    row.global.address = scratch_address(debug, "other") + 16;
    row.access.resolution = MP_RESOLUTION_OBJECT;
    mp_writer_sample(writer, &row);
    row.global.address = scratch_address(debug, "counter") + 8;
    row.access.resolution = MP_RESOLUTION_EXACT;
    row.thread_local = true;
    mp_writer_sample(writer, &row);
    scratch_finish(writer);
    assert_query("out", "SELECT object FROM samples; SELECT count(*) FROM warning",
                 "app .bss;app .bss;app .tbss;1");
}

TestSuite(symbolize, .init = record_stripped, .fini = scratch_leave, .timeout = 120);

static int symbolize(const char *arguments)
{
    g_autofree char *line = g_strconcat("symbolize ", arguments, NULL);
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    int count = g_strv_length(words);
    g_autofree char **argv = g_memdup2(words, (count + 1) * sizeof *words);
    return mp_cli_symbolize(count, argv);
}

Test(symbolize, a_folder_of_debug_files_names_code_and_data_without_the_binary)
{
    scratch_shell("rm app");
    cr_assert_eq(symbolize("out --debug-dir kept"), 0);
    assert_query("out", samples_sql, named_samples);
    assert_query("out",
                 "SELECT count(*) FROM warning; SELECT name FROM function;"
                 "SELECT count(*) FROM object; SELECT has_symbols, has_lines FROM module",
                 "0;scan;3;1|1");
    const char *digest = scratch_shell("cksum out*");
    cr_assert_eq(symbolize("out --debug-dir kept"), 0);
    cr_expect_str_eq(scratch_shell("cksum out*"), digest);
}

Test(symbolize, a_debuginfod_server_is_asked)
{
    scratch_shell("mkdir -p server/buildid/abcdef12;"
                  "mv kept/deep/any server/buildid/abcdef12/debuginfo");
    g_setenv("DEBUGINFOD_URLS", scratch_shell("echo file://$PWD/server"), TRUE);
    cr_assert_eq(symbolize("out"), 0);
    assert_query("out", samples_sql, named_samples);
}

Test(symbolize, another_builds_debug_file_is_not_applied)
{
    const char *digest = scratch_shell("gcc -g -o app app.c; cp app kept/deep/any; cksum out*");
    cr_assert_eq(symbolize("out --debug-dir kept"), MP_EXIT_FAILURE);
    cr_expect_str_eq(scratch_shell("cksum out*"), digest);
}

Test(symbolize, bad_input_is_refused)
{
    cr_expect_eq(symbolize("app.c"), MP_EXIT_FAILURE);
    cr_expect_eq(symbolize("missing"), MP_EXIT_FAILURE);
    cr_expect_eq(symbolize("kept"), MP_EXIT_FAILURE);
    cr_expect_eq(symbolize("out out"), MP_EXIT_USAGE);
    cr_expect_eq(symbolize("out --debug-dir missing"), MP_EXIT_USAGE);
    struct mp_writer *writer = scratch_writer("live");
    cr_expect_eq(symbolize("live"), MP_EXIT_FAILURE);
    scratch_finish(writer);
}
