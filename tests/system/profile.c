/* profile.c: records a command, and looks into the capture. */
#include "harness.h"

#include <sqlite3.h>
#include <time.h>

struct profile profile(const char *options, const char *line)
{
    static int count;
    const char *capture = text("capture-%d.memprof", ++count);
    /* The line's NAME=VALUE words stay in front, where a user would put them. */
    const char *command = line;
    while (g_regex_match_simple("^\\w+=\\S* ", command, 0, 0))
        command = strchr(command, ' ') + 1;
    return (struct profile){run("%.*smemprof-run -q -o %s %s -- %s", (int)(command - line), line,
                                capture, options, command),
                            capture};
}

const char *sqlite_workload(void)
{
    need_program("sqlite3");
    const char *full = checkout_path("tests/workloads/index.sql");
    write_file("index.sql", run_ok("sed s/600000/300000/ '%s'", full).out);
    return "sqlite3 :memory: '.read index.sql'";
}

void shorten_work(const char *source)
{
    enum { TIMER_PERCENT = 25, TICKS = 20, FULL_WORK_NS = 200000000 };
    /* The signal source samples at the kernel's tick, which is this clock's resolution. */
    struct timespec tick;
    cr_assert_eq(clock_getres(CLOCK_MONOTONIC_COARSE, &tick), 0);
    int signal_percent = (int)(tick.tv_nsec * TICKS * 100 / FULL_WORK_NS);
    set_work_percent(strcmp(source, "signal") == 0 ? MAX(signal_percent, TIMER_PERCENT)
                                                   : TIMER_PERCENT);
}

struct profile profile_unchanged(const char *source, const char *line)
{
    set_work_percent(1);
    struct outcome plain = run("%s", line);
    shorten_work(source);
    cr_assert_str_not_empty(plain.out, "%s printed nothing to compare:\n%s", line, plain.err);
    struct profile profiled = profile(text("--source %s", source), line);
    assert_status(profiled.outcome, plain.status);
    cr_assert_eq(profiled.outcome.signal, plain.signal, "an exit and a signal were exchanged");
    cr_assert_str_eq(profiled.outcome.out, plain.out, "the output changed from:\n%sto:\n%s",
                     plain.out, profiled.outcome.out);
    return profiled;
}

json_t *view(const char *capture, const char *name)
{
    struct outcome report = run_ok("memprof report %s --format json --view %s", capture, name);
    json_error_t error;
    json_t *parsed = json_loads(report.out, JSON_REJECT_DUPLICATES, &error);
    cr_assert(parsed, "%s: line %d: %s", report.line, error.line, error.text);
    cr_assert(json_is_object(meta_of(parsed)) && json_is_array(rows_of(parsed)));
    return parsed;
}

json_t *rows_of(const json_t *report)
{
    return json_object_get(report, "rows");
}

json_t *meta_of(const json_t *report)
{
    return json_object_get(report, "meta");
}

double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_number(value))
        cr_assert_fail("no number \"%s\" in %s", key, json_dumps(object, 0));
    return json_number_value(value);
}

const char *string_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value))
        cr_assert_fail("no string \"%s\" in %s", key, json_dumps(object, 0));
    return json_string_value(value);
}

bool row_matches(const json_t *row, const char *key, const char *part)
{
    const json_t *value = json_object_get(row, key);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *element = json_string_value(json_array_get(value, i));
        if (element && strstr(element, part))
            return true;
    }
    return json_is_string(value) && strstr(json_string_value(value), part);
}

/* Rows that are in the order of their waiting are not in that of their time. */
static bool is_heavier(const json_t *row, const json_t *earlier)
{
    return json_object_get(row, "waiting_percent") &&
           number_at(row, "percent") > number_at(earlier, "percent");
}

json_t *row_with(const json_t *report, const char *key, const char *part)
{
    json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        json_t *row = json_array_get(rows_of(report), i);
        if (row_matches(row, key, part) && (!found || is_heavier(row, found)))
            found = row;
    }
    cr_assert(found, "no row has \"%s\" in %s:\n%s", part, key, describe(report));
    return found;
}

double samples_with(const json_t *report, const char *key, const char *part)
{
    double samples = 0;
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++) {
        const json_t *row = json_array_get(rows_of(report), i);
        if (row_matches(row, key, part))
            samples += number_at(row, "samples");
    }
    return samples;
}

bool has_warning(const json_t *report, const char *part)
{
    return row_matches(meta_of(report), "warnings", part);
}

const char *describe(const json_t *report)
{
    GString *lines = g_string_new(json_dumps(meta_of(report), 0));
    for (size_t i = 0; i < MIN(json_array_size(rows_of(report)), 6); i++)
        g_string_append_printf(lines, "\n%.400s",
                               json_dumps(json_array_get(rows_of(report), i), 0));
    return lines->str;
}

int64_t query_number(const char *capture, const char *sql)
{
    sqlite3 *database = NULL;
    sqlite3_stmt *query = NULL;
    if (sqlite3_open_v2(capture, &database, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(database, sql, -1, &query, NULL) != SQLITE_OK ||
        sqlite3_step(query) != SQLITE_ROW)
        cr_assert_fail("%s: %s: %s", capture, sql, sqlite3_errmsg(database));
    int64_t number = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(database);
    return number;
}

int64_t sampled_processes(const char *capture, const char *pattern)
{
    return query_number(capture, text("SELECT count(DISTINCT pid) FROM sample"
                                      " JOIN thread ON thread.id = thread_id"
                                      " JOIN process ON process.id = process_id"
                                      " WHERE process.name LIKE '%s'",
                                      pattern));
}
