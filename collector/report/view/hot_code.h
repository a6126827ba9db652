/* hot_code.h: groups samples by the program's own line, or by instruction where that line's source
 * cannot be shown. The caller owns an mp_hot_code, which owns its places. Use from the query's
 * thread. */
#pragma once

#include "report/code/code_files.h"
#include "report/output/table.h"
#include "report/query/group_by.h"

/* A line whose source is shown, or else an instruction. */
struct mp_code_place {
    const struct mp_frame *frame;
    const struct mp_location *location; /* one of those with this frame; NULL without samples */
    const struct mp_source_file *source;
    const struct mp_module_file *module; /* NULL for a line */
    uint64_t address;                    /* 0 for a line, and for a function that has only a name */
};

struct mp_hot_place {
    const struct mp_code_place *place;
    struct mp_cell share, waiting;
    const struct mp_alloc_site *site; /* the main one; may be NULL */
    const struct mp_timing *timing;   /* may be NULL */
    /* Of its whole function. The highest rank comes first. */
    double function_percent, function_rank;
};

struct mp_hot_code;

struct mp_hot_code *mp_hot_code_new(struct mp_query *query);
void mp_hot_code_free(struct mp_hot_code *code);

/* Its context is the mp_hot_code. Use it once. */
struct mp_grouping mp_hot_code_grouping(struct mp_hot_code *code);
/* For a group that the grouping made, with its waiting. */
struct mp_hot_place mp_hot_code_place(const struct mp_hot_code *code,
                                      const struct mp_group_totals *group, bool ranks_by_waiting);
const struct mp_source_file *mp_hot_code_source(struct mp_hot_code *code,
                                                const struct mp_frame *frame);
/* The key of the frame's line, even if it has no samples. Its source must be shown. */
uint64_t mp_hot_code_line_key(struct mp_hot_code *code, const struct mp_frame *frame);
