/* column_reader.h: reads the numbers of a large table in batches. SQLite takes a third of a
 * microsecond for a row, so other threads read ahead where the capture allows that.
 * Call it from the reader's thread, which also runs the visitor. */
#pragma once

#include "capture/reader.h"

#include <stddef.h>
#include <stdint.h>

enum { MP_BATCH_ROWS = 1024, MP_MOST_COLUMNS = 24 };

struct mp_column_batch {
    size_t count;
    uint32_t known[MP_BATCH_ROWS]; /* a bit for each column that was read and holds an integer */
    /* 0 where a column that was read does not. The padding keeps a row out of one cache set. */
    int64_t values[MP_MOST_COLUMNS][MP_BATCH_ROWS + 8];
};

struct mp_column_request {
    const char *table;
    const char *const *names; /* SQL for each column of a batch */
    uint32_t wanted;          /* a bit for each of those to read */
    /* The batch is borrowed for the call. Returning false ends the reading, which is no failure. */
    bool (*visit)(const struct mp_column_batch *batch, void *context);
    void *context;
};

/* In the order of the row ids. */
bool mp_columns_read(struct mp_reader *reader, const struct mp_column_request *request,
                     struct mp_error *err);
/* In the order of the column of that name, and up to a limit; 0 for all. */
bool mp_columns_read_sorted(struct mp_reader *reader, const struct mp_column_request *request,
                            const char *order, uint64_t limit, struct mp_error *err);
/* The highest row id, which is the number of rows unless some were deleted. */
bool mp_columns_count_rows(struct mp_reader *reader, const char *table, uint64_t *count,
                           struct mp_error *err);
