/* printed_figure.h: reads the figure for --metric from a run's output. docs/try.md says which
 * number a pattern points to. Keeps no state. */
#pragma once

#include "try/run_output.h"
#include "util/error.h"

struct mp_printed_figure {
    double value;
    char unit[16]; /* the letters after it, less any prefix that the value was scaled by */
    const char *start, *end; /* for printed_figure.c alone */
};

/* For patterns that are to match a program's output, whatever its encoding. NULL on failure. */
GRegex *mp_output_pattern(const char *option, const char *pattern, struct mp_error *err);
/* From the last match that clearly points to a number. */
bool mp_printed_figure_read(const GRegex *pattern, const struct mp_run_output *output,
                            struct mp_printed_figure *figure);
/* Takes the figures out of a line. Also takes out its colours. */
void mp_printed_figure_mask(const GRegex *pattern, GString *line);
