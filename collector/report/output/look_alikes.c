#include "report/output/look_alikes.h"

#include "report/output/cell_text.h"

#include <string.h>

enum { CONTEXT_BYTES = 16, SHOWN_BYTES = 40 };

/* The first symbol, or in a table without any, the last column. */
size_t mp_table_subject(const struct mp_table *table)
{
    size_t subject = SIZE_MAX;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct mp_column *column = &table->columns[i];
        if (column->title && column->type == MP_CELL_SYMBOL)
            return i;
        if (column->title)
            subject = column->type == MP_CELL_TEXT ? i : SIZE_MAX;
    }
    return subject;
}

GHashTable *mp_look_alikes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

bool mp_look_alikes_add(GHashTable *seen, const char *symbol)
{
    g_autofree char *shorter = mp_symbol_shorten(symbol);
    const char *first = g_hash_table_lookup(seen, shorter ? shorter : symbol);
    if (!first)
        g_hash_table_insert(seen, g_strdup(shorter ? shorter : symbol), g_strdup(symbol));
    return first && strcmp(first, symbol) != 0;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

char *mp_look_alike_difference(const char *name, const char *other)
{
    size_t same = 0;
    while (name[same] && name[same] == other[same])
        same++;
    size_t start = same - MIN(same, CONTEXT_BYTES),
           end = start + strnlen(name + start, SHOWN_BYTES);
    while (start > 0 && continues_character(name[start]))
        start--;
    while (continues_character(name[end]))
        end++;
    return g_strdup_printf("%s%.*s%s", start ? ".." : "", (int)(end - start), name + start,
                           name[end] ? ".." : "");
}
