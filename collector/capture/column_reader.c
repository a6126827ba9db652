#include "capture/column_reader.h"

#include "util/parallel.h"

#include <glib.h>
#include <inttypes.h>

enum {
    MOST_HELPERS = 3,              /* the visitor cannot keep up with more */
    LEAST_ROWS_PER_HELPER = 30000, /* each has to open the capture first */
    SLICES_PER_THREAD = 4,
};

/* A place in the table: the row with that id, or the end. */
struct row_place {
    int64_t id;
    bool is_row;
};

/* A range of MP_BATCH_ROWS row ids, which one thread reads. */
struct table_slice {
    int64_t first_id;
    uint32_t wanted;
    struct row_place start, end; /* where the rows in the range begin and end */
    int64_t latest_id;
    bool is_read, is_out_of_order, failed;
    struct mp_error error;
    struct mp_column_batch batch;
};

struct table_reading {
    const struct mp_column_request *request;
    const char *sql;
    struct table_slice *slices; /* a ring */
    size_t slice_count;

    GMutex lock; /* for the rest, and for is_read, which passes a slice to the visitor's thread */
    GCond changed;
    size_t claimed, visited; /* how many slices */
    struct row_place next;   /* where the next slice to claim begins */
};

struct slice_reader {
    struct table_reading *reading;
    struct mp_reader *reader;
    sqlite3_stmt *statement;
    GThread *thread;
};

static void add_row(struct mp_column_batch *batch, uint32_t wanted, sqlite3_value **values)
{
    uint32_t known = 0;
    size_t row = batch->count++;
    for (; wanted; wanted &= wanted - 1, values++) {
        unsigned column = __builtin_ctz(wanted);
        bool is_known = sqlite3_value_type(*values) == SQLITE_INTEGER;
        known |= (uint32_t)is_known << column;
        batch->values[column][row] = is_known ? sqlite3_value_int64(*values) : 0;
    }
    batch->known[row] = known;
}

static char *list_columns(const struct mp_column_request *request)
{
    GString *list = g_string_new("rowid");
    for (uint32_t rest = request->wanted; rest; rest &= rest - 1)
        g_string_append_printf(list, ", %s", request->names[__builtin_ctz(rest)]);
    return g_string_free(list, false);
}

static bool take_values(sqlite3_value **values, void *context)
{
    struct table_slice *slice = context;
    struct row_place row = {sqlite3_value_int64(values[0]), true};
    slice->is_out_of_order =
        slice->start.is_row ? row.id <= slice->latest_id : row.id < slice->first_id;
    slice->latest_id = row.id;
    if (!slice->start.is_row)
        slice->start = row;
    if (slice->is_out_of_order || (uint64_t)row.id - (uint64_t)slice->first_id >= MP_BATCH_ROWS) {
        slice->end = row;
        return false;
    }
    add_row(&slice->batch, slice->wanted, values + 1);
    return true;
}

static bool can_claim(const struct table_reading *reading)
{
    return reading->next.is_row && reading->claimed - reading->visited < reading->slice_count;
}

/* Called with the lock held. Releases it while it works. */
static void read_next_slice(const struct slice_reader *self)
{
    struct table_reading *reading = self->reading;
    struct table_slice *slice = &reading->slices[reading->claimed++ % reading->slice_count];
    slice->first_id = reading->next.id;
    reading->next.is_row =
        !__builtin_add_overflow(slice->first_id, MP_BATCH_ROWS, &reading->next.id);
    g_mutex_unlock(&reading->lock);

    slice->wanted = reading->request->wanted;
    slice->start = slice->end = (struct row_place){0};
    slice->is_out_of_order = false;
    slice->batch.count = 0;
    sqlite3_bind_int64(self->statement, 1, slice->first_id);
    slice->failed =
        !mp_reader_sweep(self->reader, self->statement, take_values, slice, &slice->error);

    g_mutex_lock(&reading->lock);
    slice->is_read = true;
    reading->next.id = MAX(reading->next.id, slice->end.id); /* which skips a gap in the ids */
    reading->next.is_row &= slice->end.is_row;
    g_cond_broadcast(&reading->changed);
}

static void *read_ahead(void *argument)
{
    const struct slice_reader *self = argument;
    struct table_reading *reading = self->reading;
    g_mutex_lock(&reading->lock);
    while (reading->next.is_row) {
        if (can_claim(reading))
            read_next_slice(self);
        else
            g_cond_wait(&reading->changed, &reading->lock);
    }
    g_mutex_unlock(&reading->lock);
    return NULL;
}

/* The visitor's thread reads too, rather than wait. */
static const struct table_slice *await_slice(const struct slice_reader *self)
{
    struct table_reading *reading = self->reading;
    const struct table_slice *slice = &reading->slices[reading->visited % reading->slice_count];
    g_mutex_lock(&reading->lock);
    while (!slice->is_read) {
        if (can_claim(reading))
            read_next_slice(self);
        else
            g_cond_wait(&reading->changed, &reading->lock);
    }
    g_mutex_unlock(&reading->lock);
    return slice;
}

static void release_slice(struct table_reading *reading, bool is_last)
{
    g_mutex_lock(&reading->lock);
    reading->slices[reading->visited++ % reading->slice_count].is_read = false;
    reading->next.is_row &= !is_last;
    g_cond_broadcast(&reading->changed);
    g_mutex_unlock(&reading->lock);
}

