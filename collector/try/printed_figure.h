/* printed_figure.h: reads the figure for --metric from a run's output. Keeps no state. */
#pragma once

#include "try/run_output.h"
#include "util/error.h"

struct mp_printed_figure {
    double value;
    char unit[16]; /* the letters after it; "s" for a time in parts of a second, as it is converted
                    */
};

/* For patterns that are to match a program's output, whatever its encoding. NULL on failure. */
GRegex *mp_output_pattern(const char *option, const char *pattern, struct mp_error *err);
/* From the last match that has a number: that of its first group, or else the last one in it. If
 * the match is only a label, the next number on its line, or else the one before. */
bool mp_printed_figure_read(const GRegex *pattern, const struct mp_run_output *output,
                            struct mp_printed_figure *figure);
