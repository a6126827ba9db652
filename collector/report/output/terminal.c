#include "report/output/terminal.h"

#include "report/output/append.h"

#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 80, MIN_WIDTH = 20, MAX_WIDTH = 10000 };

#define HANGING_INDENT "  "

static size_t detect_width(int fd, bool is_terminal)
{
    struct winsize size;
    if (is_terminal && ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return MAX(size.ws_col, MIN_WIDTH);
    const char *columns = g_getenv("COLUMNS");
    guint64 width = 0;
    if (columns && g_ascii_string_to_unsigned(columns, 10, MIN_WIDTH, MAX_WIDTH, &width, NULL))
        return width;
    return is_terminal ? DEFAULT_WIDTH : SIZE_MAX;
}

struct mp_terminal mp_terminal_detect(FILE *out)
{
    bool is_terminal = isatty(fileno(out));
    const char *no_color = g_getenv("NO_COLOR");
    return (struct mp_terminal){
        .out = out,
        .width = detect_width(fileno(out), is_terminal),
        .colour =
            is_terminal && !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .unicode = g_get_charset(NULL),
    };
}

static bool is_harmless(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* Tests eight bytes at once for being printable ASCII. */
static bool is_plain_word(const char *text)
{
    const uint64_t each = UINT64_MAX / UINT8_MAX;
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    /* A byte's top bit ends up set if it was below the space, or above the tilde. */
    return (((word - each * ' ') | (word + each) | word) & each * 0x80) == 0;
}

size_t mp_terminal_plain_length(const char *text, size_t length)
{
    const size_t word = sizeof(uint64_t);
    size_t plain = 0;
    while (plain + word <= length && is_plain_word(text + plain))
        plain += word;
    if (length >= word && plain + word > length && is_plain_word(text + length - word))
        return length;
    while (plain < length && text[plain] >= ' ' && text[plain] <= '~')
        plain++;
    return plain;
}

void mp_terminal_escape(GString *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        size_t length = mp_terminal_plain_length(text, end - text);
        mp_append_bytes(out, text, length);
        text += length;
        if (text == end)
            break;
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(character) || character < ' ' || character == 0x7f) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        length = g_utf8_next_char(text) - text;
        if (is_harmless(character))
            mp_append_bytes(out, text, length);
        else
            g_string_append_printf(out, "\\u%04x", character);
        text += length;
    }
}

static size_t character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

size_t mp_terminal_width(const char *text)
{
    size_t width = mp_terminal_plain_length(text, strlen(text));
    for (text += width; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

const char *mp_terminal_skip(const char *text, size_t width)
{
    for (; *text && character_width(text) <= width; text = g_utf8_next_char(text))
        width -= character_width(text);
    return text;
}

void mp_terminal_elide(const struct mp_terminal *terminal, GString *text, size_t width)
{
    size_t whole = mp_terminal_width(text->str);
    if (whole <= width)
        return;
    const char *mark = terminal->unicode ? "…" : "..";
    size_t room = width - MIN(width, mp_terminal_width(mark)), tail_width = room / 2;
    const char *head_end = mp_terminal_skip(text->str, room - tail_width);
    const char *tail = mp_terminal_skip(text->str, whole - tail_width);
    if (mp_terminal_width(tail) > tail_width) /* a wide character lies across the cut */
        tail = g_utf8_next_char(tail);
    gssize position = head_end - text->str;
    g_string_insert(g_string_erase(text, position, tail - head_end), position, mark);
}

void mp_terminal_append_styled(const struct mp_terminal *terminal, GString *out, const char *style,
                               const char *text)
{
    if (terminal->colour && *style)
        g_string_append_printf(out, "%s%s\033[0m", style, text);
    else
        mp_append(out, text);
}

/* A word longer than the line stays whole, so that a path can still be copied. */
static char *find_break(char *text, size_t width)
{
    size_t fitting = mp_terminal_skip(text, width) - text;
    if (text[fitting] == '\0')
        return NULL;
    char *space = memrchr(text, ' ', fitting + 1);
    return space ? space : strchr(text, ' ');
}

void mp_terminal_say(const struct mp_terminal *terminal, const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) lines = g_string_new(NULL);
    mp_terminal_escape(text, raw);
    for (char *line = text->str; line;) {
        const char *indent = line == text->str ? "" : HANGING_INDENT;
        char *rest = find_break(line, terminal->width - strlen(indent));
        if (rest)
            *rest++ = '\0';
        mp_terminal_append_styled(terminal, g_string_append(lines, indent), style, line);
        mp_append(lines, "\n");
        line = rest;
    }
    fputs(lines->str, terminal->out);
}

void mp_terminal_print_warnings(const struct mp_terminal *terminal, const GPtrArray *warnings)
{
    for (size_t i = 0; i < warnings->len; i++)
        mp_terminal_say(terminal, MP_STYLE_WARNING, "warning: %s",
                        (const char *)warnings->pdata[i]);
}
