/* view_snapshot.h: one view of a capture, copied as text so that the capture can be closed between
 * reloads. A snapshot owns its strings. Use from one thread at a time. */
#pragma once

#include "report/output/terminal.h"
#include "report/view/view.h"

struct mp_snapshot_cell {
    char *text;   /* escaped; a list has one item to a line */
    double value; /* for sorting numbers */
};

struct mp_snapshot_row {
    char *name, *tid; /* as the filters take them; NULL if the view has no such column */
    guint rank;       /* in the view's own order */
    struct mp_snapshot_cell cells[MP_MAX_COLUMNS];
};

struct mp_view_snapshot {
    GPtrArray *header, *warnings; /* escaped lines */
    struct mp_column columns[MP_MAX_COLUMNS];
    size_t column_count;
    GPtrArray *rows;
    char *note; /* why there are no rows, or why the capture could not be read; may be NULL */
};

/* Never fails: an error becomes the note. */
struct mp_view_snapshot *mp_view_snapshot_load(const char *path, const struct mp_view *view,
                                               const struct mp_query_options *options,
                                               const struct mp_terminal *terminal);
void mp_view_snapshot_free(struct mp_view_snapshot *snapshot); /* accepts NULL */

enum { MP_SNAPSHOT_UNSORTED = -1 };
/* Returns the rows that contain text, ignoring case, sorted by a column: numbers descending and
 * names ascending, unless reversed. The caller owns the array, which borrows the rows. */
GPtrArray *mp_view_snapshot_select(const struct mp_view_snapshot *snapshot, const char *text,
                                   int column, bool reversed);
