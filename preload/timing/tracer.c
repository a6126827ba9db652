#include "timing/tracer.h"

#include "arch.h"
#include "sys.h"

enum {
    LINE = MP_TRACE_LINE_BYTES,
    /* Cost, in executed instructions. The larger budget is for reaching the probes. */
    SYSTEM_CALL_COST = 16,
    DECODE_COST = 5,
    BUDGET = 24000,
    PROBE_BUDGET = 40000,
    /* More misses of one instruction would tell nothing new. */
    MISS_TICKS = 200,
    ENOUGH_MISSES = 64,
    LEAST_STRIDE_REPEATS = 3,
    PROBES_PER_STRIDE = 8,
    /* Prefetchers run some strides ahead, and to the end of the next page. */
    PREFETCHED_STRIDES = 32,
    PREFETCHED_BYTES = 2 * MP_SMALLEST_PAGE_BYTES,
    DENSE_STRIDE_BYTES = 4 * LINE,
    CODE_FETCH_BYTES = 512,
};

static void add_step(struct mp_tracer *tracer, uint64_t address, unsigned size_bytes,
                     unsigned flags, int16_t extra_ticks)
{
    if (tracer->step_count < MP_MAX_TRACE_STEPS || flags & MP_STEP_PROBE)
        tracer->steps[tracer->step_count++] =
            (struct mp_trace_step){address,        (uint16_t)tracer->current, extra_ticks,
                                   (uint8_t)flags, (uint8_t)size_bytes,       0};
}

