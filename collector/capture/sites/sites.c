#include "capture/sites/sites.h"

#include "capture/sites/arena_mappings.h"
#include "capture/sites/block_types.h"
#include "capture/sites/script_calls.h"

#include <inttypes.h>
#include <string.h>

struct mp_sites {
    const struct mp_profile *profile;
    struct mp_traces *traces;
    unsigned depth;                       /* 0 for the default */
    GPtrArray *sites;                     /* by id, less one */
    struct mp_alloc_site **of_object;     /* for each of the profile's objects */
    const struct mp_function **accessors; /* for each of its stacks; NULL if all is library code */
    GHashTable *by_key, *arenas;
    GHashTable *containers; /* function -> struct mp_container, which is slow to work out */
    GHashTable *largest;    /* a script's site -> its object with the most bytes */
    GStringChunk *strings;
};

G_GNUC_PRINTF(2, 3)
static const char *intern_printf(struct mp_sites *sites, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(sites->strings, text);
}

static const char *format_step(struct mp_sites *sites, const struct mp_stack_step *step)
{
    const struct mp_frame *frame = step->frame;
    const struct mp_module *module = frame->function->module;
    uint64_t address = step->location->address;
    if (frame->file && frame->line)
        return intern_printf(sites, "%s (%s:%u)", frame->function->name, basename(frame->file),
                             frame->line);
    if (!module)
        return frame->function->name;
    if (!frame->function->named)
        return intern_printf(sites, "%s+0x%" PRIx64, module->name, address);
    return intern_printf(sites, "%s (%s+0x%" PRIx64 ")", frame->function->name, module->name,
                         address);
}

static const struct mp_container *container_of(struct mp_sites *sites,
                                               const struct mp_function *function)
{
    struct mp_container *container = g_hash_table_lookup(sites->containers, function);
    if (!container) {
        container = g_new(struct mp_container, 1);
        *container = mp_role_container(function);
        g_hash_table_insert(sites->containers, (void *)function, container);
    }
    return container;
}

