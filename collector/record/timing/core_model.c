/* core_model.c: how long a trace takes on a typical out-of-order core. Latency alone would not tell
 * the waiting: misses overlap with each other, and with work. Times are in cycles. */
#include "record/timing/judged_trace.h"
#include "util/hash.h"

#include <glib.h>
#include <math.h>

enum {
    WINDOW = 256,   /* instructions in flight */
    SCHEDULER = 56, /* those of them that wait for an operand */
    BRIEF_CYCLES = 10,
    STORE_QUEUE = 56,
    MOST_SHARING_STORES = 16,
    LOAD_CYCLES = 5,
    FORWARD_CYCLES = 3,
    MISPREDICT_CYCLES = 16,
    LOCKED_CYCLES = 18,
    PREFETCHED_LINES = 16,
    WARM_UP_STEPS = 600,
    HISTORY_BITS = 6,
    TABLE_BITS = 11,
};
/* Cycles for each instruction, access and vector operation that a core can start. */
static const double dispatch_cycles = 0.22, access_cycles = 0.4, vector_cycles = 0.33;
static const double unhidden_share = 0.5;

struct timed_address {
    uint64_t key;
    double ready;
};

struct core_state {
    bool has_misses;
    double dispatched, retired, committed;
    double access_port, vector_port, divider, line_queue;
    double registers[64], window[WINDOW], scheduler[SCHEDULER], store_queue[STORE_QUEUE];
    uint32_t steps, scheduled, stores;
    uint32_t slowest_store; /* the step whose line holds up those behind it */
    struct timed_address lines[1 << TABLE_BITS], stored[1 << TABLE_BITS];
};

struct step_timing {
    float gap;      /* between the retirement of the step before, and of this one */
    bool is_late;   /* it waited for a line, or for earlier stores that did */
    bool is_queued; /* for the second of those */
    bool is_mispredicted;
    uint32_t cause; /* see mp_judged_step */
};

/* A real predictor has long been trained. So a branch counts as mispredicted only where the trace
 * has already shown another outcome after the same history. */
static void predict_branches(const struct mp_judged_trace *trace, struct step_timing *timings)
{
    g_autofree uint8_t *histories = g_new0(uint8_t, trace->record->instruction_count);
    struct {
        uint32_t context;
        uint16_t target;
        bool is_sure;
    } table[1 << TABLE_BITS] = {0};
    for (uint32_t i = 0; i + 1 < trace->step_count; i++) {
        uint16_t index = trace->steps[i].step.instruction;
        uint16_t target = trace->steps[i + 1].step.instruction;
        if (!trace->instructions[index].cost.is_predicted)
            continue;
        uint32_t context = (index + 1U) << HISTORY_BITS | histories[index] % (1 << HISTORY_BITS);
        __typeof__(*table) *entry = &table[mp_hash_bits(context, TABLE_BITS)];
        bool is_wrong = entry->context == context && entry->target != target;
        if (entry->context != context || !entry->is_sure)
            entry->target = target;
        entry->is_sure = entry->context == context && !is_wrong;
        entry->context = context;
        timings[i].is_mispredicted = is_wrong;
        histories[index] = histories[index] << 1 | (target != index + 1);
    }
}

/* fmax is a library call, for the sake of NaN, and a step takes a dozen of these. */
static double later(double first, double second)
{
    return first > second ? first : second;
}

static double ready_time(const struct core_state *core, uint64_t registers)
{
    double ready = core->dispatched;
    for (; registers; registers &= registers - 1)
        ready = later(ready, core->registers[__builtin_ctzll(registers)]);
    return ready;
}

static struct timed_address *entry_for(struct timed_address *table, uint64_t key)
{
    struct timed_address *entry = &table[mp_hash_bits(key, TABLE_BITS)];
    if (entry->key != key)
        *entry = (struct timed_address){key, 0};
    return entry;
}

