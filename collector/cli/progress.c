#include "cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum { QUIET_US = 1000000, REDRAW_US = 100000 };

#define ERASE_LINE "\r\033[K"

bool mp_progress_is_possible(void)
{
    return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void mp_progress_start(struct mp_progress *progress, const char *label)
{
    *progress = (struct mp_progress){
        .label = label,
        .next_draw_us = g_get_monotonic_time() + QUIET_US,
        .enabled = mp_progress_is_possible(),
    };
}

void mp_progress_update(void *context, uint64_t done, uint64_t total)
{
    struct mp_progress *progress = context;
    int64_t now_us = g_get_monotonic_time();
    if (!progress->enabled || now_us < progress->next_draw_us)
        return;
    progress->next_draw_us = now_us + REDRAW_US;
    progress->visible = true;
    if (total == 0)
        fprintf(stderr, ERASE_LINE "memprof: %s", progress->label);
    else
        fprintf(stderr, ERASE_LINE "memprof: %s, %.0f%%", progress->label,
                100.0 * (double)MIN(done, total) / (double)total);
}

void mp_progress_finish(struct mp_progress *progress)
{
    if (progress->visible)
        fputs(ERASE_LINE, stderr);
    progress->visible = false;
}
