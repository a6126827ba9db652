#include "try/output_check.h"

#include "try/printed_figure.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#define NUMBER "[ \\t]*(?<![\\w.])\\d[\\d,]*(?:\\.\\d+)?(?:e[-+]?\\d+)?"
#define PER_SECOND "(?:/s(?:ec(?:ond)?)?|per sec(?:ond)?)\\b"
#define BEFORE_ITS_UNIT                                                                            \
    NUMBER "(?= ?\\(?(?:(?:[nmu]|\xc2\xb5)?s(?:ec(?:ond)?s?)?\\b|[a-z]* ?" PER_SECOND "))"
#define AFTER_ITS_LABEL                                                                            \
    "(?:\\b(?:(?:run)?time|elapsed|took|duration)\\b|" PER_SECOND                                  \
    ")(?:[^\\d\\n,;]{0,24}?[:=])?\\K" NUMBER

#define MIDDLE "[middle of "

struct mp_output_check {
    const GPtrArray *ignored;
    const GRegex *metric;
    GRegex *timing;
    GPtrArray *agreed; /* of GBytes, in the first run's order; NULL before that run */
    bool is_whole;     /* the plain runs agree on everything */
};

struct mp_output_check *mp_output_check_new(const GPtrArray *ignored, const GRegex *metric)
{
    struct mp_output_check *check = g_new0(struct mp_output_check, 1);
    check->ignored = ignored;
    check->metric = metric;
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

static void add_line(const struct mp_output_check *check, GPtrArray *lines, const char *start,
                     size_t bytes)
{
    for (guint i = 0; i < check->ignored->len; i++) {
        if (g_regex_match_full(check->ignored->pdata[i], start, (gssize)bytes, 0, 0, NULL, NULL))
            return;
    }
    g_autoptr(GString) line = g_string_new_len(start, (gssize)bytes);
    if (check->metric)
        mp_printed_figure_mask(check->metric, line);
    g_autofree char *masked =
        strlen(line->str) < line->len
            ? NULL
            : g_regex_replace_literal(check->timing, line->str, -1, 0, " #", 0, NULL);
    if (masked)
        g_string_assign(line, masked);
    g_ptr_array_add(lines, g_bytes_new(line->str, line->len));
}

static void add_lines(const struct mp_output_check *check, GPtrArray *lines, const GString *text,
                      size_t from)
{
    const char *end = text->str + text->len;
    for (const char *line = text->str + from, *next; line < end; line = next) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        add_line(check, lines, line, (size_t)(next - line));
    }
}

static GPtrArray *split(const struct mp_output_check *check, const struct mp_run_output *output)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct mp_output_middle middle = mp_run_output_middle(output);
    g_autofree char *summary = g_strdup_printf(MIDDLE "%" PRIu64 " bytes, with the checksum %08x]",
                                               middle.bytes, middle.checksum);
    add_lines(check, lines, output->head, 0);
    if (middle.bytes > 0)
        add_line(check, lines, summary, strlen(summary));
    add_lines(check, lines, output->tail, middle.bytes - output->dropped.bytes);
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

bool mp_output_check_learn(struct mp_output_check *check, const struct mp_run_output *plain)
{
    g_autoptr(GPtrArray) lines = split(check, plain);
    if (!check->agreed) {
        check->agreed = g_steal_pointer(&lines);
        check->is_whole = true;
        return true;
    }
    check->is_whole &= first_difference(check->agreed, lines) < 0;
    g_autoptr(GHashTable) counts = count_lines(lines);
    bool keeps_middle = true;
    for (guint i = check->agreed->len; i-- > 0;) {
        if (take_line(counts, check->agreed->pdata[i]))
            continue;
        gsize bytes;
        const char *line = g_bytes_get_data(check->agreed->pdata[i], &bytes);
        keeps_middle &= bytes < strlen(MIDDLE) || memcmp(line, MIDDLE, strlen(MIDDLE)) != 0;
        g_ptr_array_remove_index(check->agreed, i);
    }
    return keeps_middle;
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
