/* output_file.h: the -o of a command that otherwise writes to standard output. An existing file is
 * replaced only once the new one is complete. The state is global: use it once, from one thread. */
#pragma once

#include "util/error.h"

/* Redirects standard output to path; NULL and "-" change nothing. A new file can be read only by
 * those who can read all the captures, a NULL-terminated list. Refuses to replace a capture, which
 * unlike a report cannot be made again. */
bool mp_output_file_open(const char *path, const char *const *captures, struct mp_error *err);
/* Flushes standard output, and renames the temporary file to its final name. */
bool mp_output_file_commit(struct mp_error *err);
/* Removes the temporary file, unless it was committed. */
void mp_output_file_close(void);
