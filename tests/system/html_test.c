/* The HTML report, in a browser. The steps taken there are in tests/browser/use.js. */
#include "harness.h"

#include <sqlite3.h>

enum { CANNOT_RUN = 77 };

/* Not as nobody, for whom Chromium may have no sandbox. */
static void enter(void)
{
    scratch_enter();
    skip_second_pass();
}

TestSuite(html, .init = enter);

static void use_in_browser(const char *capture, const char *scenario)
{
    run_ok("memprof report %s --format html -o page.html", capture);
    run_ok("memprof report %s --format json --sort time -o objects.json", capture);
    need_program("chromium");
    need_program("node");
    struct outcome outcome = run("HOME=%s node %s %s page.html", scratch_path(""),
                                 checkout_path("tests/browser/use.js"), scenario);
    if (outcome.status == CANNOT_RUN)
        cr_skip_test("Chromium cannot start its sandbox as this user");
    assert_status(outcome, 0);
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

Test(html, a_real_report_agrees_with_json_and_answers_mouse_and_keys)
{
    need_source("signal");
    use_in_browser(profile("--source signal", "three-structures 50").capture, "three-structures");
}

Test(html, false_sharing_is_drawn_and_leads_to_its_struct)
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
    use_in_browser(capture, "false-sharing");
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
