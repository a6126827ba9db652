#include "language/go/go_stacks.h"

#include "language/go/go_tables.h"
#include "util/clock.h"

#include <linux/perf_event.h>

enum { WORD_BYTES = 8 };

/* The start of the run time's record of a goroutine, as it has been since Go 1.5. A thread's own
 * stack has such a record too, and the first word of the thread's record points to it. */
struct goroutine_record {
    uint64_t stack_start, stack_end, others[4], thread;
};

struct go_walk {
    struct mp_runtime_walk *walk;
    const struct mp_go_tables *tables;
    struct mp_go_stacks *stacks;
    struct mp_go_function function; /* of the current frame */
};

static bool is(const struct go_walk *go, const char *name)
{
    return strcmp(go->function.name, name) == 0;
}

static bool is_in_runtime(const struct go_walk *go)
{
    return g_str_has_prefix(go->function.name, "runtime.");
}

/* The scheduler runs under mcall, for no goroutine in particular. */
static bool is_first_frame(const struct go_walk *go)
{
    return go->function.is_first_frame || is(go, "runtime.mcall");
}

/* Moves to the Go function that the current one returns to, and stores its address. */
static bool enter_caller(struct go_walk *go, uint64_t pc)
{
    struct mp_runtime_walk *walk = go->walk;
    /* These run as if the interrupted instruction had called them. */
    bool was_injected = is(go, "runtime.asyncPreempt") || is(go, "runtime.sigpanic");
    struct mp_go_function caller;
    if (!mp_go_find_function(go->tables, pc - walk->bias, &caller))
        return false;
    go->function = caller;
    /* The run time also makes up frames that return to a function's start. */
    walk->was_interrupted = was_injected || pc - walk->bias == go->function.start;
    walk->pc = pc;
    walk->addresses[walk->count++] = pc - !walk->was_interrupted;
    return true;
}

/* ---- Beyond the stack copy ---- */

/* Ends the walk with return addresses that the frame pointers gave; they may be unaligned. */
static void add_returns(struct go_walk *go, const void *returns, size_t count)
{
    struct mp_runtime_walk *walk = go->walk;
    for (size_t i = 0; i < count && walk->count < walk->capacity; i++) {
        uint64_t pc;
        memcpy(&pc, (const uint8_t *)returns + i * sizeof pc, sizeof pc);
        /* morestack is called before a frame is set up, so the next two callers would be lost. */
        if (!enter_caller(go, pc) || (walk->complete = is_first_frame(go)) ||
            is(go, "runtime.morestack"))
            return;
    }
}

static uint64_t chain_word(const struct mp_snapshot *snapshot, size_t index)
{
    uint64_t word = 0;
    if (index < snapshot->callchain_length)
        memcpy(&word, snapshot->callchain + index * sizeof word, sizeof word);
    return word;
}

/* The kernel followed the frame pointers at the very moment of the sample. Its chain is of use only
 * if it came through the current frame, which repeating its steps in the copy shows. */
static bool follow_kernels_chain(struct go_walk *go)
{
    const struct mp_snapshot *snapshot = go->walk->snapshot;
    size_t index = 2;
    if (chain_word(snapshot, 0) != (uint64_t)PERF_CONTEXT_USER ||
        chain_word(snapshot, 1) != snapshot->registers.value[MP_PC])
        return false;
    for (uint64_t frame[2] = {snapshot->registers.value[MP_FP]}; frame[0] != go->walk->fp;
         index++) {
        if (index >= snapshot->callchain_length ||
            !mp_snapshot_read_stack(snapshot, frame[0], frame, sizeof frame) ||
            frame[1] != chain_word(snapshot, index))
            return false;
    }
    if (index >= snapshot->callchain_length)
        return false;
    add_returns(go, snapshot->callchain + index * WORD_BYTES, snapshot->callchain_length - index);
    return true;
}

static bool read_later(const struct go_walk *go, uint64_t address, void *buffer, size_t size)
{
    const struct mp_snapshot *snapshot = go->walk->snapshot;
    return mp_is_user_address(address) &&
           snapshot->read_later(snapshot->process, address, buffer, size);
}

static bool holds(const struct goroutine_record *goroutine, uint64_t address)
{
    return address >= goroutine->stack_start && address < goroutine->stack_end;
}

/* asmcgocall keeps the goroutine in its frame, at a place that differs between releases. */
static bool find_goroutine(const struct go_walk *go, struct goroutine_record *goroutine)
{
    static const unsigned places[] = {8, 48};
    const struct mp_runtime_walk *walk = go->walk;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        uint64_t address;
        struct goroutine_record own;
        if (mp_snapshot_read_stack(walk->snapshot, walk->sp + places[i], &address,
                                   sizeof address) &&
            read_later(go, address, goroutine, sizeof *goroutine) && holds(goroutine, walk->fp) &&
            read_later(go, goroutine->thread, &address, sizeof address) &&
            read_later(go, address, &own, sizeof own) && holds(&own, walk->sp))
            return true;
    }
    return false;
}

/* Only calls through cgo's stubs are counted in the thread's record. */
static bool passes_cgo_stub(const struct go_walk *go, const struct mp_go_c_call *call)
{
    for (size_t i = 0; i < MIN(call->count, 2); i++) {
        struct mp_go_function caller;
        if (mp_go_find_function(go->tables, call->returns[i] - go->walk->bias, &caller) &&
            (strstr(caller.name, "._Cfunc_") || strstr(caller.name, "._C2func_")))
            return true;
    }
    return false;
}

