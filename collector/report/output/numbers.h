/* numbers.h: numeric cells as programs read them. printf would take most of a long listing's time.
 */
#ifndef MP_NUMBERS_H
#define MP_NUMBERS_H

#include "report/output/table.h"

/* Appends a known cell of any type but text and lists. Addresses are in hexadecimal, with 0x. */
void mp_append_number(GString *out, enum mp_cell_type type, const struct mp_cell *cell);
/* To the microsecond. */
void mp_number_append_seconds(GString *out, int64_t ns);

#endif
