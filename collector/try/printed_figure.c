#include "try/printed_figure.h"

#include <string.h>

#define DIGITS "0123456789"

GRegex *mp_output_pattern(const char *option, const char *pattern, struct mp_error *err)
{
    g_autoptr(GError) error = NULL;
    GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, &error);
    if (!regex)
        mp_fail(err, NULL, "%s takes a regular expression: %s", option, error->message);
    return regex;
}

/* Programs such as wrk, and all in Go, choose the unit to suit the value. */
static void convert_unit(struct mp_printed_figure *figure)
{
    static const struct {
        const char *unit, *base;
        double factor;
    } units[] = {{"ns", "s", 1e-9}, {"us", "s", 1e-6}, {"µs", "s", 1e-6}, {"ms", "s", 1e-3},
                 {"k", "", 1e3},    {"K", "", 1e3},    {"M", "", 1e6},    {"G", "", 1e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_equal(figure->unit, units[i].unit)) {
            figure->value *= units[i].factor;
            g_strlcpy(figure->unit, units[i].base, sizeof figure->unit);
        }
    }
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

/* Returns the end of the number. Minutes and hours may come first: 1m2.5s, or 1:02.5. */
static const char *read_figure(const char *line, const char *digit,
                               struct mp_printed_figure *figure)
{
    const char *start = digit;
    start -= start > line && start[-1] == '.' && (start - 1 == line || start[-2] != '.');
    const char *end = read_number(start, &figure->value);
    while (*end && strchr("hm:", *end) && g_ascii_isdigit(end[1])) {
        double part;
        end = read_number(end + 1, &part);
        figure->value = 60 * figure->value + part;
    }
    if (start > line && start[-1] == '-' && (start - 1 == line || start[-2] == ' '))
        figure->value = -figure->value;
    const char *unit = end + (*end == ' ');
    size_t letters = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z "µ");
    g_strlcpy(figure->unit, unit, MIN(letters + 1, sizeof figure->unit));
    convert_unit(figure);
    return end;
}

/* The first or the last number that begins in the range. Digits within a word, as in p99, are none.
 */
static bool find_figure(const char *line, const char *start, const char *end, bool takes_last,
                        struct mp_printed_figure *figure)
{
    bool found = false;
    for (const char *at = start; at < end && (takes_last || !found);) {
        bool begins = g_ascii_isdigit(*at) && (at == start || !g_ascii_isalnum(at[-1]));
        found |= begins;
        at = begins ? read_figure(line, at, figure) : at + 1;
    }
    return found;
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
    bool is_literal = !strpbrk(g_regex_get_pattern(pattern), "\\[*+");
    return (!is_literal && find_figure(line, start, end, !has_group, figure)) ||
           find_figure(line, end, end + strcspn(end, "\r\n"), false, figure) ||
           find_figure(line, line, start, true, figure);
}

bool mp_printed_figure_read(const GRegex *pattern, const struct mp_run_output *output,
                            struct mp_printed_figure *figure)
{
    g_autoptr(GString) text = mp_run_output_text(output);
    g_autoptr(GMatchInfo) match = NULL;
    bool found = false;
    for (g_regex_match_full(pattern, text->str, (gssize)text->len, 0, 0, &match, NULL);
         g_match_info_matches(match); g_match_info_next(match, NULL))
        found |= read_match(text->str, match, figure);
    return found;
}
