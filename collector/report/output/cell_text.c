#include "report/output/cell_text.h"

#include "capture/sites/function_names.h"
#include "report/output/append.h"
#include "util/units.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

enum {
    LONG_SYMBOL_BYTES = 32,
    BAR_WIDTH = 20,
    /* Enough decimals for one sample in a hundred million to be more than 0 percent. */
    DECIMALS = 6,
    DECIMAL_SCALE = 1000000,
};

/* printf would take most of a long listing's time. */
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

static void append_fixed_point(GString *out, double real)
{
    uint64_t scaled = llround(real * DECIMAL_SCALE), fraction = scaled % DECIMAL_SCALE;
    int decimals = DECIMALS;
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    append_digits(out, scaled / DECIMAL_SCALE, 10, 1);
    mp_append(out, ".");
    append_digits(out, fraction, 10, decimals);
}

static void append_json_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    json_auto_t *value = json_real(real);
    size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(MP_REAL_DIGITS);
    mp_append_bytes(out, text, json_dumpb(value, text, sizeof text, flags));
}

static void append_seconds(GString *out, int64_t ns)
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
    else if (type == MP_CELL_REAL)
        append_json_real(out, cell->real);
    else if (mp_cell_type_is_real(type))
        append_fixed_point(out, cell->real);
    else
        append_digits(out, cell->number, 10, 1);
}

char *mp_symbol_shorten(const char *symbol)
{
    bool is_long = strchr(symbol, '<') && strlen(symbol) > LONG_SYMBOL_BYTES;
    return is_long ? mp_name_without_templates(symbol) : NULL;
}

void mp_append_symbol(GString *out, const char *symbol)
{
    g_autofree char *shorter = mp_symbol_shorten(symbol);
    mp_terminal_escape(out, shorter ? shorter : symbol);
}

void mp_append_cell(const struct mp_terminal *terminal, uint64_t start_ns, GString *out,
                    enum mp_cell_type type, const struct mp_cell *cell)
{
    if (cell->upper_bound)
        mp_append(out, terminal->unicode ? "≤" : "<=");
    if (cell->lower_bound)
        mp_append(out, ">=");
    switch (type) {
    case MP_CELL_COUNT:
        mp_append(out, mp_spell_count(cell->number).text);
        break;
    case MP_CELL_BYTES:
        mp_append(out, mp_spell_bytes(cell->number).text);
        break;
    case MP_CELL_INSTANT:
        append_seconds(out, (int64_t)(cell->number - start_ns));
        break;
    case MP_CELL_PERCENT:
        if (cell->high > 0)
            g_string_append_printf(out, "%.0f-%.0f%%", cell->low, cell->high);
        else
            g_string_append_printf(out, "%s%.1f%%", cell->is_estimate ? "~" : "", cell->real);
        break;
    case MP_CELL_MEAN:
        g_string_append_printf(out, "%.0f", cell->real);
        break;
    case MP_CELL_BAR:
        for (int i = 0; i < (int)(cell->real * BAR_WIDTH / 100 + 0.5); i++)
            mp_append(out, terminal->unicode ? "█" : "#");
        break;
    case MP_CELL_FORMATTED:
    case MP_CELL_TEXT:
        mp_terminal_escape(out, cell->brief ? cell->brief : cell->text);
        break;
    case MP_CELL_SYMBOL:
        mp_append_symbol(out, cell->brief ? cell->brief : cell->text);
        break;
    case MP_CELL_SYMBOLS:
        for (size_t i = 0; i < cell->list->len; i++)
            mp_append_symbol(g_string_append(out, i ? " < " : ""), cell->list->pdata[i]);
        break;
    default:
        mp_append_number(out, type, cell);
    }
}
