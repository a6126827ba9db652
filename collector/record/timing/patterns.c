/* patterns.c: how each instruction of a trace moves through memory. */
#include "record/timing/judged_trace.h"
#include "util/strides.h"

#include <glib.h>

enum {
    LEAST_ACCESSES = 4,
    REGULAR_PERCENT = 75, /* a loop's end breaks its stride now and then */
    FOLLOWED_SERIES = 64, /* a bit for each */
    SPILL_SLOTS = 256,
    MOST_SKIPPED_STRIDES = 16,
    LINE = MP_TRACE_LINE_BYTES,
};

struct series_votes {
    uint64_t address;
    int64_t candidate;
    uint32_t seen, lead, regular, chained;
    uint64_t bit; /* stands for its results in the data flow; 0 if it is not followed */
};

/* Boyer and Moore's vote finds the step that most accesses take, if there is one. */
static void vote_on_strides(struct mp_judged_trace *trace, struct series_votes *votes)
{
    for (uint32_t i = 0; i < trace->step_count; i++) {
        const struct mp_trace_step *step = &trace->steps[i].step;
        struct series_votes *own = &votes[mp_series_index(step)];
        int64_t stride = (int64_t)(step->address - own->address);
        own->address = step->address;
        if (!step->flags || trace->series[mp_series_index(step)].count++ == 0)
            continue;
        if (own->lead == 0)
            own->candidate = stride;
        own->lead += stride == own->candidate ? 1 : -1;
    }
}

static uint64_t sources_of(const uint64_t *sources, uint64_t registers)
{
    uint64_t all = 0;
    for (; registers; registers &= registers - 1)
        all |= sources[__builtin_ctzll(registers)];
    return all;
}

/* Tracks which loads each register's value comes from, also through the stack. */
static void follow_data(const struct mp_judged_trace *trace, struct series_votes *votes)
{
    uint64_t sources[64] = {0};
    struct {
        uint64_t address, sources;
    } spills[SPILL_SLOTS] = {0};
    for (uint32_t i = 0; i < trace->step_count; i++) {
        const struct mp_trace_step *step = &trace->steps[i].step;
        const struct mp_instruction_cost *cost = &trace->instructions[step->instruction].cost;
        struct series_votes *own = &votes[mp_series_index(step)];
        uint64_t address = sources_of(sources, cost->address_reads);
        uint64_t result = sources_of(sources, cost->reads);
        __typeof__(*spills) *spill = &spills[step->address / 4 % SPILL_SLOTS];
        if (step->flags) {
            own->regular +=
                own->seen++ && (int64_t)(step->address - own->address) == own->candidate;
            own->chained += (address & own->bit) != 0;
            own->address = step->address;
        }
        if (step->flags & MP_STEP_LOAD)
            result |= address | own->bit | (spill->address == step->address ? spill->sources : 0);
        if (step->flags & MP_STEP_STORE) {
            spill->address = step->address;
            spill->sources = result;
        }
        for (uint64_t written = cost->writes; written; written &= written - 1)
            sources[__builtin_ctzll(written)] = result;
    }
}

static void find_restarts(struct mp_judged_trace *trace, uint32_t series_count)
{
    g_autofree uint64_t *last = g_new0(uint64_t, series_count);
    for (uint32_t i = 0; i < trace->step_count; i++) {
        const struct mp_judged_step *judged = &trace->steps[i];
        uint32_t index = mp_series_index(&judged->step);
        struct mp_access_series *series = &trace->series[index];
        if (!judged->step.flags || !series->stride)
            continue;
        if (last[index]) {
            double strides =
                (double)(int64_t)(judged->step.address - last[index]) / (double)series->stride;
            series->restarts += strides < 0 || strides > MOST_SKIPPED_STRIDES;
            series->longest_return = (uint32_t)CLAMP(-strides, series->longest_return, UINT32_MAX);
        }
        last[index] = judged->step.address;
    }
}