/* When the step's line is in L1. Lines come one after the other, at the rate of their level. */
static double fetch_line(struct core_state *core, const struct mp_judged_step *judged, double asked)
{
    struct timed_address *line = entry_for(core->lines, judged->step.address / MP_TRACE_LINE_BYTES);
    if (core->has_misses && judged->extra > 0) {
        double earliest = core->dispatched - PREFETCHED_LINES * judged->transfer;
        core->line_queue = later(core->line_queue, earliest) + judged->transfer;
        line->ready = later(core->line_queue, asked + judged->exposed);
        /* Prefetching is never perfect, as at the start of each page. */
        core->dispatched += judged->exposed < judged->extra ? judged->transfer * unhidden_share : 0;
    }
    return line->ready;
}

/* A unit that is busy for that long with each use. Returns when this one can start. */
static double occupy(const struct core_state *core, double *unit, double cycles)
{
    double start = later(*unit, core->dispatched);
    *unit = start + cycles;
    return start;
}

static void run_step(struct core_state *core, const struct mp_judged_trace *trace, uint32_t index,
                     struct step_timing *timing)
{
    const struct mp_judged_step *judged = &trace->steps[index];
    const struct mp_instruction_cost *cost = &trace->instructions[judged->step.instruction].cost;
    unsigned flags = judged->step.flags;
    core->dispatched = later(core->dispatched + (cost->fuses ? 0 : dispatch_cycles),
                             core->window[core->steps % WINDOW]);
    double *queued = &core->store_queue[core->stores % STORE_QUEUE];
    timing->is_late = timing->is_queued = flags & MP_STEP_STORE && *queued > core->dispatched;
    timing->cause = timing->is_late && core->slowest_store ? core->slowest_store : index;
    core->dispatched = timing->is_late ? *queued : core->dispatched;

    double start = ready_time(core, cost->reads), line_ready = 0;
    struct timed_address *stored = flags ? entry_for(core->stored, judged->step.address) : NULL;
    if (flags) {
        double asked = later(ready_time(core, cost->address_reads),
                             occupy(core, &core->access_port, access_cycles));
        line_ready = fetch_line(core, judged, asked);
        timing->is_late |= judged->extra > judged->exposed;
        asked = later(asked, core->dispatched);
        start = later(start, asked);
        if (flags & MP_STEP_LOAD && stored->ready > 0) {
            start = later(start, later(stored->ready, asked) + FORWARD_CYCLES);
        } else if (flags & MP_STEP_LOAD) {
            timing->is_late |= line_ready > asked;
            start = later(start, later(asked, line_ready) + LOAD_CYCLES);
        }
    }
    if (cost->is_vector)
        start = later(start, occupy(core, &core->vector_port, vector_cycles));
    if (cost->divider_cycles > 0)
        start = later(start, occupy(core, &core->divider, cost->divider_cycles));
    if (start > core->dispatched + BRIEF_CYCLES) {
        double *entry = &core->scheduler[core->scheduled++ % SCHEDULER];
        core->dispatched = later(core->dispatched, *entry);
        *entry = start = later(start, core->dispatched);
    }
    double done = start + cost->latency_cycles;
    for (uint64_t written = cost->writes; written; written &= written - 1)
        core->registers[__builtin_ctzll(written)] = done;

    timing->gap = (float)MAX(done - core->retired, 0);
    core->window[core->steps++ % WINDOW] = core->retired = later(core->retired, done);
    if (flags & MP_STEP_STORE) {
        stored->ready = done;
        core->slowest_store = line_ready > core->retired ? index : core->slowest_store;
        *queued = core->committed = later(later(core->committed + 0.5, core->retired), line_ready);
        core->stores++;
    }
    if (timing->is_mispredicted)
        core->dispatched = done + MISPREDICT_CYCLES;
    else if (cost->is_predicted && index + 1 < trace->step_count &&
             trace->steps[index + 1].step.instruction != judged->step.instruction + 1)
        core->dispatched = ceil(core->dispatched + 0.01); /* a taken branch ends the cycle */
}

static void run_steps(struct core_state *core, const struct mp_judged_trace *trace, uint32_t first,
                      struct step_timing *timings)
{
    for (uint32_t i = first; i < trace->step_count; i++) {
        if (!trace->instructions[trace->steps[i].step.instruction].is_ours)
            run_step(core, trace, i, &timings[i]);
    }
}

