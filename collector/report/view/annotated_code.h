/* annotated_code.h: prints hot lines or instructions for people, function by function and among
 * their neighbours. It borrows all that it is given. Use from the query's thread. */
#pragma once

#include "report/code/code_files.h"
#include "report/output/table.h"
#include "report/output/terminal.h"

/* A line whose source is shown, or else an instruction. */
struct mp_code_place {
    const struct mp_frame *frame;
    const struct mp_location *location; /* one of those with this frame */
    const struct mp_source_file *source;
    const struct mp_module_file *module; /* NULL for a line */
    uint64_t address;                    /* 0 for a line, and for a function that has only a name */
};

struct mp_hot_place {
    const struct mp_code_place *place;
    struct mp_cell share, waiting;
    char *remark; /* its object and pattern; may be empty */
    /* Of its whole function. The highest rank is printed first. */
    double function_percent, function_rank;
};

/* Reorders the array of struct mp_hot_place. */
void mp_annotated_code_print(const struct mp_terminal *terminal, GArray *hot);
