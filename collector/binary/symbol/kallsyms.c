#include "binary/symbol/kallsyms.h"

#include "util/search.h"

#include <glib.h>
#include <string.h>

/* The list gives no sizes, and code that was loaded later may lie in its gaps. */
enum { MAX_FUNCTION_BYTES = 128 << 10 };

struct kernel_symbol {
    uint64_t start;
    const char *name; /* NULL for data, which ends the function before it */
};

struct mp_kernel_names {
    char *text;
    GArray *symbols; /* by address */
};

static int compare_starts(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return MP_COMPARE(a->start, b->start);
}

/* "ffffffff81000000 T name\t[module]" */
static void add_line(GArray *symbols, char *line)
{
    char *rest;
    struct kernel_symbol symbol = {.start = g_ascii_strtoull(line, &rest, 16)};
    if (!symbol.start || strnlen(rest, 4) < 4)
        return;
    char *name = rest + 3;
    name[strcspn(name + 1, "\t.") + 1] = '\0'; /* also drops suffixes such as ".isra.0" */
    symbol.name = strchr("tTwW", rest[1]) ? name : NULL;
    g_array_append_val(symbols, symbol);
}

struct mp_kernel_names *mp_kernel_names_open(const char *path)
{
    struct mp_kernel_names *names = g_new0(struct mp_kernel_names, 1);
    names->symbols = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));
    g_file_get_contents(path, &names->text, NULL, NULL);
    for (char *rest = names->text, *line; (line = strsep(&rest, "\n")) != NULL;)
        add_line(names->symbols, line);
    g_array_sort(names->symbols, compare_starts);
    return names;
}

void mp_kernel_names_close(struct mp_kernel_names *names)
{
    if (!names)
        return;
    g_array_unref(names->symbols);
    g_free(names->text);
    g_free(names);
}

bool mp_kernel_names_are_hidden(const struct mp_kernel_names *names)
{
    return names->symbols->len == 0;
}

const char *mp_kernel_names_find(const struct mp_kernel_names *names, uint64_t address)
{
    const struct kernel_symbol *symbols = (const void *)names->symbols->data;
    size_t low = MP_COUNT_UP_TO(names->symbols, struct kernel_symbol, start, address);
    bool is_near = low > 0 && address - symbols[low - 1].start < MAX_FUNCTION_BYTES;
    return is_near ? symbols[low - 1].name : NULL;
}
