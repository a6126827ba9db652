#include "try/printed_figure.h"

#include <string.h>

#define DIGITS G_CSET_DIGITS
#define LETTERS G_CSET_a_2_z G_CSET_A_2_Z

GRegex *mp_output_pattern(const char *option, const char *pattern, struct mp_error *err)
{
    g_autoptr(GError) error = NULL;
    GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, &error);
    if (!regex)
        mp_fail(err, NULL, "%s takes a regular expression: %s", option, error->message);
    return regex;
}

/* Programs such as wrk, and all in Go, choose the unit to suit the value. */
static bool convert_unit(struct mp_printed_figure *figure)
{
    static const struct {
        const char *unit, *base;
        double factor;
    } units[] = {{"ns", "s", 1e-9},    {"us", "s", 1e-6},   {"µs", "s", 1e-6}, {"ms", "s", 1e-3},
                 {"s", "s", 1},        {"min", "s", 60},    {"k", "", 1e3},    {"K", "", 1e3},
                 {"M", "", 1e6},       {"G", "", 1e9},      {"B", "B", 1},     {"kB", "B", 1e3},
                 {"KB", "B", 1e3},     {"MB", "B", 1e6},    {"GB", "B", 1e9},  {"KiB", "B", 0x1p10},
                 {"MiB", "B", 0x1p20}, {"GiB", "B", 0x1p30}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_equal(figure->unit, units[i].unit)) {
            figure->value *= units[i].factor;
            g_strlcpy(figure->unit, units[i].base, sizeof figure->unit);
            return true;
        }
    }
    return false;
}

/* A comma before exactly three digits groups thousands, except after a 0. Any other is decimal. */
static const char *read_number(const char *text, double *value)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    for (;; text++) {
        size_t next_digits = *text ? strspn(text + 1, DIGITS) : 0;
        if (*text == ',' && next_digits == 3 && !g_str_equal(plain->str, "0"))
            continue;
        bool is_point = (*text == ',' || *text == '.') && next_digits && !strchr(plain->str, '.');
        bool is_exponent =
            (*text == 'e' || *text == 'E') &&
            (next_digits || (text[1] && strchr("+-", text[1]) && g_ascii_isdigit(text[2])));
        if (!is_point && !is_exponent && !g_ascii_isdigit(*text))
            break;
        g_string_append_c(plain, is_point ? '.' : *text);
        if (is_exponent)
            g_string_append_c(plain, *++text);
    }
    *value = g_ascii_strtod(plain->str, NULL);
    return text;
}

/* Minutes and hours may come first: 1m2.5s, 1:02.5 or 1 min 2.5 s. NULL if no number follows. */
static const char *next_sixtieths(const char *text)
{
    static const char *const separators[] = {":", "m", "h", "min", " min ", "min "};
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        size_t length = strlen(separators[i]);
        if (strncmp(text, separators[i], length) == 0 && g_ascii_isdigit(text[length]))
            return text + length;
    }
    return NULL;
}

static void read_figure(const char *line, const char *start, struct mp_printed_figure *figure)
{
    start -= start > line && start[-1] == '.' && (start - 1 == line || start[-2] != '.');
    const char *end = read_number(start, &figure->value);
    for (const char *next; (next = next_sixtieths(end)) != NULL;) {
        double part;
        end = read_number(next, &part);
        figure->value = 60 * figure->value + part;
    }
    if (start > line && start[-1] == '-' && (start - 1 == line || start[-2] == ' '))
        figure->value = -figure->value;
    const char *unit = end + (*end == ' ');
    size_t letters = strspn(unit, LETTERS "µ");
    g_strlcpy(figure->unit, unit, MIN(letters + 1, sizeof figure->unit));
    figure->start = start;
    figure->end = convert_unit(figure) ? unit + letters : end;
}

/* The first or the last number that begins in the range. Digits within a word, as in p99, are none.
 */
