/* destination.h: the -o of a command that otherwise writes to standard output. A file is replaced
 * only by a whole successor. A process has one destination. */
#ifndef MP_OUTPUT_FILE_H
#define MP_OUTPUT_FILE_H

#include "util/error.h"

/* Leads standard output to path; NULL and "-" change nothing. A file gets no more readers than
 * each of the captures has, of which the list is NULL-terminated. A report can be made again, so it
 * may be replaced, but a capture may not. */
bool mp_output_file_open(const char *path, const char *const *captures, struct mp_error *err);
/* Flushes standard output, and puts the file in its place. */
bool mp_output_file_commit(struct mp_error *err);
/* Removes what was not committed. */
void mp_output_file_close(void);

#endif
