#include "try/proposal.h"

#include <string.h>

static void free_object(void *data)
{
    struct mp_changed_object *object = data;
    g_free(object->name);
    g_ptr_array_unref(object->stacks);
    g_array_unref(object->globals);
    g_free(object);
}

struct mp_proposal *mp_proposal_new(enum mp_change_kind change, const char *object, const char *how)
{
    struct mp_proposal *proposal = g_new(struct mp_proposal, 1);
    *proposal = (struct mp_proposal){change, g_strdup(object), g_strdup(how),
                                     .objects = g_ptr_array_new_with_free_func(free_object)};
    return proposal;
}

struct mp_changed_object *mp_proposal_add_object(struct mp_proposal *proposal, const char *name)
{
    struct mp_changed_object *object = g_new(struct mp_changed_object, 1);
    *object = (struct mp_changed_object){
        .name = g_strdup(name),
        .stacks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
        .globals = g_array_new(FALSE, FALSE, sizeof(struct mp_try_global))};
    memset(object->rule.nodes, -1, sizeof object->rule.nodes);
    g_ptr_array_add(proposal->objects, object);
    return object;
}

void mp_proposal_free(void *data)
{
    struct mp_proposal *proposal = data;
    g_free(proposal->object);
    g_free(proposal->how);
    g_ptr_array_unref(proposal->objects);
    g_free(proposal->setting);
    g_free(proposal);
}

static bool share_an_object(const struct mp_proposal *a, const struct mp_proposal *b)
{
    for (guint i = 0; i < a->objects->len; i++) {
        const struct mp_changed_object *ours = a->objects->pdata[i];
        for (guint j = 0; j < b->objects->len; j++) {
            if (g_str_equal(ours->name, ((struct mp_changed_object *)b->objects->pdata[j])->name))
                return true;
        }
    }
    return false;
}

bool mp_proposals_conflict(const struct mp_proposal *a, const struct mp_proposal *b)
{
    uint32_t both = 1U << a->change | 1U << b->change;
    /* One allocator's settings mean nothing to another. */
    if (a->setting && b->setting && (both & MP_CHANGE_BIT(ALLOCATOR)))
        return true;
    if (a->change == b->change && (a->setting || b->setting))
        return true;
    return (a->change == b->change || both == (MP_CHANGE_BIT(POOL) | MP_CHANGE_BIT(PAD)) ||
            both == (MP_CHANGE_BIT(INTERLEAVE) | MP_CHANGE_BIT(LOCAL))) &&
           share_an_object(a, b);
}

static void clear_skipped(void *data)
{
    struct mp_skipped_change *skipped = data;
    g_free(skipped->object);
    g_free(skipped->reason);
}

GArray *mp_skipped_changes_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct mp_skipped_change));
    g_array_set_clear_func(list, clear_skipped);
    return list;
}

void mp_skipped_changes_add(GArray *list, enum mp_change_kind change, const char *object,
                            const char *reason)
{
    for (guint i = 0; i < list->len; i++) {
        const struct mp_skipped_change *old = &g_array_index(list, struct mp_skipped_change, i);
        if (old->change == change && g_strcmp0(old->object, object) == 0 &&
            g_str_equal(old->reason, reason))
            return;
    }
    struct mp_skipped_change skipped = {change, g_strdup(object), g_strdup(reason)};
    g_array_append_val(list, skipped);
}
