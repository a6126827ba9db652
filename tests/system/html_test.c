/* The HTML report, in a browser. The steps taken there are in tests/browser/. */
#include "harness.h"

#include <sqlite3.h>

enum { CANNOT_RUN = 77, SCENARIO_SECONDS = 240 };

/* Not as nobody, for whom Chromium may have no sandbox. */
static void enter(void)
{
    scratch_enter();
    skip_second_pass();
}

TestSuite(html, .init = enter);

static void use_in(const char *browser, const char *capture, const char *scenario)
{
    run_ok("memprof report %s -o page.html", capture);
    need_program(browser);
    need_program("node");
    if (!file_exists(checkout_path("build/browser/installed")))
        cr_skip_test("puppeteer-core is not installed; 'make test' gets it from npm");
    set_time_limit(SCENARIO_SECONDS);
    struct outcome outcome =
        run("HOME=%s NODE_PATH=%s node %s %s %s %s %s", scratch_path(""),
            checkout_path("build/browser/node_modules"), checkout_path("tests/browser/use.js"),
            browser, g_find_program_in_path(browser), scenario, capture);
    if (outcome.status == CANNOT_RUN)
        cr_skip_test("Chromium cannot start its sandbox as this user");
    assert_status(outcome, 0);
}

static void use_in_browser(const char *capture, const char *scenario)
{
    use_in("chromium", capture, scenario);
}

static const char *record(const char *line)
{
    need_source("timer");
    return profile("--source timer", line).capture;
}