/* "std::map", or "std::string in std::map" for the copy of a key. NULL for no container. */
static const char *describe_container(struct mp_sites *sites, const struct mp_trace *trace)
{
    const struct mp_container *inner = NULL, *outer = NULL;
    bool buckets = false;
    for (size_t i = 0; i < trace->origin; i++) {
        const struct mp_function *function = trace->steps[i].frame->function;
        const struct mp_container *container = container_of(sites, function);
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
        return intern_printf(sites, "%s in %s", inner->name, outer->name);
    return buckets ? intern_printf(sites, "%s buckets", inner->name) : inner->name;
}

static const char *describe_via(struct mp_sites *sites, const struct mp_trace *trace)
{
    if (mp_step_is_script(&trace->steps[trace->origin])) {
        g_autofree char *call = mp_script_call_describe(trace);
        return call ? g_string_chunk_insert_const(sites->strings, call) : NULL;
    }
    const char *container = describe_container(sites, trace);
    if (container || trace->origin == 0)
        return container;
    const struct mp_frame *callee = trace->steps[trace->origin - 1].frame;
    const char *name = callee->function->name;
    if (mp_traces_role(sites->traces, callee) != MP_ROLE_LIBRARY || !callee->function->named ||
        strpbrk(name, ":<"))
        return NULL;
    /* glibc's aliases: __GI___strdup is strdup. */
    name += g_str_has_prefix(name, "__GI_") ? strlen("__GI_") : 0;
    return name + strspn(name, "_");
}

static void free_site(void *data)
{
    struct mp_alloc_site *site = data;
    g_ptr_array_unref(site->callers);
    g_ptr_array_unref(site->stack);
    g_free(site);
}

static struct mp_alloc_site *add_site(struct mp_sites *sites, const struct mp_object *object)
{
    struct mp_alloc_site *site = g_new(struct mp_alloc_site, 1);
    *site = (struct mp_alloc_site){
        .id = sites->sites->len + 1,
        .kind = object->kind,
        .name = object->name ? object->name : "(no allocation stack)",
        .module = object->module ? object->module->path : NULL,
        .callers = g_ptr_array_new(),
        .stack = g_ptr_array_new(),
        .bytes = object->bytes,
    };
    g_ptr_array_add(sites->sites, site);
    return site;
}

static bool counts_towards_depth(const struct mp_trace *trace, size_t index)
{
    return index == trace->origin || mp_role_is_meaningful(trace->steps[index].role);
}

/* A script's author thinks of one statement as one thing, whoever runs it. */
static unsigned depth_for(const struct mp_sites *sites, const struct mp_trace *trace)
{
    if (sites->depth)
        return sites->depth;
    return mp_step_is_script(&trace->steps[trace->origin]) ? 1 : MP_DEFAULT_DEPTH;
}

/* Frames are compared by line if they have one, since inlining and unrolling duplicate a call. */
static char *make_key(const struct mp_sites *sites, const struct mp_object *object,
                      const struct mp_trace *trace, const char *via)
{
    GString *key = g_string_new(NULL);
    via = via && !mp_step_is_script(&trace->steps[trace->origin]) ? via : "";
    g_string_printf(key, "%d %p %s", object->kind, (const void *)object->name, via);
    unsigned depth = depth_for(sites, trace);
    for (size_t i = trace->origin, taken = 0; i < trace->count && taken < depth; i++) {
        if (!counts_towards_depth(trace, i))
            continue;
        const struct mp_frame *frame = trace->steps[i].frame;
        const void *place = frame->line ? frame->file : (const void *)trace->steps[i].location;
        uint32_t function_id = mp_step_is_script(&trace->steps[i]) ? 0 : frame->function->id;
        g_string_append_printf(key, "|%u %p %u", function_id, place, frame->line);
        taken++;
    }
    return g_string_free(key, false);
}

/* How far above an unnamed origin the first frame with a name is; 0 for none. */
static size_t find_landmark(const struct mp_trace *trace)
{
    for (size_t i = trace->origin; i < trace->count; i++) {
        if (trace->steps[i].frame->function->named && counts_towards_depth(trace, i))
            return i - trace->origin;
    }
    return 0;
}

static void name_site(struct mp_sites *sites, struct mp_alloc_site *site,
                      const struct mp_trace *trace)
{
    const struct mp_stack_step *origin = &trace->steps[trace->origin];
    const struct mp_module *module = origin->frame->function->module;
    site->name = format_step(sites, origin);
    site->module = module ? module->path : NULL;
    site->location = origin->location;
    site->frame_depth = origin->frame - origin->location->frames;
    site->is_script = mp_step_is_script(origin);
    site->origin = trace->origin;
    site->landmark = find_landmark(trace);
    for (size_t i = 0; i < trace->count; i++) {
        g_ptr_array_add(site->stack, (char *)trace->steps[i].frame->function->name);
        if (i > trace->origin && site->callers->len + 1 < depth_for(sites, trace) &&
            counts_towards_depth(trace, i))
            g_ptr_array_add(site->callers, (char *)format_step(sites, &trace->steps[i]));
    }
}

/* Cuts the site's stack down to the frames around the origin that this trace has too. Names are
 * interned, so pointers can be compared. */
static void narrow_stack(struct mp_alloc_site *site, const struct mp_trace *trace)
{
    const struct mp_stack_step *theirs = &trace->steps[trace->origin];
    void **ours = &site->stack->pdata[site->origin];
    size_t outward = 1, inward = 0;
    while (outward < MIN(site->stack->len - site->origin, trace->count - trace->origin) &&
           ours[outward] == theirs[outward].frame->function->name)
        outward++;
    while (inward < MIN(site->origin, trace->origin) &&
           *(ours - inward - 1) == (theirs - inward - 1)->frame->function->name)
        inward++;
    g_ptr_array_set_size(site->stack, (int)(site->origin + outward));
    g_ptr_array_remove_range(site->stack, 0, site->origin - inward);
    site->origin = inward;
}

static struct mp_alloc_site *site_for_heap(struct mp_sites *sites, const struct mp_object *object,
                                           const char *name, const char *via)
{
    struct mp_alloc_site *site = g_hash_table_lookup(sites->by_key, name);
    if (!site) {
        site = add_site(sites, object);
        site->name = name;
        site->via = via;
        g_hash_table_insert(sites->by_key, g_strdup(name), site);
    }
    site->stack_count++;
    return site;
}

/* One statement may call several libraries. */
static void keep_main_via(struct mp_sites *sites, struct mp_alloc_site *site,
                          const struct mp_object *object, const char *via)
{
    const struct mp_object *largest = g_hash_table_lookup(sites->largest, site);
    if (!largest || object->allocations.bytes > largest->allocations.bytes) {
        g_hash_table_insert(sites->largest, site, (void *)object);
        site->via = via;
    }
}

static struct mp_alloc_site *site_for(struct mp_sites *sites, const struct mp_object *object)
{
    const struct mp_arena_mapping *arena = g_hash_table_lookup(sites->arenas, object);
    const char *via = arena ? intern_printf(sites, "arenas of %s", arena->allocator) : NULL;
    if (arena && arena->name)
        return site_for_heap(sites, object, arena->name, via);
    struct mp_trace trace = mp_traces_read(sites->traces, object->stack);
    if (trace.count == 0)
        return add_site(sites, object);
    if (arena)
        trace = (struct mp_trace){.steps = trace.steps, .count = 1};
    else
        via = describe_via(sites, &trace);
    g_autofree char *key = make_key(sites, object, &trace, via);
    struct mp_alloc_site *site = g_hash_table_lookup(sites->by_key, key);
    if (site) {
        narrow_stack(site, &trace);
    } else {
        site = add_site(sites, object);
        g_hash_table_insert(sites->by_key, g_steal_pointer(&key), site);
        name_site(sites, site, &trace);
        site->via = via;
        if (object->kind == MP_MEMORY_NAMED && object->name)
            site->name = object->name;
        else
            site->file = object->name;
    }
    if (site->is_script)
        keep_main_via(sites, site, object, via);
    site->stack_count++;
    return site;
}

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

struct mp_sites *mp_sites_new(const struct mp_profile *profile, const struct mp_naming *naming)
{
    struct mp_sites *sites = g_new(struct mp_sites, 1);
    *sites = (struct mp_sites){
        .profile = profile,
        .traces = mp_traces_new(profile, naming->alloc_fns),
        .depth = naming->depth,
        .sites = g_ptr_array_new_with_free_func(free_site),
        .of_object = g_new(struct mp_alloc_site *, profile->objects->len),
        .accessors = g_new(const struct mp_function *, profile->stacks->len),
        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .containers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .largest = g_hash_table_new(NULL, NULL),
        .strings = g_string_chunk_new(1 << 16),
    };
    sites->arenas = mp_arena_mappings_find(profile, sites->traces);
    for (size_t i = 0; i < profile->objects->len; i++) {
        const struct mp_object *object = &g_array_index(profile->objects, struct mp_object, i);
        sites->of_object[i] = site_for(sites, object);
        mp_allocations_add(&sites->of_object[i]->allocations, &object->allocations);
    }
    mp_block_types_apply(profile, sites->of_object, sites->strings);
    for (size_t i = 0; i < profile->stacks->len; i++)
        sites->accessors[i] =
            find_accessor(sites, &g_array_index(profile->stacks, struct mp_stack, i));
    return sites;
}

void mp_sites_free(struct mp_sites *sites)
{
    mp_traces_free(sites->traces);
    g_ptr_array_unref(sites->sites);
    g_free(sites->of_object);
    g_free(sites->accessors);
    g_hash_table_unref(sites->by_key);
    g_hash_table_unref(sites->arenas);
    g_hash_table_unref(sites->containers);
    g_hash_table_unref(sites->largest);
    g_string_chunk_free(sites->strings);
    g_free(sites);
}

uint32_t mp_sites_count(const struct mp_sites *sites)
{
    return sites->sites->len;
}

const struct mp_alloc_site *mp_sites_of_object(const struct mp_sites *sites,
                                               const struct mp_object *object)
{
    const struct mp_object *first = (const void *)sites->profile->objects->data;
    return object ? sites->of_object[object - first] : NULL;
}

const struct mp_alloc_site *mp_sites_find(const struct mp_sites *sites, uint32_t id)
{
    return id ? sites->sites->pdata[id - 1] : NULL;
}

size_t mp_sites_whole_stack(const struct mp_sites *sites, const struct mp_object *object,
                            GPtrArray *names)
{
    const struct mp_alloc_site *site = mp_sites_of_object(sites, object);
    struct mp_trace trace = mp_traces_read(sites->traces, object->stack);
    g_ptr_array_set_size(names, (int)trace.count);
    for (size_t i = 0; i < trace.count; i++)
        names->pdata[i] = (char *)trace.steps[i].frame->function->name;
    size_t origin = g_hash_table_contains(sites->arenas, object) ? 0 : trace.origin;
    return origin + site->stack->len - site->origin;
}

struct mp_site_path mp_sites_path(const struct mp_sites *sites, const struct mp_object *object)
{
    struct mp_trace trace = mp_traces_read(sites->traces, object->stack);
    if (trace.count == 0)
        return (struct mp_site_path){0};
    size_t origin = g_hash_table_contains(sites->arenas, object) ? 0 : trace.origin;
    return (struct mp_site_path){trace.steps[0].location, trace.steps[origin].location};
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

/* The innermost frame at the stack's location that is the program's own, or else the innermost. */
static struct mp_stack_step own_step_at(const struct mp_sites *sites, const struct mp_stack *stack)
{
    for (size_t i = 0; i < stack->location->frame_count; i++) {
        struct mp_stack_step step = mp_traces_step(sites->traces, stack, i);
        if (step.role < MP_ROLE_LIBRARY)
            return step;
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
