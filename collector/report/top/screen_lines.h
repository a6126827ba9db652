/* screen_lines.h: lays a snapshot out as lines of text. Each function appends strings that the
 * array owns. */
#ifndef MP_SCREEN_LINES_H
#define MP_SCREEN_LINES_H

#include "report/top/view_snapshot.h"

/* Whether people see the column: it has a title, and something in it. */
bool mp_screen_shows_column(const struct mp_view_snapshot *snapshot, size_t column);
/* The titles, with a mark at the sorted column, then one line for each row. */
void mp_screen_add_table(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                         const GPtrArray *rows, int sorted_column,
                         const struct mp_terminal *terminal);
/* All that is known of one row, a field to a line. */
void mp_screen_add_fields(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                          const struct mp_snapshot_row *row);

#endif
