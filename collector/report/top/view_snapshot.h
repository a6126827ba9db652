/* sheet.h: one view of a capture, copied out as text, so that no reader keeps the capture open. */
#ifndef MP_SHEET_H
#define MP_SHEET_H

#include "report/output/terminal.h"
#include "report/view/view.h"

struct mp_sheet_cell {
    char *text;   /* escaped; a list has one item to a line */
    double value; /* for sorting numbers */
};

struct mp_sheet_row {
    char *name, *tid; /* as the filters take them; NULL if the view has no such column */
    guint rank;       /* in the view's own order */
    struct mp_sheet_cell cells[MP_MAX_COLUMNS];
};

struct mp_sheet {
    GPtrArray *header, *warnings; /* escaped lines */
    struct mp_column columns[MP_MAX_COLUMNS];
    size_t column_count;
    GPtrArray *rows;
    char *note; /* why there are no rows, or why the capture could not be read; may be NULL */
    GStringChunk *labels;
};

/* Never fails: what went wrong becomes the note. */
struct mp_sheet *mp_sheet_load(const char *path, const char *view_name,
                               const struct mp_query_options *options,
                               const struct mp_terminal *terminal);
void mp_sheet_free(struct mp_sheet *sheet); /* accepts NULL */

enum { MP_SHEET_OWN_ORDER = -1 };
/* The rows that contain text, whatever its case: numbers falling and names rising unless reversed.
 * The rows are borrowed. */
GPtrArray *mp_sheet_select(const struct mp_sheet *sheet, const char *text, int column,
                           bool reversed);

#endif
