/* terminal.h: shows untrusted text on a terminal: escapes, measures, shortens and wraps it. A
 * terminal borrows its stream. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct mp_terminal {
    FILE *out;
    size_t width; /* in columns; SIZE_MAX for a file or pipe, unless COLUMNS is set */
    bool colour, unicode;
};

#define MP_STYLE_PLAIN ""
#define MP_STYLE_BOLD "\033[1m"
#define MP_STYLE_DIM "\033[2m"
#define MP_STYLE_WARNING "\033[33m"

struct mp_terminal mp_terminal_detect(FILE *out);

/* How many of the first length bytes are printable ASCII. */
size_t mp_terminal_plain_length(const char *text, size_t length);
/* Appends text, with escapes such as \x1b or \u202e for whatever a terminal would act on. */
void mp_terminal_escape(GString *out, const char *text);
/* The next four take text that has been escaped. */
size_t mp_terminal_width(const char *text);
/* The end of the longest prefix of text that fits in width columns. */
const char *mp_terminal_skip(const char *text, size_t width);
/* Shortens text to at most width columns by cutting out its middle. */
void mp_terminal_elide(const struct mp_terminal *terminal, GString *text, size_t width);
void mp_terminal_append_styled(const struct mp_terminal *terminal, GString *out, const char *style,
                               const char *text);

/* Escapes and prints a paragraph, broken at spaces to fit. */
void mp_terminal_say(const struct mp_terminal *terminal, const char *style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Prints each string as a paragraph that starts with "warning: ". */
void mp_terminal_print_warnings(const struct mp_terminal *terminal, const GPtrArray *warnings);
