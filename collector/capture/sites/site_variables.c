#include "capture/sites/site_variables.h"

#include <string.h>

static bool is_last_at_location(const struct mp_stack_step *step)
{
    return step->frame == mp_location_outermost(step->location);
}

static bool returns_block(const struct mp_stack_step *step)
{
    const char *name = step->frame->function->name;
    if (step->frame->call && step->frame->call->returns)
        return true;
    /* Where there is no code to go by, the name has to do. */
    return (step->role == MP_ROLE_WRAPPER && !step->frame->line && strcasestr(name, "alloc")) ||
           (step->role == MP_ROLE_LIBRARY &&
            (g_str_has_suffix(name, "strdup") || g_str_has_suffix(name, "strndup")));
}

/* How many steps, from the innermost, are at a call whose result is the block. */
static size_t count_receivers(const struct mp_trace *trace)
{
    size_t count = 0;
    for (bool passed = true; passed && count <= trace->origin; count++) {
        const struct mp_stack_step *step = &trace->steps[count];
        passed = !is_last_at_location(step) || returns_block(step);
    }
    return count;
}

static bool is_container(const struct mp_traces *traces, const struct mp_stack_step *step)
{
    return step->role == MP_ROLE_CONTAINER ||
           mp_traces_container(traces, step->frame->function)->name;
}

static const char *find_variable(const struct mp_traces *traces, const struct mp_trace *trace,
                                 size_t receivers)
{
    const struct mp_stack_step *origin = &trace->steps[trace->origin];
    const struct mp_allocating_call *call = origin->frame->call;
    if (!call)
        return NULL;
    bool callee_owns =
        trace->origin > 0 && (is_container(traces, origin - 1) ||
                              (call->builds_owner && origin[-1].role == MP_ROLE_LIBRARY));
    if (call->owner && callee_owns)
        return call->owner;
    return receivers > trace->origin ? call->receiver : NULL;
}

/* The innermost container knows best. One further out may hold containers, with blocks of their
 * own. */
static const struct mp_allocating_call *find_maker(const struct mp_traces *traces,
                                                   const struct mp_trace *trace)
{
    const char *innermost = NULL;
    for (size_t i = 0; i < trace->origin; i++) {
        const struct mp_frame *frame = trace->steps[i].frame;
        const char *container = mp_traces_container(traces, frame->function)->name;
        if (container && innermost && strcmp(container, innermost) != 0)
            return NULL;
        innermost = container ? container : innermost;
        if (frame->call && frame->call->made_type)
            return frame->call;
    }
    return NULL;
}

struct mp_held_data mp_trace_held_data(const struct mp_traces *traces, const struct mp_trace *trace)
{
    size_t receivers = count_receivers(trace);
    const struct mp_allocating_call *typed = find_maker(traces, trace);
    for (size_t i = receivers; !typed && i-- > 0;) {
        const struct mp_allocating_call *call = trace->steps[i].frame->call;
        /* To a wrapper, all memory is bytes. */
        bool is_raw = call && call->type_bytes == 1 && i < trace->origin &&
                      trace->steps[i].role != MP_ROLE_CONTAINER;
        if (call && call->type && !is_raw)
            typed = call;
    }
    return (struct mp_held_data){find_variable(traces, trace, receivers),
                                 typed ? typed->type : NULL, typed ? typed->type_bytes : 0};
}

char *mp_held_data_type(const struct mp_held_data *data, const struct mp_allocations *allocations)
{
    uint64_t mean_bytes = allocations->bytes / MAX(allocations->calls, 1);
    if (!data->type || allocations->calls == 0 || mean_bytes < data->type_bytes)
        return NULL;
    if (data->type_bytes == 0 || allocations->bytes == allocations->calls * data->type_bytes)
        return g_strdup(data->type);
    return allocations->bytes % data->type_bytes == 0 ? g_strconcat(data->type, "[]", NULL) : NULL;
}
