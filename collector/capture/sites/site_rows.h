/* site_rows.h: the rows of the table `site`, which give each allocation site the same name in SQL
 * as in a report. A name can depend on all of a capture's stacks, so all rows are worked out anew
 * each time, at a cost that grows with the number of stacks. */
#pragma once

#include "capture/db_writer.h"

/* Closes the profile. Returns false if it is NULL, because it could not be loaded. */
bool mp_site_rows_add(struct mp_rows *rows, struct mp_profile *profile);
/* Brings the table up to date in a capture that is being recorded. */
bool mp_site_rows_commit(struct mp_db_writer *writer, struct mp_error *err);