static bool find_figure(const char *line, const char *start, const char *end, bool takes_last,
                        struct mp_printed_figure *figure)
{
    bool found = false;
    for (const char *at = start; at < end && (takes_last || !found); at++) {
        if (g_ascii_isdigit(*at) && (at == start || !g_ascii_isalnum(at[-1]))) {
            read_figure(line, at, figure);
            found = true;
            at = figure->end - 1;
        }
    }
    return found;
}

/* A label may come before its number or after it. With one on each side, it must be clear which. */
static bool find_beside(const char *line, const char *start, const char *end,
                        struct mp_printed_figure *figure)
{
    struct mp_printed_figure before, after;
    bool has_before = find_figure(line, line, start, true, &before) &&
                      before.end + strcspn(before.end, ",;") >= start;
    bool has_after = find_figure(line, end, end + strcspn(end, ",;\r\n"), false, &after);
    if (has_before && has_after) {
        const char *sign = end - (end > start) + strcspn(end - (end > start), ":=");
        has_before = before.end == start;
        has_after = !has_before && sign < after.start && end + strcspn(end, LETTERS) > after.start;
    }
    if (has_before || has_after)
        *figure = has_before ? before : after;
    return has_before || has_after;
}

static bool read_match(const char *text, const GMatchInfo *match, struct mp_printed_figure *figure)
{
    const GRegex *pattern = g_match_info_get_regex(match);
    bool has_group = g_regex_get_capture_count(pattern) > 0;
    int first = -1, last = -1;
    if (!g_match_info_fetch_pos(match, has_group, &first, &last) || first < 0)
        return false;
    const char *start = text + first, *end = text + last, *line = start;
    while (line > text && line[-1] != '\n' && line[-1] != '\r')
        line--;
    /* Digits that the user typed, as in "Level 2", belong to the label. */
    bool takes_any_digit = g_regex_match_simple("\\\\[dSw]|(?<!\\\\)(\\[|\\.[*+])",
                                                g_regex_get_pattern(pattern), G_REGEX_RAW, 0);
    return (takes_any_digit && find_figure(line, start, end, !has_group, figure)) ||
           find_beside(line, start, end, figure);
}

static void remove_colours(GString *text)
{
    size_t kept = 0;
    for (size_t at = 0; at < text->len; at++) {
        if (text->str[at] == '\033' && text->str[at + 1] == '[')
            at += 2 + strspn(text->str + at + 2, DIGITS ";?");
        else
            text->str[kept++] = text->str[at];
    }
    g_string_truncate(text, kept);
}

/* Returns the figures, which point into the text. */
static GArray *find_all(const GRegex *pattern, GString *text)
{
    GArray *figures = g_array_new(FALSE, FALSE, sizeof(struct mp_printed_figure));
    g_autoptr(GMatchInfo) match = NULL;
    remove_colours(text);
    for (g_regex_match_full(pattern, text->str, (gssize)text->len, 0, 0, &match, NULL);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        struct mp_printed_figure figure;
        if (read_match(text->str, match, &figure))
            g_array_append_val(figures, figure);
    }
    return figures;
}

bool mp_printed_figure_read(const GRegex *pattern, const struct mp_run_output *output,
                            struct mp_printed_figure *figure)
{
    g_autoptr(GString) text = mp_run_output_text(output);
    g_autoptr(GArray) figures = find_all(pattern, text);
    if (figures->len > 0)
        *figure = g_array_index(figures, struct mp_printed_figure, figures->len - 1);
    return figures->len > 0;
}

void mp_printed_figure_mask(const GRegex *pattern, GString *line)
{
    g_autoptr(GArray) figures = find_all(pattern, line);
    const char *limit = line->str + line->len;
    for (guint i = figures->len; i-- > 0;) {
        const struct mp_printed_figure *figure =
            &g_array_index(figures, struct mp_printed_figure, i);
        if (figure->end > limit)
            continue;
        /* Its padding changes with its width. */
        for (limit = figure->start; limit > line->str && limit[-1] == ' ';)
            limit--;
        g_string_erase(line, limit - line->str, figure->end - limit);
    }
}
