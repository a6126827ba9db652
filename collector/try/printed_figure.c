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

static bool read_figure(const char *text, struct mp_printed_figure *figure)
{
    const char *start = text + strcspn(text, DIGITS "\n");
    if (!g_ascii_isdigit(*start))
        return false;
    start -= start > text && start[-1] == '.' && (start - 1 == text || start[-2] != '.');
    const char *end = read_number(start, &figure->value);
    if (start > text && start[-1] == '-' && (start - 1 == text || start[-2] == ' '))
        figure->value = -figure->value;
    /* As the shell's `time` prints it: 1m2.5s. */
    if (end[0] == 'm' && g_ascii_isdigit(end[1])) {
        double seconds;
        end = read_number(end + 1, &seconds);
        figure->value = 60 * figure->value + seconds;
    }
    end += *end == ' ';
    size_t letters = strspn(end, G_CSET_a_2_z G_CSET_A_2_Z "µ");
    g_strlcpy(figure->unit, end, MIN(letters + 1, sizeof figure->unit));
    convert_unit(figure);
    return true;
}

bool mp_printed_figure_read(const GRegex *pattern, const struct mp_run_output *output,
                            struct mp_printed_figure *figure)
{
    g_autoptr(GString) text = mp_run_output_text(output);
    g_autoptr(GMatchInfo) match = NULL;
    bool has_group = g_regex_get_capture_count(pattern) > 0, found = false;
    for (g_regex_match_full(pattern, text->str, (gssize)text->len, 0, 0, &match, NULL);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        int start = -1, end = -1;
        g_match_info_fetch_pos(match, has_group, &start, &end);
        if (start < 0)
            continue;
        /* A label, such as "p99:", may have digits of its own. */
        bool is_label = !has_group && !strpbrk(g_regex_get_pattern(pattern), "\\[");
        found |= read_figure(text->str + (is_label ? end : start), figure);
    }
    return found;
}
