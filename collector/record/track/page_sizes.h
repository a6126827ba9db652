/* page_sizes.h: records whether large, often sampled data lies on huge pages. Use from one thread.
 *
 * Only smaps tells, and reading it walks the page tables, which holds up the target's own mmap
 * calls. So it is read seldom, and never for a very large process. */
#pragma once

#include "record/track/tracker.h"

struct mp_page_sizes;

/* Borrows the writer. */
struct mp_page_sizes *mp_page_sizes_open(struct mp_writer *writer);
void mp_page_sizes_close(struct mp_page_sizes *sizes);

/* Takes each sample with an address, once it has been attributed. */
void mp_page_sizes_note(struct mp_page_sizes *sizes, const struct mp_process_handles *handles,
                        const struct mp_sample_row *sample);
