/* cell_text.h: cells as people read them, safe for a terminal. */
#ifndef MP_CELL_TEXT_H
#define MP_CELL_TEXT_H

#include "report/output/table.h"
#include "report/output/terminal.h"

/* Both append. The cell must be known; instants are counted from start_ns. */
void mp_append_symbol(GString *out, const char *symbol);
void mp_append_cell(const struct mp_terminal *terminal, uint64_t start_ns, GString *out,
                    enum mp_cell_type type, const struct mp_cell *cell);

#endif