/* In a damaged tree, a search may skip rows or repeat them. */
static bool check_slice(struct mp_reader *reader, const struct table_slice *slice,
                        struct row_place previous_end, struct mp_error *err)
{
    if (slice->failed) {
        *err = slice->error;
        return false;
    }
    bool joins =
        !previous_end.is_row || (slice->start.is_row && slice->start.id == previous_end.id);
    return (joins && !slice->is_out_of_order) ||
           mp_reader_fail_as_damaged(reader, "its rows are out of order", err);
}

static bool visit_slices(const struct slice_reader *self, struct mp_error *err)
{
    const struct mp_column_request *request = self->reading->request;
    struct row_place end = {0};
    bool good = true;
    for (bool goes_on = true; goes_on;) {
        const struct table_slice *slice = await_slice(self);
        good = check_slice(self->reader, slice, end, err);
        end = slice->end;
        goes_on = good &&
                  (!slice->batch.count || request->visit(&slice->batch, request->context)) &&
                  end.is_row;
        release_slice(self->reading, !goes_on);
    }
    return good;
}

/* The table is read just as well without a helper, only slower. */
static void start_helper(struct slice_reader *helper, const struct slice_reader *visitor)
{
    *helper =
        (struct slice_reader){visitor->reading, .reader = mp_reader_open_again(visitor->reader)};
    if (helper->reader)
        helper->statement =
            mp_reader_prepare_sweep(helper->reader, helper->reading->sql, &(struct mp_error){0});
    if (helper->statement)
        helper->thread = g_thread_try_new("memprof-read", read_ahead, helper, NULL);
}

static void end_helper(struct slice_reader *helper)
{
    if (helper->thread)
        g_thread_join(helper->thread);
    sqlite3_finalize(helper->statement);
    mp_reader_close(helper->reader);
}

static bool take_count(sqlite3_stmt *row, void *count)
{
    *(uint64_t *)count = MAX(sqlite3_column_int64(row, 0), 0);
    return false;
}

bool mp_columns_count_rows(struct mp_reader *reader, const char *table, uint64_t *count,
                           struct mp_error *err)
{
    g_autofree char *sql = g_strconcat("SELECT max(rowid) FROM ", table, NULL);
    return mp_reader_each(reader, sql, take_count, count, err);
}

bool mp_columns_read(struct mp_reader *reader, const struct mp_column_request *request,
                     struct mp_error *err)
{
    g_autofree char *columns = list_columns(request);
    g_autofree char *sql = g_strdup_printf(
        "SELECT 1 FROM %s WHERE rowid >= ? AND " MP_SWEEP_SQL "(%s)", request->table, columns);
    struct table_reading reading = {request, sql, .next = {INT64_MIN, true}};
    struct slice_reader self = {&reading, .reader = reader}, helpers[MOST_HELPERS];
    uint64_t rows = 0;
    if (!mp_columns_count_rows(reader, request->table, &rows, err) ||
        !(self.statement = mp_reader_prepare_sweep(reader, sql, err)))
        return false;
    size_t helper_count = MIN(rows / LEAST_ROWS_PER_HELPER, MOST_HELPERS);
    helper_count = MIN(helper_count, mp_parallel_cores() - 1);
    reading.slice_count = helper_count ? SLICES_PER_THREAD * (helper_count + 1) : 1;
    reading.slices = g_new(struct table_slice, reading.slice_count);
    for (size_t i = 0; i < reading.slice_count; i++)
        reading.slices[i].is_read = false;
    g_mutex_init(&reading.lock);
    g_cond_init(&reading.changed);

    for (size_t i = 0; i < helper_count; i++)
        start_helper(&helpers[i], &self);
    bool good = visit_slices(&self, err);
    for (size_t i = 0; i < helper_count; i++)
        end_helper(&helpers[i]);

    g_cond_clear(&reading.changed);
    g_mutex_clear(&reading.lock);
    g_free(reading.slices);
    sqlite3_finalize(self.statement);
    return good;
}

struct sorted_reading {
    const struct mp_column_request *request;
    struct mp_column_batch *batch;
};

static bool take_row(sqlite3_stmt *row, void *context)
{
    const struct sorted_reading *reading = context;
    const struct mp_column_request *request = reading->request;
    sqlite3_value *values[MP_MOST_COLUMNS] = {0};
    for (int i = 1; i < sqlite3_column_count(row); i++)
        values[i - 1] = sqlite3_column_value(row, i);
    add_row(reading->batch, request->wanted, values);
    if (reading->batch->count < MP_BATCH_ROWS)
        return true;
    bool goes_on = request->visit(reading->batch, request->context);
    reading->batch->count = 0;
    return goes_on;
}

bool mp_columns_read_sorted(struct mp_reader *reader, const struct mp_column_request *request,
                            const char *order, uint64_t limit, struct mp_error *err)
{
    g_autofree char *columns = list_columns(request);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s ORDER BY %s LIMIT %" PRId64, columns,
                                           request->table, order, limit ? (int64_t)limit : -1);
    g_autofree struct mp_column_batch *batch = g_new(struct mp_column_batch, 1);
    batch->count = 0;
    if (!mp_reader_each(reader, sql, take_row, &(struct sorted_reading){request, batch}, err))
        return false;
    if (batch->count > 0)
        request->visit(batch, request->context);
    return true;
}
