/* source_text.h: a source file, read into memory and split into lines. The path and the contents
 * are untrusted. The caller owns an mp_source_text. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_source_text {
    int64_t modified_ns, changed_ns; /* mtime and ctime, since 1970 */
    char *bytes;                     /* with a NUL after them */
    uint32_t line_count;
    uint32_t *starts; /* of each line, and then the end of the last */
};

/* NULL, with errno set, unless it is a readable regular file: EINVAL for another kind of file, and
 * EFBIG for one that is too large to be source. */
struct mp_source_text *mp_source_text_read(const char *path);
void mp_source_text_free(struct mp_source_text *text); /* accepts NULL */

/* A line from 1 to line_count, as valid UTF-8 and without its end; only the start of a very long
 * one. The caller frees it with g_free. */
char *mp_source_text_line(const struct mp_source_text *text, uint32_t line);
bool mp_source_text_is_cut(const struct mp_source_text *text, uint32_t line);
