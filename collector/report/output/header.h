/* header.h: the lines around a table that say what was measured, and how far to trust it. */
#ifndef MP_FORMAT_HEADER_H
#define MP_FORMAT_HEADER_H

#include "format/terminal.h"
#include "profile/query.h"

void mp_header_print(const struct mp_query *query, const struct mp_terminal *terminal);
void mp_header_print_warnings(const struct mp_query *query, const struct mp_terminal *terminal);

#endif