static void change_capture(const char *capture, const char *sql)
{
    sqlite3 *db = NULL;
    cr_assert_eq(sqlite3_open(capture, &db), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
    sqlite3_close(db);
}

/* A real capture with its samples taken out, and then changed by the SQL. */
static const char *craft_capture(const char *sql)
{
    need_source("signal");
    const char *capture = profile("--source signal", "true").capture;
    change_capture(capture, text("DELETE FROM sample; DELETE FROM first_touch; %s", sql));
    return capture;
}

/* Two globals, each with 100 samples in one function. */
#define TWO_GLOBALS                                                                                \
    "INSERT INTO function VALUES (9000, NULL, 'work', 1);"                                         \
    "INSERT INTO location VALUES (9000, NULL, 4096);"                                              \
    "INSERT INTO frame VALUES (9000, 0, 9000, NULL, NULL);"                                        \
    "INSERT INTO stack VALUES (9000, NULL, 9000);"                                                 \
    "INSERT INTO object (id, kind, name, bytes)"                                                   \
    " VALUES (9000, 'global', 'near', 4096), (9001, 'global', 'far', 4096);"                       \
    "WITH RECURSIVE n (i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 199)"                   \
    " INSERT INTO sample (time_ns, thread_id, cpu, ip, stack_id, resolution, address, object_id,"  \
    "  offset, direction)"                                                                         \
    " SELECT value + i * 1000000, 1, 0, 4096, 9000, 0, 65536 * (1 + i % 2) + i, 9000 + i % 2, i,"  \
    "  1 FROM n, meta WHERE key = 'start_ns';"

/* Those in the first 0.2 s, then nothing, then 0.1 s of computing in a function that `work` calls.
 * Most samples on `far` have no offset. */
#define TWO_PHASES                                                                                 \
    TWO_GLOBALS                                                                                    \
    "UPDATE sample SET resolution = 1, offset = NULL WHERE object_id = 9001 AND offset > 10;"      \
    "INSERT INTO function VALUES (9001, NULL, 'rework', 1);"                                       \
    "INSERT INTO location VALUES (9001, NULL, 8192);"                                              \
    "INSERT INTO frame VALUES (9001, 0, 9001, NULL, NULL);"                                        \
    "INSERT INTO stack VALUES (9001, 9000, 9001);"                                                 \
    "INSERT INTO sample (time_ns, thread_id, cpu, ip, stack_id, resolution)"                       \
    " SELECT time_ns + 900000000, 1, 0, 8192, 9001, 3 FROM sample ORDER BY time_ns LIMIT 100;"

/* More sites, and more stacks of switches, than a page holds. No two columns have the same order.
 * Three of the sites are sampled, over parts whose sizes sort otherwise as text. */
#define MANY_SITES                                                                                 \
    "CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS"                                               \
    " (SELECT 10001 UNION ALL SELECT i + 1 FROM n WHERE i < 34000) SELECT i FROM n;"               \
    "CREATE TEMP VIEW site AS SELECT i FROM n WHERE i <= 22000;"                                   \
    "INSERT INTO function SELECT i, NULL, 'make_' || (i * 7 % 12000) || '_rows', 1 FROM site;"     \
    "INSERT INTO location SELECT i, NULL, i FROM site;"                                            \
    "INSERT INTO frame SELECT i, 0, i, NULL, NULL FROM site;"                                      \
    "INSERT INTO stack SELECT i, NULL, i FROM site;"                                               \
    "INSERT INTO object (id, kind, stack_id) SELECT i, 'heap', i FROM site;"                       \
    "INSERT INTO allocation SELECT i, 1, 1 + i * 1237 % 12007, 1 << 30, (22001 - i) << 12, 1,"     \
    " i * 4099 % 12011, 1 FROM site;"                                                              \
    "INSERT INTO switch SELECT 1, i, 1, 0, 0, 22001 - i, 1000 * (1 + i * 631 % 12007) FROM site;"  \
    "REPLACE INTO meta VALUES ('switch_stacks', 'copied');"                                        \
    "CREATE TEMP VIEW touch AS SELECT i, 10001 + i % 3 AS object,"                                 \
    " 64 * (i / 3 % CASE i % 3 WHEN 0 THEN 14 ELSE 320 * (i % 3) END) AS offset FROM n;"           \
    "INSERT INTO sample (time_ns, thread_id, cpu, ip, stack_id, resolution, address, object_id,"   \
    "  offset, direction)"                                                                         \
    " SELECT value + i * 1000000, 1, 0, object, object, 0, (object << 32) + offset, object,"       \
    "  offset, 1 FROM touch, meta WHERE key = 'start_ns';"

Test(html, the_story_leads_to_evidence_and_a_command_in_chromium)
{
    use_in("chromium", record("scatters-a-list"), "mainPath");
}

Test(html, the_story_leads_to_evidence_and_a_command_in_firefox)
{
    use_in("firefox", record("scatters-a-list"), "mainPath");
}

Test(html, a_stride_is_drawn_and_a_fix_that_needs_an_edit_says_so)
{
    use_in_browser(record("walks-columns"), "largeStride");
}

Test(html, a_real_report_answers_mouse_and_keys_and_fits_a_phone)
{
    need_source("signal");
    use_in_browser(profile("--source signal", "three-structures 50").capture, "mouseAndKeys");
}

Test(html, ranges_and_links_work_and_empty_panels_say_why)
{
    use_in_browser(craft_capture(TWO_PHASES), "timeAndLinks");
}

Test(html, long_tables_have_their_true_top_in_every_order)
{
    use_in_browser(craft_capture(MANY_SITES), "longTables");
}

Test(html, false_sharing_names_its_threads_and_leads_to_their_line)
{
    need_source("signal");
    const char *capture = profile("--source signal", "counters adjacent").capture;
    /* A loaded machine runs the threads in turns, so their samples are put side by side, and
     * repeated until they are enough for advice. */
    change_capture(capture,
                   "INSERT INTO sample SELECT sample.* FROM sample, (SELECT 1 FROM meta LIMIT 9);"
                   "CREATE TEMP TABLE turn AS SELECT rowid AS id, row_number()"
                   " OVER (PARTITION BY thread_id ORDER BY rowid) AS n FROM sample;"
                   "UPDATE sample SET cpu = thread_id % 2, time_ns = value + n * 1000000"
                   " FROM turn, meta WHERE id = sample.rowid AND key = 'start_ns'");
    use_in_browser(capture, "falseSharing");
}

Test(html, hardware_samples_are_weighed_by_latency_and_fill_the_matrix)
{
    const char *capture =
        craft_capture(TWO_GLOBALS "REPLACE INTO meta VALUES ('sample_kind', 'accesses');"
                                  "REPLACE INTO cpu VALUES (0, 0), (1, 1);"
                                  "UPDATE sample SET latency = 40, level = 4, page_node = 0;"
                                  "UPDATE sample SET latency = 360, level = 6, page_node = 1"
                                  " WHERE object_id = 9001");
    use_in_browser(capture, "hardware");
}

#define MARKUP "'</script><img src=x onerror=alert(1)><!--<script>@@data@@\"''' || x'1b5b324aff'"

Test(html, markup_in_names_stays_text)
{
    const char *capture = craft_capture(TWO_GLOBALS "UPDATE object SET name = " MARKUP ";"
                                                    "UPDATE function SET name = " MARKUP ";"
                                                    "UPDATE thread SET name = " MARKUP ";"
                                                    "INSERT INTO warning VALUES (" MARKUP ");"
                                                    "REPLACE INTO meta VALUES (" MARKUP ", 1),"
                                                    " ('command', " MARKUP ")");
    use_in_browser(capture, "hostile");
}

Test(html, source_is_only_that_of_hot_code_and_stays_text)
{
    write_file("app.c", "#include <time.h>\n"
                        "long counts[512]; /* far from the hot line */\n\n\n\n"
                        "__attribute__((noinline)) void count(void) { /* beside it */\n"
                        "    for (int i = 0; i < 100000; i++)\n"
                        "        __sync_fetch_and_add(&counts[i & 511], 1);"
                        " /* </script><img src=x onerror=alert(1)> &lt; @@data@@ \x1b\xff */\n"
                        "}\n\n\n\n\n"
                        "int main(void) { while (clock() < CLOCKS_PER_SEC / 8) count(); }\n");
    run_ok("gcc -O1 -g -o app app.c");
    const char *capture = record("./app");
    const char *page = run_ok("memprof report %s --format html", capture).out;
    cr_assert(strstr(page, "__sync_fetch_and_add") && strstr(page, "beside it"));
    cr_assert_null(strstr(page, "far from the hot line"));
    const char *bare = run_ok("memprof report %s --format html --no-source", capture).out;
    cr_assert(!strstr(bare, "__sync_fetch_and_add") && !strstr(bare, "beside it"));
    cr_assert(strstr(bare, "{\"label\":\"8\",\"text\":null,\"hot\":{"), "the figures are gone too");
    assert_status(run("memprof report %s --no-source", capture), 2);
    use_in_browser(capture, "hostileSource");
}

Test(html, the_command_to_try_has_arguments_only_when_asked)
{
    run_ok("ln -s %s \"it's mine\"", checkout_path("build/targets/scatters-a-list"));
    const char *capture = record("env \"./it's mine\"");
    const char *report = text("memprof report %s --format html", capture);
    cr_assert(strstr(run_ok("%s", report).out, "--change pool -- env\",\"missing\":\"arguments\""));
    cr_assert(strstr(run_ok("%s --show-arguments", report).out,
                     "--change pool -- env './it'\\\\''s mine'\",\"missing\":null"));
}

Test(html, the_format_follows_the_extension_unless_it_is_given)
{
    const char *capture = craft_capture(TWO_GLOBALS);
    const char *const cases[][3] = {
        {"report", "x.html", "<!DOCTYPE html>"},
        {"report", "x.HTM", "<!DOCTYPE html>"},
        {"report", "x.json", "{"},
        {"report", "x.csv", "percent,"},
        {"report --format csv", "y.html", "percent,"},
        {"export", "x.folded", "work;"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        run_ok("memprof %s %s -o %s", cases[i][0], capture, cases[i][1]);
        cr_assert(g_str_has_prefix(run_ok("cat %s", cases[i][1]).out, cases[i][2]), "%s",
                  cases[i][1]);
    }
    run_ok("memprof report %s -o x.html.txt", capture);
    assert_contains(run_ok("cat x.html.txt").out, "signal source");
}

Test(html, a_capture_without_samples_says_so)
{
    use_in_browser(craft_capture(""), "empty");
}

Test(html, the_output_never_replaces_a_capture)
{
    const char *capture = craft_capture(TWO_GLOBALS);
    struct outcome outcome = run("memprof report %s --format html -o %s", capture, capture);
    assert_status(outcome, 1);
    assert_contains(outcome.err, "is a capture");
    cr_assert_eq(query_number(capture, "SELECT count(*) FROM sample"), 200);
    assert_contains(run("memprof report %s -o no/such/folder", capture).err, "cannot write");
    assert_contains(run("memprof report %s --format html -o /dev/full", capture).err, "No space");
    assert_status(run("memprof report %s --format html --view lines", capture), 2);
}
