/* progress.h: one line on standard error that says how far slow work has come. It appears only on
 * a terminal, and only once the work has taken a second. Use from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_progress {
    const char *label;
    int64_t next_draw_us;
    bool enabled, visible;
};

/* Whether standard error is a terminal that can show the line. */
bool mp_progress_is_possible(void);
/* label, such as "naming samples", is borrowed until finish. */
void mp_progress_start(struct mp_progress *progress, const char *label);
/* A callback, cheap enough to call often. With a total of 0, only the label is shown. */
void mp_progress_update(void *progress, uint64_t done, uint64_t total);
/* Erases the line. A later update draws it again. */
void mp_progress_finish(struct mp_progress *progress);
