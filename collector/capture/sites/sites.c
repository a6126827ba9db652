/* sites.c: groups objects into sites. */
#include "capture/sites/sites_state.h"

#include "capture/sites/arena_mappings.h"
#include "capture/sites/block_types.h"
#include "capture/sites/distinct_names.h"
#include "capture/sites/landmarks.h"
#include "capture/sites/site_variables.h"
#include "capture/sites/via.h"

#include <inttypes.h>
#include <string.h>

/* A site keeps its variable and its type if the stacks that lack them have no more of its bytes. */
enum { MOST_UNKNOWN_PERCENT = 10 };

/* A site, and what is needed only while its objects are added. */
struct growing_site {
    struct mp_alloc_site site;
    uint64_t largest_bytes;   /* of any of its objects */
    size_t landmark_distance; /* from the origin to the first frame with a name; 0 for none */
    struct mp_held_data held;
    uint64_t bytes_with_variable;
    struct mp_allocations typed;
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

/* Takes over text, which may be NULL. */
static const char *intern(const struct mp_sites *sites, char *text)
{
    const char *kept = text ? g_string_chunk_insert_const(sites->strings, text) : NULL;
    g_free(text);
    return kept;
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
    struct mp_alloc_site *site = g_malloc0(sizeof(struct growing_site));
    *site = (struct mp_alloc_site){
        .id = sites->sites->len + 1,
        .kind = object->kind,
        .plain_name = object->name ? object->name : "(no allocation stack)",
        .module = object->module ? object->module->path : NULL,
        .callers = g_ptr_array_new(),
        .stack = g_ptr_array_new(),
        .bytes = object->bytes,
        .address = object->address,
    };
    g_ptr_array_add(sites->sites, site);
    return site;
}

/* How far above an unnamed origin the first frame with a name is; 0 for none. */
static size_t find_landmark(const struct mp_trace *trace)
{
    for (size_t i = trace->origin; i < trace->count; i++) {
        if (trace->steps[i].frame->function->named &&
            (i == trace->origin || mp_role_is_meaningful(trace->steps[i].role)))
            return i - trace->origin;
    }
    return 0;
}

static void name_site(struct mp_sites *sites, struct mp_alloc_site *site,
                      const struct mp_trace *trace)
{
    const struct mp_stack_step *origin = &trace->steps[trace->origin];
    const struct mp_module *module = origin->frame->function->module;
    site->plain_name = format_step(sites, origin);
    site->module = module ? module->path : NULL;
    site->origin = trace->origin;
    site->container = intern(sites, mp_via_container(sites->traces, trace));
    ((struct growing_site *)site)->landmark_distance = find_landmark(trace);
    for (size_t i = 0; i < trace->count; i++)
        g_ptr_array_add(site->stack, (char *)trace->steps[i].frame->function->name);
    for (size_t i = mp_trace_next_caller(trace, trace->origin);
         i < trace->count && site->callers->len + 1 < mp_sites_depth(sites, trace);
         i = mp_trace_next_caller(trace, i))
        g_ptr_array_add(site->callers, (char *)format_step(sites, &trace->steps[i]));
}

/* How many of the names, which start at the trace's origin, it has too. Names are interned, so
 * pointers can be compared. */
static size_t count_shared_callers(void *const *names, size_t count, const struct mp_trace *trace)
{
    size_t shared = 1;
    for (size_t i = trace->origin + 1; i < trace->count; i++, shared++) {
        if (shared == count || names[shared] != trace->steps[i].frame->function->name)
            return shared;
    }
    for (const struct mp_stack *stack = trace->unread; stack; stack = stack->caller) {
        for (size_t i = 0; i < stack->location->frame_count; i++, shared++) {
            if (shared == count || names[shared] != stack->location->frames[i].function->name)
                return shared;
        }
    }
    return shared;
}

/* Cuts the site's stack down to the frames around the origin that this trace has too. */
static void narrow_stack(struct mp_alloc_site *site, const struct mp_trace *trace)
{
    const struct mp_stack_step *theirs = &trace->steps[trace->origin];
    void **ours = &site->stack->pdata[site->origin];
    size_t outward = count_shared_callers(ours, site->stack->len - site->origin, trace), inward = 0;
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
    const uintptr_t *key = mp_site_key_of_heap(sites, name);
    struct mp_alloc_site *site = g_hash_table_lookup(sites->by_key, key);
    if (!site) {
        site = add_site(sites, object);
        site->plain_name = name;
        site->via = via;
        g_hash_table_insert(sites->by_key, mp_site_key_copy(key), site);
    }
    site->stack_count++;
    return site;
}

static void add_contents(struct growing_site *growing, const struct mp_object *object,
                         struct mp_held_data held, const char *via)
{
    const struct mp_allocations *allocations = &object->allocations;
    /* A script's statement may call several libraries. */
    if (growing->site.stack_count == 0 || allocations->bytes > growing->largest_bytes) {
        growing->largest_bytes = allocations->bytes;
        growing->site.via = via;
    }
    if (held.variable) {
        growing->held.variable = held.variable;
        growing->bytes_with_variable += allocations->bytes;
    }
    if (held.type && (!growing->held.type || held.type == growing->held.type)) {
        growing->held.type = held.type;
        growing->held.type_bytes = held.type_bytes;
        mp_allocations_add(&growing->typed, allocations);
    }
    growing->site.stack_count++;
}

static struct mp_trace read_start(const struct mp_sites *sites, const struct mp_object *object)
{
    return mp_traces_read_start(sites->traces, object->stack,
                                (sites->depth ? sites->depth : MP_DEFAULT_DEPTH) - 1);
}

/* One line may fill several variables, and is then a site for each. */
static void find_variables(struct mp_sites *sites, const struct mp_object *object)
{
    struct mp_trace trace = read_start(sites, object);
    const char *variable = trace.count ? mp_trace_held_data(sites->traces, &trace).variable : NULL;
    if (!variable)
        return;
    const char *via = intern(sites, mp_via_describe(sites->traces, &trace));
    const uintptr_t *key = mp_site_key_of_trace(sites, object, &trace, via);
    void *other;
    if (g_hash_table_lookup_extended(sites->variables, key, NULL, &other) && other != variable)
        variable = NULL;
    g_hash_table_insert(sites->variables, mp_site_key_copy(key), (char *)variable);
}

static struct mp_alloc_site *add_traced_site(struct mp_sites *sites, const struct mp_object *object,
                                             struct mp_trace trace, bool is_arena)
{
    struct mp_alloc_site *site = add_site(sites, object);
    const struct mp_stack_step *origin = &trace.steps[trace.origin];
    site->location = origin->location;
    site->frame_depth = origin->frame - origin->location->frames;
    site->is_script = mp_step_is_script(origin);
    if (!sites->has_names)
        return site;
    if (!is_arena)
        trace = mp_traces_read(sites->traces, object->stack);
    name_site(sites, site, &trace);
    if (object->kind == MP_MEMORY_NAMED && object->name)
        site->plain_name = object->name;
    else
        site->file = object->name;
    return site;
}

static struct mp_alloc_site *site_for(struct mp_sites *sites, const struct mp_object *object)
{
    const struct mp_arena_mapping *arena = g_hash_table_lookup(sites->arenas, object);
    const char *via = arena ? intern_printf(sites, "arenas of %s", arena->allocator) : NULL;
    if (arena && arena->name)
        return site_for_heap(sites, object, arena->name, via);
    struct mp_trace trace = read_start(sites, object);
    if (trace.count == 0)
        return add_site(sites, object);
    struct mp_held_data held = {0};
    if (arena) {
        trace = (struct mp_trace){.steps = trace.steps, .count = 1};
    } else {
        via = intern(sites, mp_via_describe(sites->traces, &trace));
        held = object->kind == MP_MEMORY_NAMED ? held : mp_trace_held_data(sites->traces, &trace);
    }
    const uintptr_t *key = mp_site_key_of_trace(sites, object, &trace, via);
    if (held.variable && !g_hash_table_lookup(sites->variables, key))
        key = mp_site_key_add_variable(sites, held.variable);
    struct mp_alloc_site *site = g_hash_table_lookup(sites->by_key, key);
    if (!site) {
        site = add_traced_site(sites, object, trace, arena != NULL);
        g_hash_table_insert(sites->by_key, mp_site_key_copy(key), site);
    } else if (sites->has_names) {
        narrow_stack(site, &trace);
    }
    add_contents((struct growing_site *)site, object, held, via);
    return site;
}

static void finish_site(void *data, void *context)
{
    const struct mp_sites *sites = context;
    struct growing_site *growing = data;
    struct mp_alloc_site *site = &growing->site;
    double enough_bytes = (double)site->allocations.bytes * (100 - MOST_UNKNOWN_PERCENT) / 100;
    if ((double)growing->bytes_with_variable >= enough_bytes)
        site->variable = growing->held.variable;
    if ((double)growing->typed.bytes >= enough_bytes)
        site->type = intern(sites, mp_held_data_type(&growing->held, &growing->typed));
    if (!sites->has_names || !site->location || site->kind == MP_MEMORY_NAMED)
        return;
    size_t above = site->origin + growing->landmark_distance;
    const struct mp_function *function = site->location->frames[site->frame_depth].function;
    site->landmark = growing->landmark_distance > 0 && above < site->stack->len
                         ? site->stack->pdata[above]
                         : g_hash_table_lookup(sites->landmarks, function);
}

static struct mp_sites *group_objects(const struct mp_profile *profile,
                                      const struct mp_naming *naming, bool has_names)
{
    struct mp_sites *sites = g_new(struct mp_sites, 1);
    *sites = (struct mp_sites){
        .profile = profile,
        .traces = mp_traces_new(profile, naming->alloc_fns),
        .depth = naming->depth,
        .sites = g_ptr_array_new_with_free_func(free_site),
        .of_object = g_new(struct mp_alloc_site *, profile->objects->len),
        .has_names = has_names,
        .key = g_array_new(false, false, sizeof(uintptr_t)),
        .by_key = mp_site_key_table_new(),
        .variables = mp_site_key_table_new(),
        .landmarks = has_names ? mp_landmarks_find(profile) : NULL,
        .strings = g_string_chunk_new(1 << 16),
    };
    sites->arenas = mp_arena_mappings_find(profile, sites->traces);
    for (size_t i = 0; profile->calls->len > 0 && i < profile->objects->len; i++)
        find_variables(sites, &g_array_index(profile->objects, struct mp_object, i));
    for (size_t i = 0; i < profile->objects->len; i++) {
        const struct mp_object *object = &g_array_index(profile->objects, struct mp_object, i);
        sites->of_object[i] = site_for(sites, object);
        mp_allocations_add(&sites->of_object[i]->allocations, &object->allocations);
    }
    g_ptr_array_foreach(sites->sites, finish_site, sites);
    mp_block_types_apply(profile, sites->of_object, sites->strings);
    return sites;
}

struct mp_sites *mp_sites_new_unnamed(const struct mp_profile *profile)
{
    return group_objects(profile, &(struct mp_naming){0}, false);
}

struct mp_sites *mp_sites_new(const struct mp_profile *profile, const struct mp_naming *naming)
{
    struct mp_sites *sites = group_objects(profile, naming, true);
    sites->accessors = g_new(const struct mp_function *, profile->stacks->len);
    mp_distinct_names_apply(sites->sites, sites->strings);
    mp_sites_find_accessors(sites);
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
    g_hash_table_unref(sites->variables);
    g_clear_pointer(&sites->landmarks, g_hash_table_unref);
    g_array_unref(sites->key);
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
    struct mp_trace trace = read_start(sites, object);
    if (trace.count == 0)
        return (struct mp_site_path){0};
    size_t origin = g_hash_table_contains(sites->arenas, object) ? 0 : trace.origin;
    return (struct mp_site_path){trace.steps[0].location, trace.steps[origin].location};
}
