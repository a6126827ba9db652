#include "capture/sites/alloc_stacks.h"

#include "capture/sites/own_containers.h"
#include "util/number_map.h"

enum {
    MAX_WRAPPER_FRAMES = 4, /* unnamed frames that can lie between a wrapper and the allocator */
    WRAPPER_STACK_PERCENT = 80, /* an unnamed wrapper has this share of its module's stacks */
    WRAPPER_CALLERS = 4,        /* with fewer, it may just be the one function that allocates */
    FIRST_STEPS = 16,
    MAX_LAYERS = 6, /* of nested wrappers that are detected from the stacks */
};

/* Frames that bear on a stack's origin, however far out they lie. */
enum { HAS_ALLOCATOR = 1, HAS_DECLARED = 2, HAS_SCRIPT = 4 };

struct mp_traces {
    const struct mp_profile *profile;
    uint8_t *roles;         /* for each of the profile's functions */
    GHashTable *containers; /* function -> struct mp_container */
    bool *in_system_file;   /* for each of the profile's frames */
    uint8_t *contents;      /* for each of its stacks, HAS_ flags of all its frames */
    struct mp_stack_step *steps;
    size_t room;
};

static size_t function_index(const struct mp_traces *traces, const struct mp_function *function)
{
    return function - (const struct mp_function *)(void *)traces->profile->functions->data;
}

static bool is_in_system_file(const struct mp_traces *traces, const struct mp_frame *frame)
{
    return traces->in_system_file[frame - (const struct mp_frame *)traces->profile->frames->data];
}

enum mp_role mp_traces_role(const struct mp_traces *traces, const struct mp_frame *frame)
{
    if (frame->function->id == 0)
        return MP_ROLE_PROGRAM;
    enum mp_role role = traces->roles[function_index(traces, frame->function)];
    if (role < MP_ROLE_DECLARED && is_in_system_file(traces, frame))
        return MP_ROLE_LIBRARY;
    return role;
}

bool mp_traces_is_in_package(const struct mp_traces *traces, const struct mp_frame *frame)
{
    return frame->function->id && frame->function->named &&
           !mp_function_is_script(frame->function) &&
           mp_role_is_meaningful(traces->roles[function_index(traces, frame->function)]) &&
           is_in_system_file(traces, frame);
}

const struct mp_container *mp_traces_container(const struct mp_traces *traces,
                                               const struct mp_function *function)
{
    struct mp_container *container = g_hash_table_lookup(traces->containers, function);
    if (!container) {
        container = g_new(struct mp_container, 1);
        *container = mp_role_container(function);
        g_hash_table_insert(traces->containers, (void *)function, container);
    }
    return container;
}

struct mp_stack_step mp_traces_step(const struct mp_traces *traces, const struct mp_stack *stack,
                                    size_t depth)
{
    const struct mp_frame *frame = &stack->location->frames[depth];
    struct mp_stack_step step = {frame, stack->location, mp_traces_role(traces, frame)};
    const struct mp_module *module = frame->function->module;
    bool serves_script = !frame->line || (module && module->is_interpreter);
    if (stack->in_script && step.role < MP_ROLE_DECLARED && serves_script &&
        !mp_step_is_script(&step))
        step.role = MP_ROLE_LIBRARY;
    return step;
}

/* SIZE_MAX if there is none. */
static size_t find_meaningful(const struct mp_stack_step *steps, size_t count, bool has_declared)
{
    size_t start = 0;
    for (size_t i = 0; has_declared && i < count; i++) {
        if (steps[i].role == MP_ROLE_DECLARED)
            start = i;
    }
    size_t origin = SIZE_MAX, unnamed = 0;
    for (size_t i = start; i < count; i++) {
        const struct mp_function *function = steps[i].frame->function;
        if (steps[i].role == MP_ROLE_WRAPPER && origin != SIZE_MAX &&
            steps[origin].frame->function->module == function->module) {
            origin = SIZE_MAX; /* those unnamed frames were part of this wrapper */
            unnamed = 0;
        } else if (mp_role_is_meaningful(steps[i].role)) {
            origin = MIN(origin, i);
            if (function->named || ++unnamed > MAX_WRAPPER_FRAMES)
                break;
        }
    }
    return origin;
}

/* A comprehension has a frame of its own, on the line of the function that holds it. */
static size_t leave_comprehensions(const struct mp_trace *trace, size_t origin)
{
    for (size_t i = origin + 1; i < trace->count; i++) {
        if (mp_steps_share_line(&trace->steps[i], &trace->steps[origin]))
            origin = i;
        else if (mp_role_is_meaningful(trace->steps[i].role))
            break;
    }
    return origin;
}

/* For a stack without any of the program's own frames, as where the program is itself installed as
 * a package. */
static size_t find_nearest_to_meaningful(const struct mp_traces *traces,
                                         const struct mp_trace *trace)
{
    for (size_t i = 0; i < trace->count; i++) {
        if (trace->steps[i].role == MP_ROLE_CONTAINER ||
            mp_traces_is_in_package(traces, trace->steps[i].frame))
            return i;
    }
    return 0;
}