/* Empty queues would hide the first few dozen misses. So the trace's end fills them first. */
static double run_trace(const struct mp_judged_trace *trace, bool has_misses,
                        struct step_timing *timings)
{
    g_autofree struct core_state *core = g_new0(struct core_state, 1);
    core->has_misses = has_misses;
    run_steps(core, trace,
              trace->step_count - MIN(trace->step_count - trace->first_counted, WARM_UP_STEPS),
              timings);
    memset(core->lines, 0, sizeof core->lines);
    memset(core->stored, 0, sizeof core->stored);
    double start = core->retired;
    run_steps(core, trace, trace->first_counted, timings);
    return core->retired - start;
}

static double delay_of(const struct step_timing *real, const struct step_timing *cached)
{
    return real->is_late ? fmaxf(real->gap - cached->gap, 0) : 0;
}

/* Which of a loop's stores finds the queue full is chance, and the model's differs from the CPU's.
 */
static void share_among_stores(struct mp_judged_trace *trace, uint32_t last)
{
    struct mp_judged_step *steps = trace->steps, *stores[MOST_SHARING_STORES] = {&steps[last]};
    unsigned count = 1;
    for (uint32_t i = last; count < MOST_SHARING_STORES && i-- > trace->first_counted;) {
        if (!(steps[i].step.flags & MP_STEP_STORE))
            continue;
        if (steps[i].waiting > 0)
            break;
        stores[count++] = &steps[i];
    }
    float share = steps[last].waiting / (float)count;
    for (unsigned i = 0; i < count; i++) {
        stores[i]->waiting = share;
        stores[i]->cause = steps[last].cause;
    }
}

/* In real samples, an access gets the blame for most of the work since the one before, unless it
 * hides that work. */
static void find_busy(struct mp_judged_trace *trace, const struct step_timing *real,
                      const struct step_timing *cached)
{
    float work = 0;
    for (uint32_t i = trace->first_counted; i < trace->step_count; i++) {
        struct mp_judged_step *judged = &trace->steps[i];
        work += cached[i].gap;
        if (!judged->step.flags)
            continue;
        judged->busy = fmaxf(real[i].is_queued ? 0 : real[i].gap,
                             judged->waiting + (judged->waiting > 0 ? work / 3 : work));
        work = 0;
    }
}

/* A trace ends at a locked instruction, often at once. Nothing overlaps with one. But a hit so
 * early may be the CPU's own fetching ahead, and a single miss may be noise. Only knowing which
 * lines are hot tells. */
static void judge_last_if_locked(struct mp_judged_trace *trace)
{
    struct mp_judged_step *last = &trace->steps[trace->step_count - 1];
    bool is_clear = trace->knows_hot_lines && (last->exposed > 0 || last->is_hot);
    if (!trace->instructions[last->step.instruction].cost.locked ||
        (trace->first_counted == trace->step_count && !is_clear))
        return;
    trace->first_counted = MIN(trace->first_counted, trace->step_count - 1);
    last->cause = trace->step_count - 1;
    last->waiting = last->exposed;
    last->busy = last->exposed + LOCKED_CYCLES;
    trace->cycles += last->busy;
}

void mp_trace_find_waiting(struct mp_judged_trace *trace)
{
    uint32_t count = trace->step_count;
    g_autofree struct step_timing *real = g_new0(struct step_timing, count);
    predict_branches(trace, real);
    g_autofree struct step_timing *cached = g_memdup2(real, count * sizeof *real);
    trace->cycles = run_trace(trace, true, real);
    double saved = fmax(trace->cycles - run_trace(trace, false, cached), 0), delays = 0;
    for (uint32_t i = trace->first_counted; i < count; i++)
        delays += delay_of(&real[i], &cached[i]);

    /* The delays exceed the saving by the work that they hid. */
    for (uint32_t i = trace->first_counted; i < count; i++) {
        trace->steps[i].cause = real[i].cause;
        trace->steps[i].waiting =
            delays > 0 ? (float)(delay_of(&real[i], &cached[i]) * saved / delays) : 0;
        if (real[i].is_queued && trace->steps[i].waiting > 0)
            share_among_stores(trace, i);
    }
    find_busy(trace, real, cached);
    judge_last_if_locked(trace);
}
