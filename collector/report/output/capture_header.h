/* header.h: the lines around a table that say what was measured, and how far to trust it. */
#ifndef MP_CAPTURE_HEADER_H
#define MP_CAPTURE_HEADER_H

#include "report/output/terminal.h"
#include "report/query/query.h"

void mp_header_print(const struct mp_query *query, const struct mp_terminal *terminal);
void mp_header_print_warnings(const struct mp_query *query, const struct mp_terminal *terminal);

#endif
