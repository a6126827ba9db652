/* run_output.h: what a run wrote to one stream, in bounded memory. The struct owns its strings. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct mp_output_middle {
    uint64_t bytes;
    uint32_t checksum;
};

struct mp_run_output {
    GString *head; /* the first lines */
    size_t head_lines;
    struct mp_output_middle dropped; /* what came next */
    GString *tail;
};

void mp_run_output_init(struct mp_run_output *output);
void mp_run_output_clear(struct mp_run_output *output); /* accepts a zeroed one */
void mp_run_output_append(struct mp_run_output *output, const char *bytes, size_t count);
/* All between the head and the last lines, however the output arrived: what was dropped, and the
 * start of the tail. */
struct mp_output_middle mp_run_output_middle(const struct mp_run_output *output);
/* The head and the tail together, which the caller frees. */
GString *mp_run_output_text(const struct mp_run_output *output);
/* The last line that is not empty, made fit for a message; NULL for none. The caller frees it. */
char *mp_run_output_last_line(const struct mp_run_output *output);
/* The same for any line. */
char *mp_quotable_line(const char *bytes, size_t count);
