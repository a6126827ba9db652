/* screen_lines.h: formats a snapshot as lines of text, which the given array then owns. These keep
 * no state. */
#pragma once

#include "report/top/view_snapshot.h"

/* Whether the column is shown: it has a title, and some row has a value in it. */
bool mp_screen_shows_column(const struct mp_view_snapshot *snapshot, size_t column);
/* The titles, with a mark at the sorted column, then one line for each row. */
void mp_screen_add_table(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                         const GPtrArray *rows, int sorted_column,
                         const struct mp_terminal *terminal);
/* Every value of one row, each on its own line. */
void mp_screen_add_fields(GPtrArray *lines, const struct mp_view_snapshot *snapshot,
                          const struct mp_snapshot_row *row);
