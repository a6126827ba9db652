/* terminal.h: putting untrusted text in front of a person. */
#ifndef MP_TERMINAL_H
#define MP_TERMINAL_H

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
/* Appends text, spelling out as \x1b or \u202e whatever a terminal would act on. */
void mp_terminal_escape(GString *out, const char *text);
/* The rest take text that has been escaped. */
size_t mp_terminal_width(const char *text);
/* Shortens text to at most width columns by cutting out its middle. */
void mp_terminal_elide(const struct mp_terminal *terminal, GString *text, size_t width);
void mp_terminal_append_styled(const struct mp_terminal *terminal, GString *out, const char *style,
                               const char *text);

/* Escapes and prints a paragraph, broken at spaces to fit. */
void mp_terminal_say(const struct mp_terminal *terminal, const char *style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

#endif
