/* traces.c: turns a trace into rows: what each instruction's accesses to each object cost. */
#include "record/timing/calibration.h"
#include "record/timing/judged_trace.h"
#include "record/track/tracked_process.h"

enum {
    /* A recording with fewer samples and no trace is not worth the time of a calibration. */
    SAMPLES_BEFORE_CALIBRATION = 100,
    /* A process with less user time has too little waiting to be worth a warning. */
    UNTIMED_WARNING_MS = 250,
    MOST_CACHED_COSTS = 1 << 16,
    DOMINANT_PERCENT = 5,
    /* A single timing must not stand for the long pause after a whole trace. */
    MOST_LONE_NS = 4 * 1000 * 1000,
};

static void calibrate(struct mp_tracker *tracker)
{
    if (tracker->was_calibrated)
        return;
    tracker->was_calibrated = true;
    if (tracker->plan->is_live && mp_calibrate(&tracker->curve, tracker->max_memory_bytes))
        mp_writer_curve(tracker->writer, &tracker->curve);
}

static void warn_if_untimed(struct mp_tracked_process *process)
{
    static const char *const causes[MP_UNTIMED_COUNT + 1] = {
        [MP_UNTIMED_SECCOMP] = "it is under a seccomp filter",
        [MP_UNTIMED_SIGNAL] = "it handles SIGURG itself",
        [MP_UNTIMED_NO_MEMORY] = "it has no memory to spare",
        [MP_UNTIMED_NO_EXECUTION] = "it may not make code, or the CPU lacks XSAVE",
        [MP_UNTIMED_NO_SYSTEM_CALL] = "the kernel refuses move_pages or process_vm_writev",
        [MP_UNTIMED_COUNT] = "it takes SIGURG by raw system calls, or its signal stack is unsafe",
    };
    const struct mp_plan *plan = process->tracker->plan;
    bool is_silent = process->untimed != MP_UNTIMED_COUNT || !process->line_history;
    /* Without the library, there has been a warning of that. */
    if (plan->times_loads && process->library_end && is_silent &&
        ++process->untimed_samples == plan->frequency_hz * UNTIMED_WARNING_MS / 1000 + 1)
        mp_writer_warn(process->tracker->writer,
                       "the loads of %s could not be timed, since %s; its waiting is estimated",
                       process->name, causes[process->untimed]);
}

void mp_traces_note_sample(struct mp_tracked_process *process)
{
    if (++process->tracker->samples == SAMPLES_BEFORE_CALIBRATION)
        calibrate(process->tracker);
    warn_if_untimed(process);
}

static bool find_cost(struct mp_tracker *tracker, const struct mp_trace_instruction *instruction,
                      struct mp_instruction_cost *cost)
{
    g_autoptr(GBytes) code =
        g_bytes_new(instruction->bytes, MIN(instruction->length, sizeof instruction->bytes));
    const struct mp_instruction_cost *known = g_hash_table_lookup(tracker->costs, code);
    if (known) {
        *cost = *known;
        return true;
    }
    if (!mp_instruction_cost(instruction->bytes, g_bytes_get_size(code), cost))
        return false;
    if (g_hash_table_size(tracker->costs) == MOST_CACHED_COSTS)
        g_hash_table_remove_all(tracker->costs);
    return g_hash_table_insert(tracker->costs, g_steal_pointer(&code),
                               g_memdup2(cost, sizeof *cost));
}

/* False for a trace that makes no sense. */
static bool read_trace(const struct mp_tracked_process *process, struct mp_judged_trace *trace)
{
    const struct mp_record_trace *record = trace->record;
    for (uint32_t i = 0; i < record->instruction_count; i++) {
        const struct mp_trace_instruction *instruction = &mp_trace_instructions(record)[i];
        trace->instructions[i].is_ours = mp_process_is_library(process, instruction->address);
        if (!find_cost(process->tracker, instruction, &trace->instructions[i].cost))
            return false;
    }
    for (uint32_t i = 0; i < record->step_count; i++) {
        if (record->steps[i].instruction >= record->instruction_count)
            return false;
        if (!(record->steps[i].flags & MP_STEP_PROBE))
            trace->steps[trace->step_count++].step = record->steps[i];
    }
    return trace->step_count > 0 && record->ticks_per_ms > 0;
}

/* The rows of one instruction form a list. */
struct listed_row {
    struct mp_timed_row row;
    uint32_t next; /* an index plus one */
};

static bool belong_together(const struct mp_timed_row *a, const struct mp_timed_row *b)
{
    return a->access.object_id == b->access.object_id &&
           a->access.global.module_id == b->access.global.module_id &&
           mp_timed_row_class(a) == mp_timed_row_class(b);
}

