/* error.h: what failed and what to do about it. Only the command layer prints these. */
#pragma once

#include <stdbool.h>

struct mp_error {
    char message[512];  /* names the thing that failed and the value seen */
    const char *remedy; /* string literal; NULL when we have no good advice */
};

/* Fills *err without allocating. Always returns false, so callers can return it. */
bool mp_fail(struct mp_error *err, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
