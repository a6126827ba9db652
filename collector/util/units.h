/* units.h: sizes, durations and counts as people write and read them. */
#pragma once

#include "util/error.h"

#include <stdint.h>

/* "4096", "64M", "64MiB", "1.5g". Every prefix is a power of 1024, in "MB" too. */
bool mp_parse_bytes(const char *text, uint64_t *bytes, struct mp_error *err);
/* "500ms", "2s", "1.5m", "1h"; also ns, us and d. A bare number is seconds. */
bool mp_parse_duration(const char *text, uint64_t *ns, struct mp_error *err);

/* Returned by value, so that mp_spell_bytes(n).text can be an argument to printf. */
struct mp_spelling {
    char text[32];
};
struct mp_spelling mp_spell_bytes(uint64_t bytes); /* "1.5 MiB" */
struct mp_spelling mp_spell_duration(uint64_t ns); /* "3.6 s", "12 ms" */
struct mp_spelling mp_spell_count(uint64_t count); /* "3,041" */
