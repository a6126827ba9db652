#include "try/output_check.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#define NUMBER "[ \\t]*(?<![\\w.])\\d[\\d,]*(?:\\.\\d+)?(?:e[-+]?\\d+)?"
#define PER_SECOND "(?:/s(?:ec(?:ond)?)?|per sec(?:ond)?)\\b"
#define BEFORE_ITS_UNIT                                                                            \
    NUMBER "(?= ?\\(?(?:(?:[nmu]|\xc2\xb5)?s(?:ec(?:ond)?s?)?\\b|[a-z]* ?" PER_SECOND "))"
#define AFTER_ITS_LABEL                                                                            \
    "(?:\\b(?:(?:run)?time|elapsed|took|duration)\\b|" PER_SECOND ")[^\\d\\n,;]{0,24}?\\K" NUMBER

struct mp_output_check {
    const GPtrArray *ignored;
    GRegex *timing;
    GPtrArray *agreed; /* of GBytes, in the first run's order; NULL before that run */
    bool is_whole;     /* the plain runs agree on everything */
};

struct mp_output_check *mp_output_check_new(const GPtrArray *ignored)
{
    struct mp_output_check *check = g_new0(struct mp_output_check, 1);
    check->ignored = ignored;
    check->timing =
        g_regex_new(BEFORE_ITS_UNIT "|" AFTER_ITS_LABEL, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    return check;
}

void mp_output_check_free(struct mp_output_check *check)
{
    g_regex_unref(check->timing);
    g_clear_pointer(&check->agreed, g_ptr_array_unref);
    g_free(check);
}

static void add_line(const struct mp_output_check *check, GPtrArray *lines, const char *line,
                     size_t bytes)
{
    for (guint i = 0; i < check->ignored->len; i++) {
        if (g_regex_match_full(check->ignored->pdata[i], line, (gssize)bytes, 0, 0, NULL, NULL))
            return;
    }
    char *masked =
        memchr(line, '\0', bytes)
            ? NULL
            : g_regex_replace_literal(check->timing, line, (gssize)bytes, 0, " #", 0, NULL);
    g_ptr_array_add(lines,
                    masked ? g_bytes_new_take(masked, strlen(masked)) : g_bytes_new(line, bytes));
}

static GPtrArray *split(const struct mp_output_check *check, const struct mp_run_output *output)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const char *end = output->head->str + output->head->len;
    for (const char *line = output->head->str, *next; line < end; line = next) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        add_line(check, lines, line, (size_t)(next - line));
    }
    if (output->rest_bytes > 0) {
        char *rest = g_strdup_printf("[%" PRIu64 " more bytes, with the checksum %08x]",
                                     output->rest_bytes, output->rest_checksum);
        g_ptr_array_add(lines, g_bytes_new_take(rest, strlen(rest)));
    }
    return lines;
}

/* The index of the first line that differs, or that only one of them has; -1 if there is none. */
static int first_difference(const GPtrArray *a, const GPtrArray *b)
{
    guint index = 0;
    while (index < MIN(a->len, b->len) && g_bytes_equal(a->pdata[index], b->pdata[index]))
        index++;
    return index == MAX(a->len, b->len) ? -1 : (int)index;
}

static GHashTable *count_lines(const GPtrArray *lines)
{
    GHashTable *counts = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    for (guint i = 0; i < lines->len; i++) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, lines->pdata[i]));
        g_hash_table_insert(counts, lines->pdata[i], GUINT_TO_POINTER(count + 1));
    }
    return counts;
}

static bool take_line(GHashTable *counts, GBytes *line)
{
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, line));
    if (count > 0)
        g_hash_table_insert(counts, line, GUINT_TO_POINTER(count - 1));
    return count > 0;
}

void mp_output_check_learn(struct mp_output_check *check, const struct mp_run_output *plain)
{
    g_autoptr(GPtrArray) lines = split(check, plain);
    if (!check->agreed) {
        check->agreed = g_steal_pointer(&lines);
        check->is_whole = true;
        return;
    }
    check->is_whole &= first_difference(check->agreed, lines) < 0;
    g_autoptr(GHashTable) counts = count_lines(lines);
    for (guint i = check->agreed->len; i-- > 0;) {
        if (!take_line(counts, check->agreed->pdata[i]))
            g_ptr_array_remove_index(check->agreed, i);
    }
}

/* NULL past the last line, and for one that is not text. */
static char *quote(const GPtrArray *lines, guint index)
{
    gsize bytes = 0;
    const char *line = index < lines->len ? g_bytes_get_data(lines->pdata[index], &bytes) : NULL;
    return line && !memchr(line, '\0', bytes) ? mp_quotable_line(line, bytes) : NULL;
}

static char *describe(const char *changed, const char *plain)
{
    return changed && plain ? g_strdup_printf("has '%s' in place of '%s'", changed, plain)
           : changed        ? g_strdup_printf("has '%s' too", changed)
           : plain          ? g_strdup_printf("lacks '%s'", plain)
                            : g_strdup("differs");
}

char *mp_output_check_compare(const struct mp_output_check *check,
                              const struct mp_run_output *changed)
{
    g_autoptr(GPtrArray) lines = split(check, changed);
    int index = first_difference(check->agreed, lines);
    if (check->is_whole && index >= 0) {
        g_autofree char *theirs = quote(lines, index), *ours = quote(check->agreed, index);
        return describe(theirs, ours);
    }
    g_autoptr(GHashTable) counts = count_lines(lines);
    for (guint i = 0; i < check->agreed->len; i++) {
        if (!take_line(counts, check->agreed->pdata[i])) {
            g_autofree char *ours = quote(check->agreed, i);
            return describe(NULL, ours);
        }
    }
    return NULL;
}
