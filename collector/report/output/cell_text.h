/* cell_text.h: turns cells into text, for people or for programs. These keep no state. */
#pragma once

#include "report/output/table.h"
#include "report/output/terminal.h"

/* For programs: a known cell of a number type. Addresses are in hexadecimal, with 0x. */
void mp_append_number(GString *out, enum mp_cell_type type, const struct mp_cell *cell);

/* For people: a known cell, escaped for a terminal. Instants are counted from start_ns. */
void mp_append_cell(const struct mp_terminal *terminal, uint64_t start_ns, GString *out,
                    enum mp_cell_type type, const struct mp_cell *cell);
void mp_append_symbol(GString *out, const char *symbol);
/* A long symbol without its template arguments, which the caller frees; NULL for any other. */
char *mp_symbol_shorten(const char *symbol);
