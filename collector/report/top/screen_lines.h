/* screen_lines.h: lays a sheet out as lines of text. Each function appends strings that the array
 * owns. */
#ifndef MP_SCREEN_LINES_H
#define MP_SCREEN_LINES_H

#include "report/top/view_snapshot.h"

/* Whether people see the column: it has a title, and something in it. */
bool mp_lines_shows_column(const struct mp_sheet *sheet, size_t column);
/* The titles, with a mark at the sorted column, then one line for each row. */
void mp_lines_add_table(GPtrArray *lines, const struct mp_sheet *sheet, const GPtrArray *rows,
                        int sorted_column, const struct mp_terminal *terminal);
/* All that is known of one row, a field to a line. */
void mp_lines_add_fields(GPtrArray *lines, const struct mp_sheet *sheet,
                         const struct mp_sheet_row *row);

#endif
