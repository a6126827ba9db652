#include "report/html/count_grid.h"

struct mp_count_grid *mp_count_grid_new(size_t rows, size_t columns)
{
    struct mp_count_grid *grid = g_malloc0(sizeof *grid + rows * columns * sizeof *grid->cells);
    grid->rows = rows;
    grid->columns = columns;
    return grid;
}

json_t *mp_count_grid_json(const struct mp_count_grid *grid)
{
    json_t *cells = json_array();
    for (size_t i = 0, previous = 0; i < grid->rows * grid->columns; i++) {
        if (grid->cells[i] == 0)
            continue;
        json_array_append_new(cells, json_integer((json_int_t)(i - previous)));
        json_array_append_new(cells, json_integer((json_int_t)grid->cells[i]));
        previous = i;
    }
    return json_pack("{sI sI so}", "rows", (json_int_t)grid->rows, "columns",
                     (json_int_t)grid->columns, "cells", cells);
}
