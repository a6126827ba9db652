/* shell_words.h: spells a command as it would be typed. Keeps no state. */
#pragma once

/* Quotes only the words that need it. The list is NULL-terminated; the caller frees the result. */
char *mp_shell_join(char *const *words);
