#include "try/plan_file.h"

#include "util/disk.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Beyond this many, objects with the same actions share a rule, and so a pool. */
enum { SEPARATE_RULES = 32 };

/* Returns its index. */
static uint32_t add_rule(struct mp_try_plan *plan, const struct mp_try_rule *rule)
{
    for (uint32_t i = plan->rule_count; plan->rule_count >= SEPARATE_RULES && i-- > 0;) {
        if (plan->rules[i].actions == rule->actions || plan->rule_count == MP_TRY_MAX_RULES)
            return i;
    }
    plan->rules[plan->rule_count] = *rule;
    return plan->rule_count++;
}

static struct mp_try_call *add_call(struct mp_try_plan *plan, uint32_t callee,
                                    struct mp_try_address return_to)
{
    for (uint32_t slot = mp_try_call_hash(callee, return_to.link_address);; slot++) {
        struct mp_try_call *call = &plan->calls[slot & plan->call_mask];
        if (!call->return_to.link_address) {
            call->return_to = return_to;
            call->callee = callee;
        }
        if (call->callee == callee && memcmp(&call->return_to, &return_to, sizeof return_to) == 0)
            return call;
    }
}

static void add_object(struct mp_try_plan *plan, const struct mp_changed_object *object,
                       uint32_t rule)
{
    for (guint i = 0; i < object->stacks->len; i++) {
        const GArray *stack = object->stacks->pdata[i];
        uint32_t node = 0;
        for (guint depth = 0; depth < stack->len; depth++) {
            struct mp_try_address return_to = g_array_index(stack, struct mp_try_address, depth);
            node = (uint32_t)(add_call(plan, node, return_to) - plan->calls) + 1;
        }
        plan->calls[node - 1].rule = rule + 1;
    }
    for (guint i = 0; i < object->globals->len && plan->global_count < MP_TRY_MAX_GLOBALS; i++) {
        struct mp_try_global *global = &plan->globals[plan->global_count++];
        *global = g_array_index(object->globals, struct mp_try_global, i);
        global->rule = rule;
    }
}

static struct mp_try_rule join_rules(const GPtrArray *objects, const char *name)
{
    struct mp_try_rule rule = {0};
    for (guint i = 0; i < objects->len; i++) {
        const struct mp_changed_object *object = objects->pdata[i];
        if (!g_str_equal(object->name, name))
            continue;
        rule.actions |= object->rule.actions;
        if (object->rule.actions & MP_TRY_LOCAL)
            memcpy(rule.nodes, object->rule.nodes, sizeof rule.nodes);
    }
    return rule;
}

/* Most allocations are from other sites, and should meet an empty slot at once. */
static uint32_t count_slots(const GPtrArray *objects)
{
    size_t calls = 0;
    for (guint i = 0; i < objects->len; i++) {
        const GPtrArray *stacks = ((const struct mp_changed_object *)objects->pdata[i])->stacks;
        for (guint j = 0; j < stacks->len; j++)
            calls += ((const GArray *)stacks->pdata[j])->len;
    }
    return 1U << g_bit_storage(2 * calls + 255);
}

bool mp_plan_file_write(const char *path, const GPtrArray *proposals, struct mp_error *err)
{
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    const char *allocator = "";
    for (guint i = 0; i < proposals->len; i++) {
        const struct mp_proposal *proposal = proposals->pdata[i];
        g_ptr_array_extend(objects, proposal->objects, NULL, NULL);
        if (proposal->change == MP_CHANGE_ALLOCATOR)
            allocator = basename(proposal->setting);
    }
    uint32_t slots = count_slots(objects);
    size_t bytes = sizeof(struct mp_try_plan) + slots * sizeof(struct mp_try_call);
    g_autofree struct mp_try_plan *plan = g_malloc0(bytes);
    plan->version = MP_TRY_VERSION;
    plan->call_mask = slots - 1;
    g_strlcpy(plan->allocator, allocator, sizeof plan->allocator);
    g_autoptr(GHashTable) rules = g_hash_table_new(g_str_hash, g_str_equal); /* indexes plus one */
    for (guint i = 0; i < objects->len; i++) {
        const struct mp_changed_object *object = objects->pdata[i];
        uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(rules, object->name));
        if (!number) {
            struct mp_try_rule rule = join_rules(objects, object->name);
            number = add_rule(plan, &rule) + 1;
            g_hash_table_insert(rules, object->name, GUINT_TO_POINTER(number));
        }
        add_object(plan, object, number - 1);
    }
    g_autoptr(GError) error = NULL;
    return g_file_set_contents_full(path, (const char *)plan, (gssize)bytes,
                                    G_FILE_SET_CONTENTS_NONE, 0600, &error) ||
           mp_fail(err, "set TMPDIR to a folder with room", "%s", error->message);
}

uint32_t mp_plan_file_applied(const char *path)
{
    MP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint32_t applied = 0;
    return pread(fd, &applied, sizeof applied, offsetof(struct mp_try_plan, applied)) > 0 ? applied
                                                                                          : 0;
}