static void add_step(GArray *rows, uint32_t *first, const struct mp_timed_row *step)
{
    for (uint32_t index = *first; index;) {
        struct listed_row *listed = &g_array_index(rows, struct listed_row, index - 1);
        if (belong_together(&listed->row, step)) {
            mp_timed_row_add(&listed->row, step);
            return;
        }
        index = listed->next;
    }
    *first = g_array_append_vals(rows, &(struct listed_row){*step, *first}, 1)->len;
}

static struct mp_timed_row describe_step(struct mp_tracked_thread *thread,
                                         const struct mp_judged_trace *trace,
                                         const struct mp_judged_step *judged, uint64_t time_ns)
{
    const struct mp_latency_curve *curve = trace->curve;
    const struct mp_access_series *series = &trace->series[mp_series_index(&judged->step)];
    double extra_ns = judged->extra * curve->cycle_ns;
    bool is_lone = trace->first_counted + 1 == trace->step_count;
    double ns_per_cycle =
        (double)MIN(trace->record->user_ns, is_lone ? MOST_LONE_NS : UINT32_MAX) / trace->cycles;
    struct mp_timed_row row = {
        .access = {.time_ns = time_ns,
                   .ip = mp_trace_instructions(trace->record)[judged->step.instruction].address,
                   .thread_id = thread->row.id,
                   .access = {.address = judged->step.address,
                              .level = mp_level_at_depth[mp_curve_depth(curve, extra_ns)]}},
        .accesses = 1,
        .used_bytes = judged->used_bytes,
        .walk_lines = series->walk_lines,
        .conflicts = judged->conflicts,
        .cycles = (curve->levels[MP_IN_L1].latency_ns + extra_ns) / curve->cycle_ns,
        .busy_ns = judged->busy * ns_per_cycle,
        .waiting_ns = judged->waiting * ns_per_cycle,
        .stride = series->stride,
        .pattern = series->pattern,
    };
    mp_thread_find_object(thread, false, &row.access);
    return row;
}

static void write_rows(struct mp_tracked_thread *thread, const struct mp_judged_trace *trace,
                       uint64_t time_ns)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct listed_row));
    g_autofree uint32_t *lists = g_new0(uint32_t, trace->record->instruction_count);
    g_autofree uint32_t *object_ids = g_new0(uint32_t, trace->step_count);
    for (uint32_t i = trace->first_counted; i < trace->step_count; i++) {
        const struct mp_judged_step *judged = &trace->steps[i];
        if (!(judged->step.flags & (MP_STEP_LOAD | MP_STEP_STORE)) ||
            trace->instructions[judged->step.instruction].is_ours)
            continue;
        struct mp_timed_row row = describe_step(thread, trace, judged, time_ns);
        object_ids[i] = row.access.object_id;
        row.queued_ns = object_ids[judged->cause] != object_ids[i] ? row.waiting_ns : 0;
        if (mp_access_has_address(&row.access.access))
            add_step(rows, &lists[judged->step.instruction], &row);
    }
    for (guint i = 0; i < rows->len; i++) {
        struct mp_timed_row *row = &g_array_index(rows, struct listed_row, i).row;
        row->place = mp_process_place(thread->process, row->access.ip);
        row->is_dominant = 100 * row->busy_ns >= DOMINANT_PERCENT * (double)trace->record->user_ns;
        mp_writer_timed(thread->process->tracker->writer, row);
    }
}

bool mp_thread_trace(struct mp_tracked_thread *thread, const struct mp_record_trace *record,
                     uint64_t time_ns)
{
    struct mp_tracker *tracker = thread->process->tracker;
    if (record->header.words * sizeof(uint64_t) <
        mp_trace_bytes(record->step_count, record->instruction_count))
        return false;
    g_autofree struct mp_judged_instruction *instructions =
        g_new0(struct mp_judged_instruction, record->instruction_count);
    g_autofree struct mp_access_series *series =
        g_new0(struct mp_access_series, (size_t)2 * record->instruction_count);
    g_autofree struct mp_judged_step *steps = g_new0(struct mp_judged_step, record->step_count);
    if (!thread->process->line_history)
        thread->process->line_history = g_new0(struct mp_line_history, 1);
    struct mp_judged_trace trace = {record,       &tracker->curve, thread->process->line_history,
                                    instructions, series,          .steps = steps};
    thread->process->jit.now_ns = time_ns;
    if (!read_trace(thread->process, &trace))
        return true;
    calibrate(tracker);
    mp_trace_find_patterns(&trace);
    mp_trace_find_latencies(&trace);
    mp_trace_find_waiting(&trace);
    if (trace.cycles > 0)
        write_rows(thread, &trace, time_ns);
    return true;
}
