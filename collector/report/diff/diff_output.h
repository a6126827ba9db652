/* diff_output.h: prints a comparison as tables, through any output format. Keeps no state. */
#pragma once

#include "report/diff/diff.h"
#include "report/output/formats.h"

extern const char *const mp_section_names[MP_SECTIONS + 1]; /* NULL-terminated */

struct mp_diff_output_options {
    const struct mp_format *format;
    bool hidden[MP_SECTIONS];
    uint64_t top; /* the most rows in a section; 0 for all */
};

/* Write errors are left in the stream. */
void mp_diff_print(const struct mp_diff *diff, const struct mp_diff_output_options *options,
                   struct mp_streams streams);
