/* judged_trace.h: a trace, with what the collector works out about each of its steps. The stages
 * run in the order given here. They keep no state, and allocate only for the call. */
#pragma once

#include "binary/arch.h"
#include "capture/latency_curve.h"
#include "memprof_trace.h"

struct mp_judged_instruction {
    struct mp_instruction_cost cost;
    bool is_ours; /* in libmemprof.so, so it takes no time */
};

/* The loads of one instruction, or its other accesses. */
struct mp_access_series {
    uint32_t count;
    /* With MP_ACCESS_STRIDE. In an unrolled loop, the stride is that from one copy of the
     * instruction to the next. */
    int64_t stride;
    uint32_t copies;
    uint32_t restarts;       /* steps against the stride, or far ahead of it */
    uint32_t longest_return; /* of those against it, in strides */
    uint32_t walk_lines;     /* between two restarts, in all traces so far; 0 where not known */
    uint32_t used_bytes;     /* the sum of its steps' */
    enum mp_access_pattern pattern;
};

struct mp_judged_step {
    struct mp_trace_step step;
    bool is_new_line;   /* the first access to its line, or the first since L1 lost that */
    bool is_hot;        /* an earlier trace has found that line cached */
    bool conflicts;     /* L1 lost its line for lack of room in one set */
    uint8_t used_bytes; /* of its line, by the whole trace */
    /* For the first access to a line, in cycles: how long the line takes from its level, how much
     * of that the prefetcher leaves to wait for, and for how long it holds up the lines behind it.
     */
    float extra, exposed, transfer;
    /* The cycles for which a sample would blame this step, and those that cached data would save.
     */
    float busy, waiting;
    /* The step whose line it waits for: itself, or an earlier store that has filled the queue. */
    uint32_t cause;
};

enum { MP_HISTORY_LINE_BITS = 14, MP_HISTORY_SERIES_BITS = 10 };

/* What one process's earlier traces accessed. Starts zeroed. For line_latency.c alone. */
struct mp_line_history {
    uint64_t traces;
    struct mp_seen_line {
        uint32_t tag;
        uint32_t hits; /* a bit for each time that it was seen, the latest lowest */
    } lines[1 << MP_HISTORY_LINE_BITS];
    struct mp_seen_series {
        uint32_t tag, lines, accesses, restarts, longest_return;
        uint64_t lowest, highest;
    } series[1 << MP_HISTORY_SERIES_BITS];
};

struct mp_judged_trace {
    const struct mp_record_trace *record;
    const struct mp_latency_curve *curve;
    struct mp_line_history *history;
    struct mp_judged_instruction *instructions;
    struct mp_access_series *series; /* two for each instruction: see mp_series_index */
    struct mp_judged_step *steps;    /* the record's, without the probes */
    uint32_t step_count;
    /* The steps before this do not count: the CPU had fetched for them when it was interrupted. */
    uint32_t first_counted;
    bool knows_hot_lines; /* there have been enough traces before it */
    double cycles;        /* that the counted steps take */
};

static inline uint32_t mp_series_index(const struct mp_trace_step *step)
{
    return 2U * step->instruction + (step->flags & MP_STEP_LOAD);
}

/* patterns.c: fills in the series, and the steps' used bytes. */
void mp_trace_find_patterns(struct mp_judged_trace *trace);
/* line_latency.c: turns noisy timings into each new line's latency, and sets first_counted. */
void mp_trace_find_latencies(struct mp_judged_trace *trace);
/* core_model.c: runs the steps on a model of an out-of-order core, once with those latencies and
 * once with none. Sets busy, waiting and cycles. */
void mp_trace_find_waiting(struct mp_judged_trace *trace);
