/* formats.h: the table of output formats, which write the rows of any view or comparison. A new
 * format is one sink_*.c file and one entry in formats.c. Use from one thread at a time. */
#pragma once

#include "report/output/table.h"
#include "report/output/terminal.h"

#include <jansson.h>

/* What a format prints around the rows. */
struct mp_document {
    const void *subject; /* a query or a comparison, which the functions are given */
    /* For text. print_omitted follows a table that has omitted rows. */
    void (*print_header)(const void *subject, const struct mp_terminal *terminal);
    void (*print_omitted)(const struct mp_table *table, const struct mp_terminal *terminal);
    uint64_t (*start_ns)(const void *subject); /* NULL if no column holds instants */
    /* For JSON. */
    json_t *(*make_meta)(const void *subject, const struct mp_table *table);

    const GPtrArray *warnings;
    /* The style of `memprof diff`, which saves no room: JSON gives each value a line, CSV quotes
     * every text, and asides keep their template arguments. */
    bool verbose;
    /* Called before a table begins and before it ends, to erase a progress line. May be NULL. */
    void (*before_output)(void *context);
    void *context;
};

struct mp_streams {
    FILE *out;
    FILE *diagnostics; /* for the warnings, if the format has no place for them */
};

struct mp_format_sink {
    struct mp_sink sink;
    const struct mp_format *format;
    struct mp_document document;
    struct mp_streams streams;
    const struct mp_table *table; /* the one last begun */
    GString *line, *field;        /* scratch space */
    void *state;                  /* the format's own; starts as state_bytes of zeros */
};

struct mp_format {
    const char *name;
    void (*begin)(struct mp_format_sink *self);
    void (*row)(struct mp_format_sink *self, const struct mp_cell *cells);
    void (*end)(struct mp_format_sink *self);
    GDestroyNotify clear_state; /* may be NULL */
    size_t state_bytes;
    uint64_t default_top; /* 0 for all rows */
    bool for_people;
};

extern const struct mp_format mp_text_format, mp_json_format, mp_csv_format;
/* NULL-terminated. The first is the default. */
extern const struct mp_format *const mp_formats[];

/* Borrows what the arguments point to until sink->free. Write errors are left in the stream. */
struct mp_sink *mp_format_open(const struct mp_format *format, struct mp_document document,
                               struct mp_streams streams);

/* Pieces of JSON, for the meta object of a document. The caller owns each result. */

/* Invalid UTF-8 is replaced. NULL gives null. */
json_t *mp_json_text(const char *text);
/* An array of what convert makes of each text. */
json_t *mp_json_texts(const void *texts, size_t count, json_t *(*convert)(const char *text));
/* A row as an object, just as the JSON format writes it. */
json_t *mp_json_row(const struct mp_table *table, const struct mp_cell *cells);
