#include "capture/sites/via.h"

#include "capture/sites/function_names.h"
#include "capture/sites/own_containers.h"
#include "capture/sites/script_calls.h"

#include <string.h>

char *mp_via_container(const struct mp_traces *traces, const struct mp_trace *trace)
{
    const struct mp_container *inner = NULL, *outer = NULL;
    bool buckets = false;
    for (size_t i = 0; i < trace->origin; i++) {
        const struct mp_container *container =
            mp_traces_container(traces, trace->steps[i].frame->function);
        if (!container->name)
            continue;
        buckets |= container->buckets;
        if (!inner || inner->internal)
            inner = container;
        outer = container;
    }
    if (!inner)
        return NULL;
    if (strcmp(inner->name, outer->name) != 0)
        return g_strconcat(inner->name, " in ", outer->name, NULL);
    return g_strconcat(inner->name, buckets ? " buckets" : "", NULL);
}

static char *describe_own_container(const struct mp_trace *trace)
{
    for (size_t i = trace->origin; i-- > 0;) {
        if (trace->steps[i].role == MP_ROLE_CONTAINER)
            return mp_own_container_name(trace->steps[i].frame->function);
    }
    return NULL;
}

static char *describe_library_call(const struct mp_stack_step *callee)
{
    const char *name = callee->frame->function->name;
    if (callee->role != MP_ROLE_LIBRARY || !callee->frame->function->named || strpbrk(name, ":<"))
        return NULL;
    /* glibc's aliases: __GI___strdup is strdup. */
    name += g_str_has_prefix(name, "__GI_") ? strlen("__GI_") : 0;
    return g_strdup(name + strspn(name, "_"));
}

char *mp_via_describe(const struct mp_traces *traces, const struct mp_trace *trace)
{
    if (mp_step_is_script(&trace->steps[trace->origin]))
        return mp_script_call_describe(trace);
    if (trace->origin == 0)
        return NULL;
    const struct mp_stack_step *callee = &trace->steps[trace->origin - 1];
    /* How a package keeps its data is its own business. */
    if (mp_traces_is_in_package(traces, callee->frame) &&
        strstr(callee->frame->function->name, "::"))
        return mp_name_plain(callee->frame->function->name);
    g_autofree char *standard = mp_via_container(traces, trace);
    g_autofree char *own = describe_own_container(trace);
    if (standard && own)
        return g_strconcat(standard, " in ", own, NULL);
    return standard || own ? g_strdup(standard ? standard : own) : describe_library_call(callee);
}
