/* Text from the profiled program stays text, in every view and format. */
#include "harness.h"

static void enter(void)
{
    scratch_enter_unprivileged();
    need_source("signal");
}

TestSuite(hostile_text, .init = enter);

/* A formula, SQL, both quotes, separators, escapes of three kinds, invalid UTF-8 and a new line.
 * The first 15 bytes, which are all that a thread's name holds, have most of them. */
#define NAME "=1\"';,\033[2J\xff\nZq\xc2\x9b\xe2\x80\xae\x7f\r\\ é<b>%s%n'); DROP TABLE sample; --"
#define SYMBOL NAME "</script>"
#define FOLDER "dossier d'été"
#define CAPTURE "\"" FOLDER "/ma capture é?#%.memprof\""

/* Records a program with NAME in its path, source file, symbols, thread, range and mapped file. */
static struct outcome record(bool with_debug_info)
{
    const char *source = g_shell_quote(FOLDER "/" NAME ".c");
    const char *program = g_shell_quote(FOLDER "/" NAME);
    run_ok("mkdir \"" FOLDER "\"");
    run_ok("cp '%s' %s", checkout_path("tests/targets/bears-any-name.c"), source);
    run_ok("cc -w -O2 %s -I'%s' -I'%s' -o %s %s", with_debug_info ? "-g" : "",
           checkout_path("include"), checkout_path("tests/targets"), program, source);
    run_ok("objcopy --redefine-sym %s %s", g_shell_quote("hammer=" SYMBOL), program);
    return run_ok("memprof-run --source signal -o %s %s %s", CAPTURE, program, g_shell_quote(NAME));
}

static void assert_inert(const char *output, const char *origin)
{
    const char *shown = g_strescape(output, "\n"), *where = g_strescape(origin, NULL);
    cr_assert(g_utf8_validate(output, -1, NULL), "invalid UTF-8 from %s:\n%s", where, shown);
    cr_assert_not(g_regex_match_simple("[^\\P{Cc}\\n]|\\x{202e}|\\nZq", output, 0, 0),
                  "a control character from %s:\n%s", where, shown);
}

static const char *run_inert(const char *line)
{
    struct outcome outcome = run("%s", line);
    cr_assert_eq(outcome.signal, 0);
    assert_inert(outcome.out, line);
    assert_inert(outcome.err, line);
    return outcome.out;
}

/* Python's reader is strict, and was not written to fit memprof's writer. */
static void assert_sound_csv(const char *csv)
{
    remove("out.csv");
    write_file("out.csv", csv);
    write_file("check.py",
               "import csv, re\n"
               "rows = list(csv.reader(open('out.csv', encoding='utf-8'), strict=True))\n"
               "assert all(len(row) == len(rows[0]) for row in rows), rows\n"
               "formulas = [f for row in rows for f in row if re.match(r' *([=+@]|-\\D)', f)]\n"
               "assert not formulas, formulas\n");
    run_ok("python3 -S check.py");
}

/* Returns whether the name was there to be tested. */
static bool check_formats(const char *command)
{
    run_inert(command);
    const char *json = run_inert(text("%s --format json", command));
    cr_assert(!*json || json_loads(json, JSON_REJECT_DUPLICATES, NULL), "%s:\n%s", command, json);
    assert_sound_csv(run_inert(text("%s --format csv", command)));
    const char *rows = strstr(json, "\"rows\"");
    return rows && strstr(rows, "=1\\\"';,\\u001B[2J");
}

static void check_every_view(void)
{
    need_program("python3");
    const char *help = strstr(run_ok("memprof report --help").out, "Views:\n");
    int showing = 0;
    for (char **line = g_strsplit(help, "\n", 0) + 1; *line && **line; line++)
        showing += check_formats(
            text("memprof report %s --view %s", CAPTURE, *g_strsplit(g_strchug(*line), " ", 2)));
    cr_assert_geq(showing, 4, "only %d views showed the name", showing);
    cr_assert(check_formats("memprof diff " CAPTURE " " CAPTURE));
}

