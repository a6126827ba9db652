/* grid.h: aligns rows of text under their titles, within the width of the terminal. The first rows
 * decide the layout, and later ones are streamed. Use a grid from one thread at a time. */
#pragma once

#include "report/output/table.h"
#include "report/output/terminal.h"

struct mp_grid;

struct mp_grid_cell {
    GString *text, *aside; /* escaped */
};

/* Borrows the table until it is freed. */
struct mp_grid *mp_grid_new(struct mp_terminal terminal, const struct mp_table *table);
void mp_grid_free(struct mp_grid *grid); /* accepts NULL */

/* Returns an empty cell for each column, to be filled before the next call. */
struct mp_grid_cell *mp_grid_add_row(struct mp_grid *grid);
/* Prints the rows that are still held back. */
void mp_grid_flush(struct mp_grid *grid);
