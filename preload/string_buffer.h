/* string_buffer.h: builds short strings in the caller's buffer, where printf might allocate or use
 * much stack. Safe in any thread or signal handler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* False if it did not fit; the buffer then holds as much as did. */
static inline bool mp_string_append(char *buffer, size_t size, const char *more)
{
    size_t used = strlen(buffer);
    while (*more && used < size - 1)
        buffer[used++] = *more++;
    buffer[used] = '\0';
    return *more == '\0';
}

static inline bool mp_string_append_number(char *buffer, size_t size, uint32_t number)
{
    char digits[11] = {0};
    char *first = &digits[sizeof digits - 1];
    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) != 0);
    return mp_string_append(buffer, size, first);
}

/* The value of "NAME=value", or NULL if the entry is another variable's. */
static inline const char *mp_environment_value(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

/* The first value of that name, or fallback. Not getenv, which some shells replace. */
static inline const char *mp_environment_get(char *const environment[], const char *name,
                                             const char *fallback)
{
    for (char *const *entry = environment; entry && *entry; entry++) {
        const char *value = mp_environment_value(*entry, name);
        if (value)
            return value;
    }
    return fallback;
}
