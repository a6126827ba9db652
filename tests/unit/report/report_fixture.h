/* report_fixture.h: captures made with plain SQL, so that a test states exactly what is in one. */
#pragma once

#include "report/view/view.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <sqlite3.h>

/* A complete timer capture, with one thread and no samples. */
extern struct report_fixture {
    char *directory, *path;
    sqlite3 *db;
    /* For the next report. */
    char *other_path; /* a second capture to merge with; may be NULL */
    struct mp_query_options query;
    struct mp_view_options rows;
} capture;

void capture_set_up(void);
void capture_tear_down(void);
#define CAPTURE_SUITE(name) TestSuite(name, .init = capture_set_up, .fini = capture_tear_down)

/* Takes the format of sqlite3_mprintf. Returns the last row's id. */
int capture_sql(const char *format, ...);
/* Frames are innermost first, separated by " | ". Each is "function", "function @file:line" or
 * "function #module". A function whose name holds "+0x" is unnamed. */
int capture_stack(const char *frames);
/* A heap site with one live block. Returns the object's id. */
int capture_site(const char *frames, int bytes);
/* Exact samples in the function "user". */
void capture_samples(int object_id, int count);

/* Results last until the test ends. */
const char *report_as(const char *format, const char *view);
json_t *report_rows(const char *view);
json_t *report_meta(const char *view);
/* A value of a row, or of an object if row is -1; as JSON, but a string without its quotes. */
const char *value_of(json_t *rows, int row, const char *key);

#define assert_value(rows, row, key, expected) cr_assert_str_eq(value_of(rows, row, key), expected)
#define assert_contains(text, part) cr_assert(strstr(text, part), "no '%s' in:\n%s", part, text)