/* What lies outside a script's outermost frame only started the interpreter. */
static size_t find_origin(const struct mp_traces *traces, const struct mp_trace *trace,
                          uint8_t contents)
{
    size_t innermost_script = SIZE_MAX, end = trace->count;
    for (size_t i = 0; (contents & HAS_SCRIPT) && i < trace->count; i++) {
        if (mp_step_is_script(&trace->steps[i])) {
            innermost_script = MIN(innermost_script, i);
            end = i + 1;
        }
    }
    size_t origin = find_meaningful(trace->steps, end, contents & HAS_DECLARED);
    origin = origin == SIZE_MAX ? innermost_script : origin;
    if (origin == SIZE_MAX)
        return find_nearest_to_meaningful(traces, trace);
    return mp_step_is_script(&trace->steps[origin]) ? leave_comprehensions(trace, origin) : origin;
}

static uint8_t contents_of(const struct mp_traces *traces, const struct mp_stack *stack)
{
    return stack ? traces->contents[stack - (const struct mp_stack *)traces->profile->stacks->data]
                 : 0;
}

/* How far a stack has been read, in the terms of find_meaningful. */
struct trace_progress {
    const struct mp_function *settled_by; /* the origin lies no further out; NULL until then */
    size_t unnamed, callers;
};

static void note_step(struct trace_progress *progress, const struct mp_stack_step *step)
{
    const struct mp_function *function = step->frame->function;
    if (step->role == MP_ROLE_WRAPPER)
        progress->unnamed = 0;
    if (!mp_role_is_meaningful(step->role))
        return;
    if (progress->settled_by)
        progress->callers += function != progress->settled_by;
    else if (function->named || ++progress->unnamed > MAX_WRAPPER_FRAMES)
        progress->settled_by = function;
}

struct mp_trace mp_traces_read_start(struct mp_traces *traces, const struct mp_stack *stack,
                                     size_t callers)
{
    uint8_t contents = contents_of(traces, stack);
    callers = contents & (HAS_DECLARED | HAS_SCRIPT) ? SIZE_MAX : MAX(callers, 1);
    struct trace_progress progress = {0};
    size_t count = 0;
    for (; stack && (progress.callers < callers || contents_of(traces, stack));
         stack = stack->caller) {
        if (count + stack->location->frame_count > traces->room) {
            traces->room = 2 * (count + stack->location->frame_count);
            traces->steps = g_renew(struct mp_stack_step, traces->steps, traces->room);
        }
        for (size_t i = 0; i < stack->location->frame_count; i++) {
            struct mp_stack_step *step = &traces->steps[count++];
            *step = mp_traces_step(traces, stack, i);
            note_step(&progress, step);
            if (step->role == MP_ROLE_ALLOCATOR) {
                count = 0;
                progress = (struct trace_progress){0};
            }
        }
    }
    struct mp_trace trace = {.steps = traces->steps, .count = count, .unread = stack};
    trace.origin = count > 0 ? find_origin(traces, &trace, contents) : 0;
    return trace;
}

struct mp_trace mp_traces_read(struct mp_traces *traces, const struct mp_stack *stack)
{
    return mp_traces_read_start(traces, stack, SIZE_MAX);
}

/* Facts about all the stacks whose origin is one function. */
struct wrapper_evidence {
    size_t stacks;
    const struct mp_location *callers[WRAPPER_CALLERS];
    size_t caller_count;
    uint64_t mean_bytes;
    bool sizes_differ;
};

static void note_stack(struct wrapper_evidence *evidence, const struct mp_trace *trace,
                       const struct mp_allocations *allocations)
{
    evidence->stacks++;
    if (allocations->calls > 0) {
        uint64_t mean_bytes = allocations->bytes / allocations->calls;
        evidence->sizes_differ |= evidence->mean_bytes && evidence->mean_bytes != mean_bytes;
        evidence->mean_bytes = mean_bytes;
    }
    if (trace->origin + 1 == trace->count || evidence->caller_count == WRAPPER_CALLERS)
        return;
    const struct mp_location *caller = trace->steps[trace->origin + 1].location;
    for (size_t i = 0; i < evidence->caller_count; i++) {
        if (evidence->callers[i] == caller)
            return;
    }
    evidence->callers[evidence->caller_count++] = caller;
}

/* A wrapper allocates whatever size its callers ask for; a constructor always the same size. */
static bool proves_wrapper(const struct wrapper_evidence *evidence,
                           const struct mp_function *function, enum mp_role role,
                           size_t module_stacks)
{
    if (!evidence->sizes_differ)
        return false;
    if (role == MP_ROLE_MAYBE_WRAPPER)
        return evidence->caller_count > 1;
    return role == MP_ROLE_PROGRAM && !function->named &&
           evidence->caller_count == WRAPPER_CALLERS &&
           evidence->stacks * 100 >= module_stacks * WRAPPER_STACK_PERCENT;
}

static size_t module_slot(const struct mp_profile *profile, const struct mp_function *function)
{
    const struct mp_module *first = (const void *)profile->modules->data;
    return function->module ? (size_t)(function->module - first) : profile->modules->len;
}

