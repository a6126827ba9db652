#include "try/object_addresses.h"

#include "binary/decode/tail_jumps.h"
#include "binary/elf/bounds.h"
#include "report/code/module_file.h"

static struct mp_try_address address_in(const struct mp_module *module, uint64_t link_address)
{
    g_autofree char *digits = g_strndup(module->build_id, 2 * sizeof(uint64_t));
    return (struct mp_try_address){digits ? g_ascii_strtoull(digits, NULL, 16) : 0, link_address};
}

/* The capture has put such frames back, but the stack itself lacks them. */
static bool is_tail_call(GHashTable *files, const struct mp_module *module, uint64_t address)
{
    struct mp_module_file *file = g_hash_table_lookup(files, module);
    if (!file)
        g_hash_table_insert(files, (void *)module, file = mp_module_file_open(module));
    struct mp_image *image = file->why_no_code ? NULL : mp_names_image(file->names);
    const struct mp_extent *body = image ? mp_bounds_function(image, address) : NULL;
    const struct mp_tail_jumps *function = body ? mp_tail_jumps_of(image, body->start) : NULL;
    for (guint i = 0; function && i < function->jumps->len; i++) {
        if (g_array_index(function->jumps, struct mp_tail_jump, i).last_byte == address)
            return true;
    }
    return false;
}

/* From this frame to the first real one at or above the origin. */
static void add_stack(GHashTable *files, struct mp_changed_object *object,
                      const struct mp_stack *stack, const struct mp_location *origin)
{
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct mp_try_address));
    for (bool is_past_origin = false; stack; stack = stack->caller) {
        const struct mp_location *location = stack->location;
        const struct mp_module *module = mp_location_outermost(location)->function->module;
        if (!module || module->path[0] != '/')
            return;
        is_past_origin |= location == origin;
        if (is_tail_call(files, module, location->address))
            continue;
        /* A location is the call's last byte. */
        struct mp_try_address return_to = address_in(module, location->address + 1);
        g_array_append_val(calls, return_to);
        if (is_past_origin) {
            g_ptr_array_add(object->stacks, g_steal_pointer(&calls));
            return;
        }
    }
}

static void add_stacks(GHashTable *files, struct mp_changed_object *changed,
                       const struct mp_stack *stack, struct mp_site_path path)
{
    add_stack(files, changed, stack, path.origin);
    if (stack->location == path.entry)
        return;
    /* Under another allocator, operator new leaves no frame of its own. */
    while (stack && stack->location != path.entry)
        stack = stack->caller;
    add_stack(files, changed, stack, path.origin);
}

static GHashTable *index_by_name(const struct mp_proposal *proposal)
{
    GHashTable *objects = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < proposal->objects->len; i++) {
        struct mp_changed_object *object = proposal->objects->pdata[i];
        g_hash_table_insert(objects, object->name, object);
    }
    return objects;
}

bool mp_locate_objects(struct mp_query *query, struct mp_proposal *proposal)
{
    g_autoptr(GHashTable) by_name = index_by_name(proposal);
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)mp_module_file_close);
    bool found = false;
    for (guint i = 0; i < query->profile->objects->len; i++) {
        const struct mp_object *object =
            &g_array_index(query->profile->objects, struct mp_object, i);
        struct mp_changed_object *changed =
            g_hash_table_lookup(by_name, mp_sites_of_object(query->sites, object)->plain_name);
        if (!changed)
            continue;
        struct mp_site_path path = mp_sites_path(query->sites, object);
        if (object->kind == MP_MEMORY_GLOBAL && object->module) {
            struct mp_try_global global = {address_in(object->module, object->address),
                                           .bytes = object->bytes};
            g_array_append_val(changed->globals, global);
        } else if (path.origin) {
            add_stacks(files, changed, object->stack, path);
        }
        found |= changed->globals->len + changed->stacks->len > 0;
    }
    return found;
}

struct node_votes {
    const struct mp_query *query;
    GArray *blocks;
    const char *name;
    uint32_t counts[MP_TRY_SLICES][MP_MOST_NODES];
};

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct node_votes *votes = context;
    const struct mp_alloc_site *site = mp_query_site(votes->query, sample);
    if (!site || sample->offset < 0 || !g_str_equal(site->plain_name, votes->name))
        return true;
    const struct mp_block *block = mp_sample_block(votes->blocks, sample);
    uint64_t bytes = block ? block->bytes : site->bytes, offset = (uint64_t)sample->offset;
    int node = mp_sample_cpu_node(votes->query->profile, sample);
    if (offset < bytes && node >= 0 && node < MP_MOST_NODES)
        votes->counts[offset * MP_TRY_SLICES / bytes][node]++;
    return true;
}

/* Returns the fallback for a part without samples. */
static int main_user(const uint32_t *counts, int fallback)
{
    uint64_t total = 0;
    int most = 0;
    for (int node = 0; node < MP_MOST_NODES; node++) {
        total += counts[node];
        most = counts[node] > counts[most] ? node : most;
    }
    if (total == 0)
        return fallback;
    return 3 * (uint64_t)counts[most] >= 2 * total ? most : MP_NO_NODE;
}

bool mp_locate_users(struct mp_query *query, struct mp_proposal *proposal, struct mp_error *err)
{
    const uint32_t fields = MP_SITE_NEEDS | MP_NEED(BLOCK) | MP_NEED(OFFSET) | MP_NEED(CPU);
    GArray *blocks = mp_query_blocks(query, err);
    mp_query_keep(query, fields);
    for (guint i = 0; blocks && i < proposal->objects->len; i++) {
        struct mp_changed_object *object = proposal->objects->pdata[i];
        g_autofree struct node_votes *votes = g_new0(struct node_votes, 1);
        votes->query = query, votes->blocks = blocks, votes->name = object->name;
        if (!mp_query_scan(query, fields, count_sample, votes, err))
            return false;
        for (int slice = 0, node = MP_NO_NODE; slice < MP_TRY_SLICES; slice++) {
            node = main_user(votes->counts[slice], node);
            object->rule.nodes[slice] = (int16_t)node;
        }
    }
    return blocks != NULL;
}
