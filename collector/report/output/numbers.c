#include "report/output/numbers.h"

#include "report/output/append.h"

#include <math.h>

/* Enough for one sample in a hundred million to be more than 0 percent. */
enum { DECIMALS = 6, DECIMAL_SCALE = 1000000 };

static inline void append_digits(GString *out, uint64_t value, unsigned base, int min_digits)
{
    char digits[20];
    char *end = digits + sizeof digits, *start = end;
    do {
        *--start = "0123456789abcdef"[value % base];
        value /= base;
    } while (value > 0 || end - start < min_digits);
    mp_append_bytes(out, start, end - start);
}

static void append_real(GString *out, double real)
{
    uint64_t scaled = llround(real * DECIMAL_SCALE), fraction = scaled % DECIMAL_SCALE;
    int decimals = DECIMALS;
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    append_digits(out, scaled / DECIMAL_SCALE, 10, 1);
    mp_append(out, ".");
    append_digits(out, fraction, 10, decimals);
}

void mp_number_append_seconds(GString *out, int64_t ns)
{
    uint64_t us = (ns < 0 ? -(uint64_t)ns : (uint64_t)ns) / 1000;
    if (ns < 0)
        mp_append(out, "-");
    append_digits(out, us / DECIMAL_SCALE, 10, 1);
    mp_append(out, ".");
    append_digits(out, us % DECIMAL_SCALE, 10, DECIMALS);
}

void mp_append_number(GString *out, enum mp_cell_type type, const struct mp_cell *cell)
{
    if (type == MP_CELL_FLAG)
        mp_append(out, cell->number ? "true" : "false");
    else if (type == MP_CELL_ADDRESS)
        append_digits(g_string_append(out, "0x"), cell->number, 16, 1);
    else if (type == MP_CELL_PERCENT || type == MP_CELL_MEAN || type == MP_CELL_BAR)
        append_real(out, cell->real);
    else
        append_digits(out, cell->number, 10, 1);
}
