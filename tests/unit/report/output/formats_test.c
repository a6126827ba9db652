#include "../report_fixture.h"

#include "report/output/terminal.h"

#include <pty.h>
#include <unistd.h>

CAPTURE_SUITE(formats);

static void name_everything(const char *name)
{
    capture_samples(capture_site("make @a.c:1", 64), 1);
    capture_sql("UPDATE thread SET name = %Q; UPDATE function SET name = %Q;"
                "UPDATE region SET name = %Q; INSERT INTO warning VALUES (%Q)",
                name, name, name, name);
}

Test(formats, no_view_passes_on_control_characters_or_invalid_utf8)
{
    name_everything("a\033[2J\r\177\xff\xc2\x9b\xe2\x80\x8f\"z");
    const char *formats[] = {"text", "json", "csv"};
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
            const char *text = report_as(formats[i], (*view)->name);
            cr_assert(g_utf8_validate(text, -1, NULL));
            cr_assert_not(strpbrk(text, "\033\r\177") || strstr(text, "\xc2\x9b") ||
                          strstr(text, "\xe2\x80\x8f"));
        }
    }
    assert_contains(report_as("text", "threads"), "a\\x1b[2J\\x0d\\x7f\uFFFD\\u009b\\u200f\"z");
}

Test(formats, json_preserves_any_text)
{
    const char *name = "</script>\"\\\n\033 é 表";
    name_everything(name);
    assert_value(report_rows("threads"), 0, "name", name);
}

Test(formats, csv_quotes_fields_and_escapes_formulas)
{
    name_everything("=cmd(\"a\",1)");
    assert_contains(report_as("csv", "regions"),
                    "percent,samples,mean_latency,stores,bytes,kind,name,object\n"
                    "100.0,1,,,4096,heap,\"'=cmd(\"\"a\"\",1)\",");
}

Test(formats, text_fits_the_width_and_keeps_the_line_number)
{
    capture_samples(
        capture_site("std::vector<int>::resize | 表表表表_a_function_with_a_long_name<std::"
                     "pair<int, int> > @a-file-with-a-long-name.cpp:1234",
                     64),
        1);
    assert_contains(report_as("text", "objects"), "long_name (a-file-with-a-long-name.cpp:1234)");
    for (int width = 69; width < 130; width += 3) {
        g_autofree char *columns = g_strdup_printf("%d", width);
        g_setenv("COLUMNS", columns, true);
        const char *text = report_as("text", "objects");
        assert_contains(text, "1234)");
        assert_contains(text, "std::vector");
        assert_contains(text, "user\n");
        g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
        for (char **line = lines; *line; line++)
            cr_assert_leq(mp_terminal_width(*line), (size_t)width, "%s", text);
    }
}

Test(formats, a_long_listing_loses_no_row)
{
    capture_sql("BEGIN");
    capture_samples(capture_site("make @a.c:1", 64), 2500);
    capture_sql("COMMIT");
    g_auto(GStrv) parts = g_strsplit(report_as("text", "samples"), "make (a.c:1)\n", 0);
    cr_assert_eq(g_strv_length(parts), 2500 + 1);
}

Test(formats, colour_is_only_for_a_terminal_and_honours_no_color)
{
    int master = -1, slave = -1;
    if (openpty(&master, &slave, NULL, NULL, &(struct winsize){.ws_col = 97}) != 0)
        cr_skip_test("there are no pseudo-terminals here");
    FILE *terminal = fdopen(slave, "w"), *file = tmpfile();
    g_setenv("TERM", "xterm", true);
    g_unsetenv("NO_COLOR");
    cr_assert(mp_terminal_detect(terminal).colour);
    cr_assert_eq(mp_terminal_detect(terminal).width, 97);
    cr_assert_not(mp_terminal_detect(file).colour);
    g_setenv("NO_COLOR", "1", true);
    cr_assert_not(mp_terminal_detect(terminal).colour);
    fclose(file);
    fclose(terminal);
    close(master);
}
