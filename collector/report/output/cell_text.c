#include "report/output/cell_text.h"

#include "capture/sites/function_names.h"
#include "report/output/append.h"
#include "report/output/numbers.h"
#include "util/units.h"

#include <string.h>

enum {
    LONG_SYMBOL = 32, /* in bytes; a longer one loses its template arguments */
    BAR_WIDTH = 20,
};

void mp_append_symbol(GString *out, const char *symbol)
{
    g_autofree char *shorter = strchr(symbol, '<') && strlen(symbol) > LONG_SYMBOL
                                   ? mp_name_without_templates(symbol)
                                   : NULL;
    mp_terminal_escape(out, shorter ? shorter : symbol);
}

void mp_append_cell(const struct mp_terminal *terminal, uint64_t start_ns, GString *out,
                    enum mp_cell_type type, const struct mp_cell *cell)
{
    if (cell->upper_bound)
        mp_append(out, terminal->unicode ? "≤" : "<=");
    switch (type) {
    case MP_CELL_COUNT:
        mp_append(out, mp_spell_count(cell->number).text);
        break;
    case MP_CELL_BYTES:
        mp_append(out, mp_spell_bytes(cell->number).text);
        break;
    case MP_CELL_INSTANT:
        mp_number_append_seconds(out, (int64_t)(cell->number - start_ns));
        break;
    case MP_CELL_PERCENT:
        g_string_append_printf(out, "%.1f%%", cell->real);
        break;
    case MP_CELL_MEAN:
        g_string_append_printf(out, "%.0f", cell->real);
        break;
    case MP_CELL_BAR:
        for (int i = 0; i < (int)(cell->real * BAR_WIDTH / 100 + 0.5); i++)
            mp_append(out, terminal->unicode ? "█" : "#");
        break;
    case MP_CELL_TEXT:
        mp_terminal_escape(out, cell->text);
        break;
    case MP_CELL_SYMBOL:
        mp_append_symbol(out, cell->text);
        break;
    case MP_CELL_SYMBOLS:
        for (size_t i = 0; i < cell->list->len; i++)
            mp_append_symbol(g_string_append(out, i ? " < " : ""), cell->list->pdata[i]);
        break;
    default:
        mp_append_number(out, type, cell);
    }
}
