#include "../report/report_fixture.h"

#include "capture/column_reader.h"

#include <string.h>

enum { ROWS = 70000 }; /* enough for other threads to help */
enum { SERIAL, UNREAD, THIRDS };

static struct mp_reader *reader;
static struct {
    int64_t rows, limit;
} seen;

static void set_up(void)
{
    capture_set_up();
    capture_sql("CREATE TABLE numbers (serial INTEGER, thirds INTEGER);"
                "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %d) INSERT INTO numbers"
                " SELECT i, CASE i %% 3 WHEN 0 THEN -i WHEN 1 THEN 'text' END FROM n",
                ROWS);
}

static void tear_down(void)
{
    mp_reader_close(reader);
    capture_tear_down();
}

TestSuite(column_reader, .init = set_up, .fini = tear_down, .timeout = 60);

static bool check_rows(const struct mp_column_batch *batch, void *context G_GNUC_UNUSED)
{
    for (size_t i = 0; i < batch->count; i++, seen.rows++) {
        bool is_third = seen.rows % 3 == 0;
        if (batch->values[SERIAL][i] != seen.rows ||
            batch->values[THIRDS][i] != (is_third ? -seen.rows : 0) ||
            batch->known[i] != (1U << SERIAL | (unsigned)is_third << THIRDS))
            cr_assert_fail("row %lld is wrong", (long long)seen.rows);
    }
    return !seen.limit || seen.rows < seen.limit;
}

static const struct mp_column_request request = {
    "numbers", (const char *const[]){"serial", "missing", "thirds"}, 1 << SERIAL | 1 << THIRDS,
    check_rows, NULL};

static void open_reader(void)
{
    struct mp_error err;
    reader = mp_reader_open(capture.path, &err);
    cr_assert_not_null(reader, "%s", err.message);
}

static int64_t read_all(void)
{
    struct mp_error err;
    seen.rows = 0;
    cr_assert(mp_columns_read(reader, &request, &err), "%s", err.message);
    return seen.rows;
}

Test(column_reader, gives_every_row_in_order_and_can_stop)
{
    open_reader();
    cr_assert_eq(read_all(), ROWS);
    seen.limit = 5 * (int64_t)MP_BATCH_ROWS;
    cr_assert_eq(read_all(), seen.limit);
}

Test(column_reader, leaps_over_gaps_in_the_row_ids)
{
    capture_sql("UPDATE numbers SET rowid = ~(1 << 63) WHERE serial = %d;"
                "UPDATE numbers SET rowid = serial << 40 WHERE serial BETWEEN %d AND %d;"
                "UPDATE numbers SET rowid = (1 << 63) + serial WHERE serial < 10",
                ROWS - 1, ROWS - 100, ROWS - 2);
    open_reader();
    cr_assert_eq(read_all(), ROWS);
}

Test(column_reader, sorts_across_batches)
{
    struct mp_error err;
    capture_sql("UPDATE numbers SET rowid = -rowid");
    open_reader();
    cr_assert(mp_columns_read_sorted(reader, &request, "serial", 2500, &err));
    cr_assert_eq(seen.rows, 2500);
}

Test(column_reader, keeps_to_the_file_that_was_opened)
{
    g_autofree char *other = g_strconcat(capture.path, ".other", NULL);
    capture_sql("VACUUM INTO %Q; ATTACH %Q AS other; UPDATE other.numbers SET serial = 0;"
                "DETACH other",
                other, other);
    open_reader();
    struct mp_reader *again = mp_reader_open_again(reader);
    cr_assert_not_null(again);
    mp_reader_close(again);
    cr_assert_eq(rename(other, capture.path), 0);
    cr_assert_null(mp_reader_open_again(reader));
    cr_assert_eq(read_all(), ROWS);
}

/* SQLite does not notice this, and the rows after it must not be skipped silently. */
Test(column_reader, a_row_id_out_of_place_is_damage)
{
    /* Row 20000's id, and the types and first value of its columns. */
    static const char cell[] = {(char)0x81, (char)0x9c, 0x20, 3, 2, 21, 0x4e, 0x1f};
    g_autofree char *bytes = NULL;
    size_t length = 0;
    cr_assert(g_file_get_contents(capture.path, &bytes, &length, NULL));
    char *found = memmem(bytes, length, cell, sizeof cell);
    cr_assert_not_null(found);
    *found = (char)0xff;
    cr_assert(g_file_set_contents(capture.path, bytes, (gssize)length, NULL));
    open_reader();
    struct mp_error err;
    cr_assert_not(mp_columns_read(reader, &request, &err));
    assert_contains(err.message, "is damaged");
    cr_assert_not_null(err.remedy);
}
