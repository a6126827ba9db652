#include "util/shell_words.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

char *mp_shell_join(char *const *words)
{
    GString *command = g_string_new(NULL);
    for (char *const *word = words; *word; word++) {
        bool is_plain = **word && !strpbrk(*word, " \t\n'\"\\$`|&;<>()*?[]{}#~!");
        g_autofree char *quoted = is_plain ? g_strdup(*word) : g_shell_quote(*word);
        g_string_append_printf(command, "%s%s", word == words ? "" : " ", quoted);
    }
    return g_string_free(command, FALSE);
}