/* Returns whether it found any. If so, their callers may be wrappers too. */
static bool detect_wrappers(struct mp_traces *traces)
{
    const struct mp_profile *profile = traces->profile;
    g_autofree struct wrapper_evidence *evidence =
        g_new0(struct wrapper_evidence, profile->functions->len + 1);
    g_autofree size_t *module_stacks = g_new0(size_t, profile->modules->len + 1);
    struct mp_own_containers *containers = mp_own_containers_new();
    for (size_t i = 0; i < profile->objects->len; i++) {
        const struct mp_object *object = &g_array_index(profile->objects, struct mp_object, i);
        struct mp_trace trace = mp_traces_read_start(traces, object->stack, 1);
        const struct mp_function *origin =
            trace.count ? trace.steps[trace.origin].frame->function : NULL;
        if (!origin || origin->id == 0)
            continue;
        note_stack(&evidence[function_index(traces, origin)], &trace, &object->allocations);
        mp_own_containers_note(containers, &trace, &object->allocations);
        module_stacks[module_slot(profile, origin)]++;
    }
    bool found = false;
    for (size_t i = 0; i < profile->functions->len; i++) {
        const struct mp_function *function =
            &g_array_index(profile->functions, struct mp_function, i);
        if (proves_wrapper(&evidence[i], function, traces->roles[i],
                           module_stacks[module_slot(profile, function)])) {
            traces->roles[i] = MP_ROLE_WRAPPER;
            found = true;
        } else if (mp_own_containers_has(containers, function)) {
            traces->roles[i] = MP_ROLE_CONTAINER;
            found = true;
        }
    }
    mp_own_containers_free(containers);
    return found;
}

static bool *find_system_frames(const struct mp_profile *profile)
{
    enum { OWN_FILE = 1, SYSTEM_FILE };
    MP_AUTO_NUMBER_MAP struct mp_number_map *files = mp_number_map_new(); /* paths are interned */
    bool *in_system_file = g_new(bool, profile->frames->len);
    for (size_t i = 0; i < profile->frames->len; i++) {
        const char *file = g_array_index(profile->frames, struct mp_frame, i).file;
        if (!mp_number_map_get(files, (uintptr_t)file))
            mp_number_map_set(files, (uintptr_t)file,
                              mp_role_is_system_file(file) ? SYSTEM_FILE : OWN_FILE);
        in_system_file[i] = mp_number_map_get(files, (uintptr_t)file) == SYSTEM_FILE;
    }
    return in_system_file;
}

static uint8_t contents_at(const struct mp_traces *traces, const struct mp_location *location)
{
    uint8_t contents = 0;
    for (size_t i = 0; i < location->frame_count; i++) {
        enum mp_role role = mp_traces_role(traces, &location->frames[i]);
        contents |= (role == MP_ROLE_ALLOCATOR ? HAS_ALLOCATOR : 0) |
                    (role == MP_ROLE_DECLARED ? HAS_DECLARED : 0) |
                    (mp_function_is_script(location->frames[i].function) ? HAS_SCRIPT : 0);
    }
    return contents;
}

/* A caller comes before the stacks that it leads to. */
static void find_contents(struct mp_traces *traces)
{
    const GArray *stacks = traces->profile->stacks;
    const struct mp_location *locations = (const void *)traces->profile->locations->data;
    size_t count = traces->profile->locations->len;
    g_autofree uint8_t *at_locations = g_new(uint8_t, count + 1);
    for (size_t i = 0; i < count; i++)
        at_locations[i] = contents_at(traces, &locations[i]);
    traces->contents = g_new(uint8_t, stacks->len);
    for (size_t i = 0; i < stacks->len; i++) {
        const struct mp_stack *stack = &g_array_index(stacks, struct mp_stack, i);
        /* A placeholder lies outside the array. */
        size_t index = ((uintptr_t)stack->location - (uintptr_t)locations) / sizeof *locations;
        traces->contents[i] =
            (index < count ? at_locations[index] : 0) | contents_of(traces, stack->caller);
    }
}

struct mp_traces *mp_traces_new(const struct mp_profile *profile, const char *const *alloc_fns)
{
    struct mp_traces *traces = g_new(struct mp_traces, 1);
    *traces = (struct mp_traces){
        .profile = profile,
        .roles = g_new(uint8_t, profile->functions->len),
        .in_system_file = find_system_frames(profile),
        .steps = g_new(struct mp_stack_step, FIRST_STEPS),
        .room = FIRST_STEPS,
        .containers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    for (size_t i = 0; i < profile->functions->len; i++)
        traces->roles[i] = mp_role_of_function(
            &g_array_index(profile->functions, struct mp_function, i), alloc_fns);
    find_contents(traces);
    for (int layer = 0; layer < MAX_LAYERS; layer++) {
        if (!detect_wrappers(traces))
            break;
    }
    return traces;
}

void mp_traces_free(struct mp_traces *traces)
{
    g_free(traces->steps);
    g_free(traces->contents);
    g_free(traces->in_system_file);
    g_hash_table_unref(traces->containers);
    g_free(traces->roles);
    g_free(traces);
}
