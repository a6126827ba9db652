#include "binary/decode/retrace.h"

#include "binary/decode/backward_slice.h"
#include "binary/decode/outline.h"

enum { MAX_RETRACED_STEPS = 1024 }; /* for one sample, over all its paths */
enum { MAX_OPEN_WAYS = 64 };

/* A step still to be tried, at one place in the path. */
struct way_in {
    struct mp_step step;
    size_t position;
    struct mp_mapped_instruction call; /* of the leaf that the step is in; else all zeros */
    bool through_stub;
};

struct retrace_search {
    struct mp_slice path;
    struct way_in open[MAX_OPEN_WAYS];
    size_t open_count;
    struct mp_instruction stub; /* stands for any PLT stub, and for the loader binding it */
};

/* Each of the functions that add ways returns false if there may be others. */
static bool add_way(struct retrace_search *search, struct way_in way)
{
    if (search->open_count == MAX_OPEN_WAYS)
        return false;
    way.position = search->path.length;
    search->open[search->open_count++] = way;
    return true;
}

/* A PLT stub's slot keeps its value once it is bound, so it can be read later. Any other pointer to
 * a function may have changed. */
static bool follow_stub(struct mp_sample_code *code, const struct mp_mapped_instruction *jump,
                        struct mp_mapped_instruction *callee)
{
    const struct mp_instruction *instruction = jump->instruction;
    uint64_t target;
    if (!jump->function->image || instruction->memory.base != MP_PC ||
        !mp_arch_plt_slot(jump->function->image, instruction->address))
        return false;
    uint64_t slot = mp_emulator_address(&(struct mp_emulator){0}, jump).value;
    return mp_sample_code_read_later(code, slot, sizeof target, &target) &&
           mp_mapped_find(code, target, callee) == MP_REASON_NONE;
}

static bool find_callee(struct mp_sample_code *code, struct way_in *way,
                        struct mp_mapped_instruction *callee)
{
    uint64_t target = way->call.instruction->target;
    struct mp_mapped_instruction jump;
    if (!target || mp_mapped_find(code, target + way->call.bias, callee) != MP_REASON_NONE)
        return false;
    way->through_stub = mp_mapped_stub_jump(callee, &jump);
    return (!way->through_stub || follow_stub(code, &jump, callee)) && mp_mapped_is_entry(callee);
}

static bool add_returns(struct retrace_search *search, const struct mp_mapped_instruction *call)
{
    struct way_in way = {.step.branched = true, .call = *call};
    struct mp_mapped_instruction callee;
    if (!find_callee(search->path.code, &way, &callee))
        return false;
    const struct mp_function_outline *outline = mp_outline_of(callee.function);
    if (!outline->is_simple_leaf)
        return false;
    for (size_t i = 0; i < outline->return_count; i++)
        if (!mp_mapped_move(&callee, outline->returns[i], &way.step.site) || !add_way(search, way))
            return false;
    return true;
}

static bool add_step(struct retrace_search *search, struct way_in way, struct mp_step step)
{
    enum mp_operation operation = step.site.instruction->operation;
    if (operation == MP_OP_CALL && !step.branched)
        return add_returns(search, &step.site);
    way.step = step;
    return operation != MP_OP_SYSTEM_CALL && add_way(search, way);
}

/* From a leaf's entry back to its call. */
static bool add_call(struct retrace_search *search, struct way_in way)
{
    struct mp_step call = {way.call, true};
    if (!way.through_stub)
        return add_way(search, (struct way_in){.step = call});
    call.site.instruction = &search->stub;
    return add_way(search, (struct way_in){.step = call, .call = way.call});
}

static bool add_ways_into(struct retrace_search *search, struct way_in way)
{
    const struct mp_mapped_instruction *site = &way.step.site;
    struct mp_control_flow *function = site->function;
    uint64_t address = site->instruction->address;
    if (site->instruction == &search->stub)
        return add_call(search, way);
    if (mp_control_flow_is_table_target(function, address) ||
        (address == function->start && !(way.call.instruction && add_call(search, way))))
        return false;
    size_t count;
    const struct mp_jump *jumps = mp_control_flow_jumps_to(function, address, &count);
    struct mp_step step = {.branched = true};
    for (size_t i = 0; i < count; i++) {
        /* The ways into a cold part are not all known: the hot part's tables may lead there. */
        if (!mp_mapped_move(site, jumps[i].from, &step.site) || step.site.function != function ||
            !add_step(search, way, step))
            return false;
    }
    step.branched = false;
    if (mp_mapped_above(site, &step.site))
        return add_step(search, way, step);
    /* Nothing that we can see leads to an exception's landing pad. */
    return count > 0 || address == function->start;
}

static bool is_in_known_code(const struct mp_mapped_instruction *site)
{
    struct mp_mapped_instruction start;
    return mp_outline_of(site->function)->has_known_ways_in &&
           mp_mapped_move(site, site->function->start, &start) && mp_mapped_is_entry(&start);
}

bool mp_retrace_allows(struct mp_sample_code *code, const struct mp_step *last)
{
    struct retrace_search search;
    struct mp_slice *path = &search.path;
    path->code = code;
    path->length = search.open_count = 0;
    search.stub = (struct mp_instruction){
        .written_registers = mp_arch.stub_scratch,
        .written_flags = UINT16_MAX,
        .memory = {.base = MP_NO_REGISTER, .index = MP_NO_REGISTER},
    };
    /* One indirect jump stands for all that look alike, and the paths to those differ. */
    bool is_indirect =
        last->site.instruction->operation == MP_OP_JUMP && !last->site.instruction->target;
    if (is_indirect || !is_in_known_code(&last->site) ||
        !add_step(&search, (struct way_in){0}, *last))
        return true;
    while (search.open_count > 0) {
        struct way_in way = search.open[--search.open_count];
        size_t others = search.open_count;
        path->steps[way.position] = way.step;
        path->length = way.position + 1;
        bool goes_on = path->length < MP_SLICE_STEPS && add_ways_into(&search, way);
        if (goes_on && search.open_count == others + 1)
            continue; /* a path is checked only where it forks or ends */
        code->steps_retraced += path->length;
        if (code->steps_retraced > MAX_RETRACED_STEPS)
            return true;
        if (!mp_slice_deduce(path))
            search.open_count = others;
        else if (!goes_on)
            return true;
    }
    return false;
}
