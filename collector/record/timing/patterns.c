/* patterns.c: how each instruction of a trace moves through memory. */
#include "record/timing/judged_trace.h"

#include <glib.h>

enum {
    LEAST_ACCESSES = 4,
    REGULAR_PERCENT = 75, /* a loop's end breaks its stride now and then */
    FOLLOWED_SERIES = 64, /* a bit for each */
    SPILL_SLOTS = 256,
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
}