Test(hostile_text, symbols_break_no_view_or_format)
{
    struct outcome outcome = record(false);
    assert_inert(outcome.err, "the summary");
    assert_contains(outcome.err, "\\x1b[2J");
    check_every_view();
    assert_sampled(view(CAPTURE, "functions"), "name", "DROP TABLE sample; --</script>", 10);
}

Test(hostile_text, source_paths_break_no_view_or_format)
{
    assert_inert(record(true).err, "the summary");
    check_every_view();
    run_inert("memprof symbolize " CAPTURE);
}

Test(hostile_text, exports_keep_their_shape)
{
    record(false);
    const char *folded = run_inert("memprof export " CAPTURE " --format folded");
    /* The symbol is one frame, and the object is another. */
    const char *pattern = ";main;=1[^;\\n]*</script>;\\[named\\] =1[^;\\n]* \\d+$";
    cr_assert(g_regex_match_simple(pattern, folded, G_REGEX_MULTILINE, 0), "%s", folded);
    need_program("go");
    run_ok("memprof export %s -o \"%s/sortie é\"", CAPTURE, FOLDER);
    assert_contains(run_inert("go tool pprof -traces \"" FOLDER "/sortie é\""), "</script>");
}

Test(hostile_text, the_sql_views_give_it_back_as_data)
{
    record(false);
    const char *capture = FOLDER "/ma capture é?#%.memprof";
    const char *questions[] = {
        "samples WHERE function LIKE '=1%DROP TABLE sample; --</script>'",
        "samples WHERE kind = 'named' AND instr(object, '=1\"'';,' || char(27))",
        "samples WHERE instr(thread, '=1\"'';,' || char(27))",
        "frames WHERE module LIKE '%/dossier d''été/=1%DROP TABLE sample; --'",
        "objects WHERE kind = 'mmap' AND mapped_file LIKE '%/=1%DROP TABLE sample; --'",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
        cr_assert_gt(query_number(capture, text("SELECT count(*) FROM %s", questions[i])), 0, "%s",
                     questions[i]);
    /* Python raises an error on text that is not UTF-8. */
    need_program("python3");
    write_file("read.py", "import sqlite3, sys\n"
                          "db = sqlite3.connect(sys.argv[1])\n"
                          "for view, in db.execute(\"SELECT name FROM sqlite_master\"\n"
                          "                        \" WHERE type = 'view'\").fetchall():\n"
                          "    db.execute(f'SELECT * FROM {view}').fetchall()\n");
    run_ok("python3 -S read.py %s", CAPTURE);
}

Test(hostile_text, sizes_and_durations_take_the_usual_spellings)
{
    run_ok("memprof-run -o out --delay 1ms --duration 500s --max-size 64M --max-memory 64MiB "
           "gets-rebuilt");
    cr_assert_gt(number_at(meta_of(view("out", "objects --time 500us-2m")), "samples"), 0);
    assert_contains(run("memprof-run --max-size 64Q true").err, "64Q");
    assert_contains(run("memprof-run --duration soon true").err, "soon");
}

Test(hostile_text, error_messages_spell_it_out)
{
    const char *commands[] = {
        "memprof",        "memprof-run --",         "memprof-run --source", "memprof report",
        "memprof export", "memprof diff x",         "memprof symbolize",    "memprof import -o out",
        "memprof ctl",    "memprof report x --view"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        struct outcome outcome = run("%s %s", commands[i], g_shell_quote(NAME));
        cr_assert_neq(outcome.status, 0, "%s", commands[i]);
        assert_inert(outcome.err, commands[i]);
    }
}

Test(hostile_text, the_name_of_the_capture_is_spelled_out_too)
{
    const char *capture = g_shell_quote("./=\033[2J\xff\nZq");
    run_inert(text("memprof-run --source signal -o %s gets-rebuilt", capture));
    check_formats(text("memprof diff %s %s", capture, capture));
    run_inert(text("memprof symbolize %s", capture));
}
