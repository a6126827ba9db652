#include "capture/sites/arena_mappings.h"

#include "binary/symbol/allocator_code.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_ALLOCATOR_FRAMES = 8, /* frames from mmap up to the allocator's entry */
    MIN_STACKS = 3,
};

/* Mappings of one size from one call. An allocator that maps what each caller asks for uses many
 * sizes, so its groups stay small. */
struct mapping_group {
    GPtrArray *objects;
    const struct mp_function *allocator;
};

static void free_group(void *data)
{
    struct mapping_group *group = data;
    g_ptr_array_unref(group->objects);
    g_free(group);
}

static const struct mp_function *find_allocator(const struct mp_traces *traces,
                                                const struct mp_trace *trace)
{
    const struct mp_function *outermost = NULL;
    for (size_t i = 0; i < MIN(trace->count, MAX_ALLOCATOR_FRAMES); i++) {
        const struct mp_frame *frame = trace->steps[i].frame;
        if (mp_traces_role(traces, frame) == MP_ROLE_WRAPPER &&
            strcasestr(frame->function->name, "alloc"))
            outermost = frame->function;
    }
    return outermost;
}

static void add_to_group(GHashTable *groups, struct mp_traces *traces,
                         const struct mp_object *object)
{
    struct mp_trace trace = mp_traces_read(traces, object->stack);
    if (trace.count == 0)
        return;
    g_autofree char *key = g_strdup_printf("%u %" PRIu64, trace.steps[0].location->id,
                                           object->allocations.bytes / object->allocations.calls);
    struct mapping_group *group = g_hash_table_lookup(groups, key);
    if (!group) {
        group = g_new0(struct mapping_group, 1);
        group->objects = g_ptr_array_new();
        g_hash_table_insert(groups, g_steal_pointer(&key), group);
    }
    g_ptr_array_add(group->objects, (void *)object);
    if (!group->allocator)
        group->allocator = find_allocator(traces, &trace);
}

static void collect_arenas(void *key G_GNUC_UNUSED, void *data, void *arenas)
{
    const struct mapping_group *group = data;
    if (!group->allocator || group->objects->len < MIN_STACKS)
        return;
    const struct mp_arena_mapping arena = {.allocator = group->allocator->name};
    for (size_t i = 0; i < group->objects->len; i++)
        g_hash_table_insert(arenas, group->objects->pdata[i], g_memdup2(&arena, sizeof arena));
}

/* The known allocator that made a mapping; NULL for none. This reads the whole stack, since a trace
 * starts above malloc. */
static const char *find_known_allocator(const struct mp_stack *stack)
{
    for (size_t calls = 0; stack && calls < MAX_ALLOCATOR_FRAMES; stack = stack->caller, calls++) {
        for (size_t i = 0; i < stack->location->frame_count; i++) {
            const char *allocator =
                mp_allocator_of_function(stack->location->frames[i].function->name);
            if (allocator)
                return allocator;
        }
    }
    return NULL;
}

GHashTable *mp_arena_mappings_find(const struct mp_profile *profile, struct mp_traces *traces)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group);
    GHashTable *arenas = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < profile->objects->len; i++) {
        struct mp_object *object = &g_array_index(profile->objects, struct mp_object, i);
        if (object->kind != MP_MEMORY_MMAP || object->name)
            continue;
        struct mp_arena_mapping known = {.allocator = find_known_allocator(object->stack)};
        if (known.allocator) {
            known.name = mp_allocator_heap_name(known.allocator);
            g_hash_table_insert(arenas, object, g_memdup2(&known, sizeof known));
        } else if (object->allocations.calls > 0) {
            add_to_group(groups, traces, object);
        }
    }
    g_hash_table_foreach(groups, collect_arenas, arenas);
    return arenas;
}