static uint64_t magnitude(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* A prefetcher keeps up with a trace, which is slow, where it cannot keep up with the program. So
 * this times lines beyond its reach, in an order that does not set it off. */
static void probe_ahead(struct mp_tracer *tracer, struct mp_stride_watch *watch)
{
    static const uint8_t order[PROBES_PER_STRIDE] = {5, 1, 7, 2, 4, 0, 6, 3};
    uint64_t bytes = magnitude(watch->stride);
    uint64_t first = PREFETCHED_BYTES / bytes, gap = DENSE_STRIDE_BYTES / bytes + 1;
    first = first > PREFETCHED_STRIDES ? first : PREFETCHED_STRIDES;
    watch->was_probed = true;
    for (size_t i = 0; i < PROBES_PER_STRIDE && tracer->probe_count < MP_MAX_TRACE_PROBES; i++) {
        uint64_t address = watch->address + (first + order[i] * gap) * (uint64_t)watch->stride;
        struct mp_shadow_line *line = mp_shadow_line(&tracer->shadow, address);
        if (!line || line->was_accessed || line->was_probed || line->known)
            continue;
        line->probe_ticks = mp_shadow_time_load(&tracer->shadow, address);
        if (line->probe_ticks == MP_NOT_TIMED)
            return;
        line->was_probed = true;
        tracer->probe_count++;
        tracer->probes_ahead++;
        watch->probes_ahead++;
    }
}

static void follow_stride(struct mp_tracer *tracer, struct mp_stride_watch *watch, uint64_t address)
{
    int64_t stride = (int64_t)(address - watch->address);
    watch->repeats = stride == watch->stride ? watch->repeats + 1 : 0;
    watch->stride = stride;
    watch->address = address;
    /* Its probes still count if it does reach them, but they are no reason to go on. */
    if (!watch->repeats && magnitude(stride) > MP_SMALLEST_PAGE_BYTES / 4) {
        tracer->probes_ahead -= watch->probes_ahead;
        watch->probes_ahead = 0;
    }
}

static int16_t time_new_line(struct mp_tracer *tracer, struct mp_stride_watch *watch,
                             struct mp_shadow_line *line, unsigned access)
{
    line->was_accessed = true;
    if (line->was_probed) {
        add_step(tracer, line->address, LINE, access | MP_STEP_PROBE, line->probe_ticks);
        tracer->probes_ahead -= watch->probes_ahead > 0;
        watch->probes_ahead -= watch->probes_ahead > 0;
        return MP_NOT_TIMED;
    }
    bool is_strided = watch->repeats >= LEAST_STRIDE_REPEATS && watch->stride;
    if (is_strided && !watch->was_probed && tracer->step_count < MP_MAX_TRACE_STEPS / 2)
        probe_ahead(tracer, watch);
    if (is_strided && magnitude(watch->stride) <= DENSE_STRIDE_BYTES) {
        tracer->fetch_bytes = MP_SHADOW_BLOCK_BYTES;
        return MP_NOT_TIMED;
    }
    if (line->known || tracer->step_count >= MP_MAX_TRACE_STEPS)
        return MP_NOT_TIMED;
    int16_t ticks = mp_shadow_time_load(&tracer->shadow, line->address);
    tracer->has_enough |= ticks > MISS_TICKS && ++watch->misses == ENOUGH_MISSES;
    return ticks;
}

static void announce(void *context, uint64_t address, unsigned size_bytes, unsigned access)
{
    struct mp_tracer *tracer = context;
    struct mp_stride_watch *watch = &tracer->watches[tracer->current][access & MP_STEP_LOAD];
    follow_stride(tracer, watch, address);
    struct mp_shadow_line *line = mp_shadow_line(&tracer->shadow, address);
    if (line && line->was_accessed && address % LINE + size_bytes > LINE)
        line = mp_shadow_line(&tracer->shadow, address + size_bytes - 1);
    tracer->fetch_bytes = LINE;
    tracer->has_step = true;
    add_step(tracer, address, size_bytes, access,
             (int16_t)(line && !line->was_accessed ? time_new_line(tracer, watch, line, access)
                                                   : MP_NOT_TIMED));
}

static bool load(void *context, uint64_t address, unsigned size_bytes, void *data)
{
    struct mp_tracer *tracer = context;
    return mp_shadow_load(&tracer->shadow, address, size_bytes, data, tracer->fetch_bytes);
}

static bool store(void *context, uint64_t address, unsigned size_bytes, const void *data)
{
    return mp_shadow_store(&((struct mp_tracer *)context)->shadow, address, size_bytes, data);
}

static bool add_instruction(struct mp_tracer *tracer, uint64_t address)
{
    unsigned index = tracer->instruction_count;
    if (index == MP_MAX_TRACE_INSTRUCTIONS)
        return false;
    struct mp_trace_instruction *instruction = &tracer->instructions[index];
    uint8_t code[MP_DECODE_BYTES] = {0};
    unsigned size = sizeof instruction->bytes;
    if (!mp_shadow_load(&tracer->shadow, address, size, code, CODE_FETCH_BYTES)) {
        size = MP_SMALLEST_PAGE_BYTES - address % MP_SMALLEST_PAGE_BYTES;
        if (size >= sizeof instruction->bytes ||
            !mp_shadow_load(&tracer->shadow, address, size, code, CODE_FETCH_BYTES))
            return false;
    }
    instruction->address = address;
    instruction->length = (uint8_t)mp_arch_decode(index, code, size);
    for (unsigned i = 0; i < sizeof instruction->bytes; i++)
        instruction->bytes[i] = i < instruction->length ? code[i] : 0;
    tracer->watches[index][0] = tracer->watches[index][1] = (struct mp_stride_watch){0};
    tracer->instruction_count += instruction->length > 0;
    return instruction->length > 0;
}

/* Makes it the current instruction. */
static bool find_instruction(struct mp_tracer *tracer, uint64_t address)
{
    size_t slot = address * MP_HASH_MULTIPLIER >> (64 - MP_TRACER_SLOT_BITS);
    while (tracer->slots[slot] && tracer->instructions[tracer->slots[slot] - 1].address != address)
        slot = (slot + 1) % (1 << MP_TRACER_SLOT_BITS);
    if (!tracer->slots[slot] && add_instruction(tracer, address))
        tracer->slots[slot] = (uint16_t)tracer->instruction_count;
    tracer->current = tracer->slots[slot] - 1U;
    return tracer->slots[slot] != 0;
}

static bool is_worth_going_on(const struct mp_tracer *tracer)
{
    unsigned cost = tracer->executed + tracer->instruction_count * DECODE_COST +
                    tracer->shadow.system_calls * SYSTEM_CALL_COST;
    if (tracer->probes_ahead)
        return cost < PROBE_BUDGET;
    return cost < BUDGET && !tracer->has_enough && tracer->step_count < MP_MAX_TRACE_STEPS;
}

bool mp_tracer_run(struct mp_tracer *tracer, const ucontext_t *context, long tid)
{
    if (!mp_shadow_reset(&tracer->shadow, tid))
        return false;
    tracer->step_count = tracer->instruction_count = tracer->executed = 0;
    tracer->probe_count = tracer->probes_ahead = 0;
    tracer->has_enough = false;
    for (size_t i = 0; i < sizeof tracer->slots / sizeof *tracer->slots; i++)
        tracer->slots[i] = 0;

    const struct mp_memory_port port = {announce, load, store, tracer};
    uint64_t address = mp_arch_begin_execution(context);
    while (address && is_worth_going_on(tracer) && find_instruction(tracer, address)) {
        tracer->has_step = false;
        address = mp_arch_execute(tracer->current, address, &port);
        tracer->executed += address != 0;
        if (address && !tracer->has_step)
            add_step(tracer, 0, 0, 0, MP_NOT_TIMED);
    }
    tracer->next_address = address;
    return true;
}
