/* site_rows.h: the rows of the table `site`, by which SQL names a site as a report does. A name
 * can depend on all of a capture's stacks, so they are all worked out anew from what it holds. */
#ifndef MP_SITE_ROWS_H
#define MP_SITE_ROWS_H

#include "capture/row_buffer.h"
#include "util/error.h"

/* Errors call the capture by its path. */
bool mp_site_rows_add(struct mp_rows *rows, sqlite3 *db, const char *path, struct mp_error *err);

#endif
