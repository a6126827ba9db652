/* formats.h: the table of output formats. Each is a sink for the rows of any view. */
#ifndef MP_FORMATS_H
#define MP_FORMATS_H

#include "report/output/table.h"
#include "report/query/query.h"

#include <stdio.h>

struct mp_streams {
    FILE *out;
    FILE *diagnostics; /* for the warnings, if the format has no place for them */
};

struct mp_format {
    const char *name;
    /* Borrows both arguments until sink->free. Write errors are left in the stream. */
    struct mp_sink *(*open)(const struct mp_query *query, struct mp_streams streams);
    uint64_t default_top; /* 0 for all rows */
};

extern const struct mp_format mp_text_format, mp_json_format, mp_csv_format;
/* NULL-terminated. The first is the default. */
extern const struct mp_format *const mp_formats[];

const struct mp_format *mp_format_find(const char *name); /* NULL if there is none */

#endif
