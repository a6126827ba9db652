/* table.h: what a view or a comparison produces, whatever the format: typed columns, then rows of
 * cells. Tables and cells own nothing. Use a sink from one thread at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { MP_MAX_COLUMNS = 48, MP_REAL_DIGITS = 15 };

enum mp_cell_type {
    MP_CELL_COUNT,     /* number, as an amount */
    MP_CELL_ID,        /* number, as a label: a pid */
    MP_CELL_BYTES,     /* number */
    MP_CELL_ADDRESS,   /* number */
    MP_CELL_INSTANT,   /* number: nanoseconds on the capture's clock */
    MP_CELL_FLAG,      /* number: 0 or 1 */
    MP_CELL_PERCENT,   /* real */
    MP_CELL_MEAN,      /* real */
    MP_CELL_BAR,       /* real: a percentage, drawn as a bar */
    MP_CELL_REAL,      /* real, of any sign and size: written to MP_REAL_DIGITS */
    MP_CELL_FORMATTED, /* text: a number that is formatted already; only for people */
    /* The types above are numbers, and those below are text. */
    MP_CELL_TEXT,    /* text */
    MP_CELL_SYMBOL,  /* text: a C++ or Rust name, shortened for people if it is long */
    MP_CELL_SYMBOLS, /* list of symbols */
};

static inline bool mp_cell_type_is_text(enum mp_cell_type type)
{
    return type >= MP_CELL_TEXT;
}

static inline bool mp_cell_type_is_real(enum mp_cell_type type)
{
    return type >= MP_CELL_PERCENT && type <= MP_CELL_REAL;
}

struct mp_column {
    const char *key;   /* in JSON and CSV; NULL if the column is only for people */
    const char *title; /* in text; NULL if the column is only for programs */
    enum mp_cell_type type;
};

struct mp_cell {
    bool known;
    bool upper_bound, lower_bound;
    /* For people, on a percentage: a mark, and a range to show in its place if high is not 0. */
    bool is_estimate;
    float low, high;
    union {
        uint64_t number;
        double real;
        const char *text;
        const GPtrArray *list;
    };
    const char *brief; /* for people, in place of text; may be NULL */
    const char *aside; /* for people: a detail that tells similar rows apart; may be NULL */
};

struct mp_table {
    const struct mp_column *columns;
    size_t column_count;
    uint64_t omitted_rows; /* those left out by --top */
    const char *note;      /* such as why there are no rows; may be NULL */
};

/* Writes tables in one format. Call begin, row for each row, then end; a view that fails midway
 * leaves out the end. A sink for people takes several tables: call begin for each, and end once.
 * Tables are borrowed until end, and cells during the call. */
struct mp_sink {
    void (*begin)(struct mp_sink *sink, const struct mp_table *table);
    void (*row)(struct mp_sink *sink, const struct mp_cell *cells);
    void (*end)(struct mp_sink *sink);
    void (*free)(struct mp_sink *sink);
    bool for_people; /* it shows the columns with titles, and the asides */
    FILE *out; /* if not NULL, a view may print here between begin and end, in place of rows */
};

static inline struct mp_cell mp_cell_number_if(bool known, uint64_t number)
{
    return (struct mp_cell){.known = known, .number = number};
}

static inline struct mp_cell mp_cell_number(uint64_t number)
{
    return mp_cell_number_if(true, number);
}

static inline struct mp_cell mp_cell_real_if(bool known, double real)
{
    return (struct mp_cell){.known = known, .real = real};
}

/* NULL gives a cell that is not known. */
static inline struct mp_cell mp_cell_text(const char *text)
{
    return (struct mp_cell){.known = text != NULL, .text = text};
}

static inline struct mp_cell mp_cell_list(const GPtrArray *list)
{
    return (struct mp_cell){.known = true, .list = list};
}
