/* spool.h: keeps bytes in a nameless temporary file, since a recording may be larger than memory.
 * Start from a zeroed struct, and end with mp_spool_finish. Use from one thread at a time. */
#pragma once

#include "util/error.h"

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct mp_spool {
    FILE *file; /* made by the first append */
    uint64_t size;
    int error; /* the errno of the first failure, after which appends do nothing */
};

void mp_spool_append(struct mp_spool *spool, const void *bytes, size_t size);
/* Ends the spool, and returns what it holds. NULL on any failure; name is for that message. */
GMappedFile *mp_spool_finish(struct mp_spool *spool, const char *name, struct mp_error *err);
