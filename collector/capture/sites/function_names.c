#include "capture/sites/function_names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* The length of an operator such as "operator<<" or "->" that starts here, or else 0. The angle
 * brackets in these do not open or close template arguments. */
static size_t operator_length(const char *at)
{
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "<", ">"};
    if (at[0] == '-' && at[1] == '>')
        return 2;
    if (at[0] != 'o' || !g_str_has_prefix(at, "operator"))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        if (g_str_has_prefix(at + strlen("operator"), symbols[i]))
            return strlen("operator") + strlen(symbols[i]);
    }
    return 0;
}

/* The '>' that closes the '<' at open; NULL if there is none. */
static const char *find_closing(const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at; at += MAX(operator_length(at), 1)) {
        depth += *at == '<';
        if (*at == '>' && --depth == 0)
            return at;
    }
    return NULL;
}

static void append_without_arguments(GString *out, const char *at, const char *end)
{
    while (at < end) {
        const char *closing = *at == '<' ? find_closing(at) : NULL;
        size_t length = MAX(operator_length(at), 1);
        if (!closing) {
            g_string_append_len(out, at, (gssize)length);
            at += length;
            continue;
        }
        if (g_str_has_suffix(out->str, "::")) /* Rust's "collect::<T>" */
            g_string_truncate(out, out->len - 2);
        at = closing + 1;
    }
}

/* Appends the type of "Type as Trait", or the trait for a type with no path, like "T" or "[u8]". */
static void append_rust_owner(GString *out, const char *start, const char *end)
{
    g_autoptr(GString) owner = g_string_new(NULL);
    append_without_arguments(owner, start, end);
    g_auto(GStrv) parts = g_strsplit(owner->str, " as ", 2);
    if (parts[0])
        g_string_append(out, parts[1] && !strstr(parts[0], "::") ? parts[1] : parts[0]);
}

/* A '<' there opens no arguments: "from <T as Clone>::clone", "f.<locals>.g (<stdin>:1)". */
static bool starts_name(const char *text, const char *at)
{
    return at == text || (strchr(" .(", at[-1]) && (at - 1 == text || at[-2] != '<'));
}

char *mp_name_without_templates(const char *name)
{
    GString *out = g_string_new(NULL);
    const char *rest = name;
    for (const char *at = name; *at; at += MAX(operator_length(at), 1)) {
        const char *closing = *at == '<' ? find_closing(at) : NULL;
        if (closing && starts_name(name, at)) {
            append_without_arguments(out, rest, at);
            if (g_str_has_prefix(closing, ">::"))
                append_rust_owner(out, at + 1, closing);
            else
                g_string_append_len(out, at, closing + 1 - at);
            rest = closing + 1;
        }
        at = closing ? closing : at;
    }
    append_without_arguments(out, rest, rest + strlen(rest));
    return g_string_free(out, false);
}

char *mp_name_plain(const char *name)
{
    char *plain = mp_name_without_templates(name);
    const char *scope = g_strrstr(plain, "::");
    char *last = plain + (scope ? scope + 2 - plain : 0);
    if (*last)
        last[1 + strcspn(last + 1, ".@(")] = '\0';
    return plain;
}

static bool starts_word(const char *at)
{
    return g_ascii_isupper(at[0]) && (g_ascii_islower(at[-1]) || g_ascii_islower(at[1]));
}

char **mp_name_words(const char *identifier)
{
    GPtrArray *words = g_ptr_array_new();
    for (const char *at = identifier; *at;) {
        const char *start = at++;
        if (!g_ascii_isalpha(*start))
            continue;
        while (g_ascii_isalpha(*at) && !starts_word(at))
            at++;
        g_ptr_array_add(words, g_ascii_strdown(start, at - start));
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}
