/* site_rows.h: the rows of the table `site`, by which SQL names a site as a report does. A name
 * can depend on all of a capture's stacks, so they are all worked out anew from what it holds. */
#ifndef MP_CAPTURE_SITE_ROWS_H
#define MP_CAPTURE_SITE_ROWS_H

#include "base/error.h"
#include "capture/rows.h"

bool mp_site_rows_add(struct mp_rows *rows, const char *path, struct mp_error *err);

#endif