static void read_c_call(const struct go_walk *go, struct mp_go_c_call *call)
{
    struct goroutine_record goroutine;
    call->fp = go->walk->fp;
    call->thread = call->count = 0;
    if (find_goroutine(go, &goroutine) &&
        read_later(go, goroutine.thread, call->thread_bytes, sizeof call->thread_bytes)) {
        for (uint64_t frame[2] = {call->fp}; call->count < MP_GO_MAX_CALLERS &&
                                             holds(&goroutine, frame[0]) &&
                                             read_later(go, frame[0], frame, sizeof frame);)
            call->returns[call->count++] = frame[1];
        call->thread = passes_cgo_stub(go, call) ? goroutine.thread : 0;
    }
    call->read_ns = call->same_ns = mp_now_ns();
}

/* C code seldom keeps the frame pointers' chain, and the goroutine's stack can be read only later,
 * when it may be in another call. But the thread's record counts its calls into C. If that is the
 * same after a sample as when the stack was read before it, then so are the callers. */
static void add_callers_of_c(struct go_walk *go)
{
    uint64_t fp = go->walk->fp, time_ns = go->walk->snapshot->time_ns;
    struct mp_go_c_call *call = NULL, *oldest = go->stacks->c_calls;
    for (size_t i = 0; i < MP_GO_C_CALLS; i++) {
        struct mp_go_c_call *other = &go->stacks->c_calls[i];
        call = other->fp == fp ? other : call;
        oldest = other->same_ns < oldest->same_ns ? other : oldest;
    }
    if (call && call->thread && time_ns > call->same_ns) {
        uint8_t bytes[MP_GO_THREAD_BYTES];
        uint64_t now_ns = mp_now_ns();
        if (read_later(go, call->thread, bytes, sizeof bytes) &&
            memcmp(bytes, call->thread_bytes, sizeof bytes) == 0)
            call->same_ns = now_ns;
    }
    if (!call || time_ns > call->same_ns)
        read_c_call(go, call ? call : oldest);
    else if (call->thread && time_ns > call->read_ns)
        add_returns(go, call->returns, call->count);
}

/* The current function has called another, and may have changed stacks to do so. */
static void cross_stacks(struct go_walk *go)
{
    struct mp_runtime_walk *walk = go->walk;
    if (is(go, "runtime.morestack") || !walk->fp || follow_kernels_chain(go))
        return;
    if (is(go, "runtime.asmcgocall"))
        add_callers_of_c(go);
}

/* ---- Within it ---- */

/* Returns the return address, or 0 once the walk has ended. */
static uint64_t leave_frame(struct go_walk *go)
{
    struct mp_runtime_walk *walk = go->walk;
    uint64_t pc, address = walk->addresses[walk->count - 1] - walk->bias;
    /* cgocallback arranges its frame on the goroutine's stack so that it leads to the callers. */
    if (go->function.writes_sp && (walk->was_interrupted || !is(go, "runtime.cgocallback"))) {
        if (!walk->was_interrupted)
            cross_stacks(go);
        return 0;
    }
    int32_t frame_bytes = mp_go_frame_bytes(go->tables, &go->function, address);
    if (frame_bytes < 0)
        return 0;
    uint64_t slot = walk->sp + (uint32_t)frame_bytes;
    bool has_frame = frame_bytes > 0 && walk->fp == slot - WORD_BYTES;
    if (go->stacks->stack_end == walk->sp)
        go->stacks->stack_end = slot + WORD_BYTES;
    if (!mp_snapshot_read_stack(walk->snapshot, slot, &pc, sizeof pc)) {
        if (has_frame)
            follow_kernels_chain(go);
        return 0;
    }
    if (has_frame)
        mp_snapshot_read_stack(walk->snapshot, walk->fp, &walk->fp, sizeof walk->fp);
    walk->sp = slot + WORD_BYTES;
    return pc;
}

static void note_sample(const struct go_walk *go)
{
    struct mp_go_stacks *stacks = go->stacks;
    stacks->time_ns = go->walk->snapshot->time_ns;
    stacks->stack_start = go->walk->sp - mp_arch.red_zone_bytes;
    stacks->stack_end = go->walk->sp;
    stacks->in_runtime = is_in_runtime(go) && !go->function.is_assembly;
}

bool mp_go_unwind(struct mp_runtime_walk *walk, struct mp_go_stacks *stacks)
{
    struct go_walk go = {.walk = walk, .tables = mp_go_tables_of(walk->image), .stacks = stacks};
    if (!go.tables || !mp_go_find_function(go.tables, walk->addresses[walk->count - 1] - walk->bias,
                                           &go.function))
        return false;
    if (walk->count == 1)
        note_sample(&go);
    uint64_t pc;
    do {
        if (is(&go, "runtime.goexit") || g_str_has_prefix(go.function.name, "main."))
            stacks->goroutine_sp = walk->sp - WORD_BYTES;
        walk->complete = is_first_frame(&go);
        pc = walk->complete || walk->count == walk->capacity ? 0 : leave_frame(&go);
    } while (pc && enter_caller(&go, pc));
    /* Only assembly is ever called from other code. */
    walk->pc = go.function.is_assembly ? pc : 0;
    return true;
}
