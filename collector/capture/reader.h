/* reader.h: opens a capture for SQL queries, without ever changing it or holding up its collector.
 * Use a reader from one thread at a time. */
#pragma once

#include "util/error.h"

#include <sqlite3.h>

struct mp_reader;

enum mp_capture_state {
    MP_CAPTURE_FINISHED,  /* the collector has finished, or died */
    MP_CAPTURE_RECORDING, /* it will end with its program, so it is worth waiting for */
    MP_CAPTURE_RECORDING_DAEMON,
};
enum mp_capture_state mp_reader_state(const char *path);

/* Never waits: a capture that is still being written is read as of its last commit. */
struct mp_reader *mp_reader_open(const char *path, struct mp_error *err);
/* Another connection to the same data, for another thread. NULL unless that is a finished capture,
 * which is still in its place. */
struct mp_reader *mp_reader_open_again(const struct mp_reader *reader);
/* An empty temporary capture, which can be written. Errors call it by this name. */
struct mp_reader *mp_reader_open_blank(const char *name, struct mp_error *err);
/* Reads through a writer's own connection, which closing leaves open. */
struct mp_reader *mp_reader_borrow(sqlite3 *db, const char *path);
void mp_reader_close(struct mp_reader *reader); /* accepts NULL */

/* The caller finalizes the statement before closing the reader. */
sqlite3_stmt *mp_reader_prepare(struct mp_reader *reader, const char *sql, struct mp_error *err);
/* Finalizes a statement. False if it could not be prepared, and so is NULL, or if a step failed. */
bool mp_reader_finish(struct mp_reader *reader, sqlite3_stmt *statement, struct mp_error *err);
/* Calls visit for each row, until it returns false. Fails only if the capture is damaged. */
bool mp_reader_each(struct mp_reader *reader, const char *sql,
                    bool (*visit)(sqlite3_stmt *row, void *context), void *context,
                    struct mp_error *err);
/* A sweep is a statement that ends in "WHERE ... MP_SWEEP_SQL(columns)". Running it calls visit
 * with those columns until that returns false, which costs much less than stepping through rows. */
#define MP_SWEEP_SQL "visit_and_stop"
sqlite3_stmt *mp_reader_prepare_sweep(struct mp_reader *reader, const char *sql,
                                      struct mp_error *err);
bool mp_reader_sweep(struct mp_reader *reader, sqlite3_stmt *statement,
                     bool (*visit)(sqlite3_value **values, void *context), void *context,
                     struct mp_error *err);
/* An older capture lacks the newer tables and columns. */
bool mp_reader_has_column(struct mp_reader *reader, const char *table, const char *column);
/* For statements that give no rows. */
bool mp_reader_run(struct mp_reader *reader, const char *sql, struct mp_error *err);
/* Describes the failure of the last statement. Returns false. */
bool mp_reader_fail(struct mp_reader *reader, struct mp_error *err);
bool mp_reader_fail_as_damaged(const struct mp_reader *reader, const char *cause,
                               struct mp_error *err);
