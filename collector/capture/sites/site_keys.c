/* site_keys.c: says which allocation stacks belong to one site. */
#include "capture/sites/sites_state.h"

#include "util/hash.h"

#include <string.h>

/* A run time that calls back, as OpenMP's does, has the caller on only one of its threads' stacks.
 */
size_t mp_trace_next_caller(const struct mp_trace *trace, size_t index)
{
    const struct mp_stack_step *callee = &trace->steps[index];
    bool passed_library = false;
    for (size_t i = index + 1; i < trace->count; i++) {
        const struct mp_stack_step *step = &trace->steps[i];
        const struct mp_function *function = step->frame->function;
        if (mp_role_is_meaningful(step->role))
            return passed_library && function == callee->frame->function ? trace->count : i;
        if (step->role != MP_ROLE_LIBRARY || mp_step_is_script(callee))
            continue;
        if (function->module != callee->frame->function->module)
            break;
        passed_library = true;
    }
    return trace->count;
}

/* A script's author thinks of one statement as one thing, whoever runs it. */
unsigned mp_sites_depth(const struct mp_sites *sites, const struct mp_trace *trace)
{
    if (sites->depth)
        return sites->depth;
    return mp_step_is_script(&trace->steps[trace->origin]) ? 1 : MP_DEFAULT_DEPTH;
}

static guint hash_key(const void *pointer)
{
    const uintptr_t *key = pointer;
    uint64_t hash = 0;
    for (size_t i = 0; i < key[0]; i++)
        hash = mp_hash_bits(hash ^ key[i], 48);
    return hash >> 16;
}

static gboolean are_same_key(const void *left, const void *right)
{
    const uintptr_t *a = left, *b = right;
    return a[0] == b[0] && memcmp(a, b, a[0] * sizeof *a) == 0;
}

GHashTable *mp_site_key_table_new(void)
{
    return g_hash_table_new_full(hash_key, are_same_key, g_free, NULL);
}

void *mp_site_key_copy(const uintptr_t *key)
{
    return g_memdup2(key, key[0] * sizeof *key);
}

static const uintptr_t *add_words(GArray *key, const uintptr_t *words, size_t count)
{
    uintptr_t *all = (void *)g_array_append_vals(key, words, count)->data;
    all[0] = key->len;
    return all;
}

/* Frames are compared by line if they have one, since inlining and unrolling duplicate a call. */
const uintptr_t *mp_site_key_of_trace(struct mp_sites *sites, const struct mp_object *object,
                                      const struct mp_trace *trace, const char *via)
{
    via = via && via[0] && !mp_step_is_script(&trace->steps[trace->origin]) ? via : NULL;
    const uintptr_t *key =
        add_words(g_array_set_size(sites->key, 1),
                  (uintptr_t[]){object->kind, (uintptr_t)object->name, (uintptr_t)via}, 3);
    unsigned depth = mp_sites_depth(sites, trace);
    for (size_t i = trace->origin, taken = 0; i < trace->count && taken < depth;
         i = mp_trace_next_caller(trace, i), taken++) {
        const struct mp_frame *frame = trace->steps[i].frame;
        const void *place = frame->line ? frame->file : (const void *)trace->steps[i].location;
        uint32_t function_id = mp_step_is_script(&trace->steps[i]) ? 0 : frame->function->id;
        key = add_words(sites->key, (uintptr_t[]){function_id, (uintptr_t)place, frame->line}, 3);
    }
    return key;
}

const uintptr_t *mp_site_key_of_heap(struct mp_sites *sites, const char *name)
{
    return add_words(g_array_set_size(sites->key, 1), &(uintptr_t){(uintptr_t)name}, 1);
}

const uintptr_t *mp_site_key_add_variable(struct mp_sites *sites, const char *variable)
{
    return add_words(sites->key, &(uintptr_t){(uintptr_t)variable}, 1);
}
