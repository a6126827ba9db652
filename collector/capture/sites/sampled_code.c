/* sampled_code.c: chooses the frame that stands for a sample's stack. */
#include "capture/sites/sites_state.h"

static size_t stack_index(const struct mp_sites *sites, const struct mp_stack *stack)
{
    return stack - (const struct mp_stack *)(void *)sites->profile->stacks->data;
}

/* Prefers the outermost frame at a location, since small inlined helpers say little. A stack's
 * caller has a lower id, so the caller's accessor is already known. */
static const struct mp_function *find_accessor(const struct mp_sites *sites,
                                               const struct mp_stack *stack)
{
    for (size_t i = stack->location->frame_count; i-- > 0;) {
        struct mp_stack_step step = mp_traces_step(sites->traces, stack, i);
        if (step.role < MP_ROLE_LIBRARY)
            return step.frame->function;
    }
    return stack->caller ? sites->accessors[stack_index(sites, stack->caller)] : NULL;
}

void mp_sites_find_accessors(struct mp_sites *sites)
{
    const GArray *stacks = sites->profile->stacks;
    for (size_t i = 0; i < stacks->len; i++)
        sites->accessors[i] = find_accessor(sites, &g_array_index(stacks, struct mp_stack, i));
}

/* Its frame is NULL unless the sample ran on behalf of a script's line. */
static struct mp_stack_step script_step(const struct mp_sites *sites, const struct mp_stack *stack)
{
    if (!stack->in_script)
        return (struct mp_stack_step){0};
    struct mp_stack_step own = mp_sites_own_step(sites, stack);
    return mp_step_is_script(&own) ? own : (struct mp_stack_step){0};
}

const struct mp_function *mp_sites_accessor(const struct mp_sites *sites,
                                            const struct mp_stack *stack)
{
    struct mp_stack_step script = script_step(sites, stack);
    if (script.frame)
        return script.frame->function;
    const struct mp_function *own = stack->id ? sites->accessors[stack_index(sites, stack)] : NULL;
    return own ? own : mp_location_outermost(stack->location)->function;
}

/* The innermost frame at the stack's location that is the program's own, or else a package's, or
 * else the innermost. */
static struct mp_stack_step own_step_at(const struct mp_sites *sites, const struct mp_stack *stack)
{
    for (size_t i = 0; i < stack->location->frame_count; i++) {
        struct mp_stack_step step = mp_traces_step(sites->traces, stack, i);
        if (step.role < MP_ROLE_LIBRARY)
            return step;
    }
    for (size_t i = 0; i < stack->location->frame_count; i++) {
        if (mp_traces_is_in_package(sites->traces, &stack->location->frames[i]))
            return mp_traces_step(sites->traces, stack, i);
    }
    return mp_traces_step(sites->traces, stack, 0);
}

struct mp_stack_step mp_sites_own_step(const struct mp_sites *sites, const struct mp_stack *stack)
{
    struct mp_stack_step fallback = mp_traces_step(sites->traces, stack, 0);
    for (const struct mp_stack *call = stack; call && call->in_script == stack->in_script;
         call = call->caller) {
        struct mp_stack_step step = own_step_at(sites, call);
        if (step.role < MP_ROLE_LIBRARY)
            return step;
        if (mp_step_is_script(&step) && !mp_step_is_script(&fallback))
            fallback = step;
    }
    return fallback;
}

struct mp_stack_step mp_sites_line_step(const struct mp_sites *sites, const struct mp_stack *stack)
{
    struct mp_stack_step script = script_step(sites, stack);
    return script.frame ? script : own_step_at(sites, stack);
}

const struct mp_function *mp_sites_running_function(const struct mp_sites *sites,
                                                    const struct mp_stack *stack)
{
    struct mp_stack_step script = script_step(sites, stack);
    return (script.frame ? script.frame : mp_location_outermost(stack->location))->function;
}

char *mp_function_long_name(const struct mp_function *function, enum mp_name_length length)
{
    const struct mp_module *module = mp_function_is_script(function) ? NULL : function->module;
    const char *const places[MP_NAME_LENGTHS] = {
        [MP_WITH_MODULE_NAME] = module ? module->name : NULL,
        [MP_WITH_FILE_NAME] = function->file ? basename(function->file) : NULL,
        [MP_WITH_FILE_PATH] = function->file,
        [MP_WITH_MODULE_PATH] = module ? module->path : NULL,
    };
    return places[length] ? g_strdup_printf("%s (%s)", function->name, places[length])
                          : g_strdup(function->name);
}

const char *mp_sites_function_label(const struct mp_sites *sites,
                                    const struct mp_function *function)
{
    const char *landmark = function->named ? NULL : g_hash_table_lookup(sites->landmarks, function);
    bool is_anonymous =
        mp_function_is_script(function) && function->file && function->name[0] == '<';
    if (!landmark && !is_anonymous)
        return function->name;
    g_autofree char *label = landmark ? g_strdup_printf("%s (under %s)", function->name, landmark)
                                      : mp_function_long_name(function, MP_WITH_FILE_NAME);
    static GMutex lock; /* several analyses may be running */
    g_mutex_lock(&lock);
    const char *kept = g_string_chunk_insert_const(sites->strings, label);
    g_mutex_unlock(&lock);
    return kept;
}
