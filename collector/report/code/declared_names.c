#include "report/code/declared_names.h"

#include "binary/symbol/scopes.h"

#include <string.h>

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum name_place { NOT_TELLING, IN_PLACE, ELSEWHERE, ABSENT, NAME_PLACES };

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)); at++) {
        if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
            return true;
    }
    return false;
}

/* A macro may make up a function's name: name(...) at the margin, NAME(...) anywhere, or in Rust
 * $name, name!(...) at the margin and #[derive(...)]. */
static bool may_expand_macro(const char *line)
{
    return g_regex_match_simple("^\\w+\\s*[(!]|\\b[A-Z][A-Z0-9_]+\\s*\\(|\\$\\w|^\\s*#\\[.*\\(",
                                line, 0, 0);
}

static enum name_place find_name(const struct mp_source_text *text,
                                 const struct mp_source_frame *declared)
{
    size_t length = strspn(declared->function, WORD_CHARACTERS);
    char after = declared->function[length];
    /* Operators, closures and the compiler's own functions are spelled otherwise in the source. */
    if (length == 0 || (after != '\0' && after != '<'))
        return NOT_TELLING;
    if (declared->line > text->line_count)
        return ELSEWHERE;
    g_autofree char *name = g_strndup(declared->function, length);
    g_autofree char *line = mp_source_text_line(text, declared->line);
    if (has_word(line, name))
        return IN_PLACE;
    if (may_expand_macro(line) || mp_source_text_is_cut(text, declared->line))
        return NOT_TELLING;
    return has_word(text->bytes, name) ? ELSEWHERE : ABSENT;
}

bool mp_declared_names_moved(const struct mp_source_text *text, const char *path,
                             const GArray *declarations)
{
    size_t counts[NAME_PLACES] = {0};
    for (guint i = 0; i < declarations->len && !counts[ELSEWHERE]; i++) {
        const struct mp_source_frame *declared =
            &g_array_index(declarations, struct mp_source_frame, i);
        if (strcmp(declared->file, path) == 0)
            counts[find_name(text, declared)]++;
    }
    /* A #define may rename a function, so absent names count only if none is in place. */
    return counts[ELSEWHERE] || (counts[ABSENT] && !counts[IN_PLACE]);
}