static void undo_unrolling(struct mp_judged_trace *trace, const struct series_votes *votes,
                           uint32_t series_count)
{
    for (uint32_t i = 0; i < series_count; i++) {
        struct mp_access_series *series = &trace->series[i];
        uint64_t addresses[FOLLOWED_SERIES];
        size_t count = 0;
        series->copies = 1;
        if (mp_stride_bytes(series->stride) <= LINE)
            continue;
        for (uint32_t j = i % 2; j < series_count && count < FOLLOWED_SERIES; j += 2) {
            if (votes[j].candidate == votes[i].candidate)
                addresses[count++] = votes[j].address;
        }
        series->stride =
            mp_stride_before_unrolling(series->stride, votes[i].address, addresses, count);
        series->copies = series->stride == votes[i].candidate
                             ? 1
                             : (uint32_t)(votes[i].candidate / series->stride);
    }
}

static void mark_used(GHashTable *masks, uint64_t line, uint64_t mask)
{
    void *key = GSIZE_TO_POINTER(line);
    mask |= GPOINTER_TO_SIZE(g_hash_table_lookup(masks, key));
    g_hash_table_insert(masks, key, GSIZE_TO_POINTER(mask));
}

static void find_used_bytes(struct mp_judged_trace *trace)
{
    g_autoptr(GHashTable) masks = g_hash_table_new(NULL, NULL); /* a bit for each byte of a line */
    for (uint32_t i = 0; i < trace->step_count; i++) {
        const struct mp_trace_step *step = &trace->steps[i].step;
        if (!(step->flags & (MP_STEP_LOAD | MP_STEP_STORE)))
            continue;
        uint64_t bytes = UINT64_MAX >> (LINE - CLAMP(step->size_bytes, 1, LINE));
        unsigned offset = step->address % LINE;
        mark_used(masks, step->address / LINE, bytes << offset);
        if (offset + step->size_bytes > LINE && offset)
            mark_used(masks, step->address / LINE + 1, bytes >> (LINE - offset));
    }
    for (uint32_t i = 0; i < trace->step_count; i++) {
        struct mp_judged_step *judged = &trace->steps[i];
        if (!judged->step.flags)
            continue;
        judged->used_bytes = __builtin_popcountll(GPOINTER_TO_SIZE(
            g_hash_table_lookup(masks, GSIZE_TO_POINTER(judged->step.address / LINE))));
        trace->series[mp_series_index(&judged->step)].used_bytes += judged->used_bytes;
    }
}

void mp_trace_find_patterns(struct mp_judged_trace *trace)
{
    uint32_t count = 2U * trace->record->instruction_count, followed = 0;
    g_autofree struct series_votes *votes = g_new0(struct series_votes, count);
    vote_on_strides(trace, votes);
    for (uint32_t i = MP_STEP_LOAD; i < count && followed < FOLLOWED_SERIES; i += 2) {
        if (trace->series[i].count >= LEAST_ACCESSES &&
            (votes[i].candidate || votes[i].lead < trace->series[i].count / 2))
            votes[i].bit = UINT64_C(1) << followed++;
    }
    follow_data(trace, votes);
    for (uint32_t i = 0; i < count; i++) {
        struct mp_access_series *series = &trace->series[i];
        if (series->count < LEAST_ACCESSES)
            continue;
        if (100 * votes[i].regular >= REGULAR_PERCENT * (series->count - 1)) {
            series->stride = votes[i].candidate;
            series->pattern = series->stride ? MP_ACCESS_STRIDE : MP_ACCESS_FIXED;
        } else if (2 * votes[i].chained >= series->count - 1) {
            series->pattern = MP_ACCESS_CHAIN;
        } else if (votes[i].bit || !(i & MP_STEP_LOAD)) {
            series->pattern = MP_ACCESS_GATHER;
        }
    }
    find_restarts(trace, count);
    undo_unrolling(trace, votes, count);
    find_used_bytes(trace);
}
