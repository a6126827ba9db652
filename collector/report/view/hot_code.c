#include "report/view/hot_code.h"

#include "report/view/waiting_cells.h"

#include <string.h>

struct function_sum {
    double percent;
    struct mp_waiting_sum waiting;
};

struct mp_hot_code {
    struct mp_query *query;
    struct mp_code_files *files;
    GPtrArray *places;     /* struct mp_code_place, by the groups' key */
    GHashTable *keys;      /* by place */
    GHashTable *functions; /* struct function_sum, by function */
};

static unsigned hash_place(const void *pointer)
{
    const struct mp_code_place *place = pointer;
    return g_direct_hash(place->frame->file) + place->frame->line * 31 +
           place->frame->function->id * 65599 + (unsigned)place->address;
}

static gboolean is_same_place(const void *left, const void *right)
{
    const struct mp_code_place *a = left, *b = right;
    return a->frame->file == b->frame->file && a->frame->line == b->frame->line &&
           a->frame->function == b->frame->function && a->address == b->address;
}

static struct mp_code_place place_of(struct mp_hot_code *code, const struct mp_stack *stack)
{
    struct mp_stack_step step = mp_sites_own_step(code->query->sites, stack);
    struct mp_code_place place = {step.frame, step.location,
                                  .source = mp_code_files_source(code->files, step.frame)};
    if (place.source->text)
        return place;
    const struct mp_module *module = step.frame->function->module;
    place.module = mp_code_files_module(code->files, module);
    /* In [generated] and the like, a capture's addresses are made up from the names. */
    if (module && module->path[0] == '[' && strcmp(module->path, "[vdso]") != 0)
        return place;
    /* A caller's address is the last byte of its call. */
    place.address = step.location == stack->location
                        ? step.location->address
                        : mp_module_file_instruction(place.module, step.location->address);
    return place;
}

static void add_to_function(struct mp_hot_code *code, const struct mp_function *function,
                            const struct mp_group_totals *part)
{
    struct function_sum *sum = g_hash_table_lookup(code->functions, function);
    if (!sum) {
        sum = g_new0(struct function_sum, 1);
        g_hash_table_insert(code->functions, (void *)function, sum);
    }
    sum->percent += mp_group_percent(code->query, part);
    mp_waiting_sum_add(&sum->waiting, &part->waiting);
}

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->stack->id;
}

static uint64_t key_of_place(struct mp_hot_code *code, const struct mp_code_place *place)
{
    void *key;
    if (!g_hash_table_lookup_extended(code->keys, place, NULL, &key)) {
        void *kept = g_memdup2(place, sizeof *place);
        key = GUINT_TO_POINTER(code->places->len);
        g_ptr_array_add(code->places, kept);
        g_hash_table_insert(code->keys, kept, key);
    }
    return GPOINTER_TO_UINT(key);
}

static uint64_t join_place(const struct mp_query *query, const struct mp_group_totals *part,
                           void *code)
{
    struct mp_code_place place =
        place_of(code, mp_profile_stack(query->profile, (int64_t)part->key));
    add_to_function(code, place.frame->function, part);
    return key_of_place(code, &place);
}

struct mp_hot_code *mp_hot_code_new(struct mp_query *query)
{
    struct mp_hot_code code = {query, mp_code_files_new(query->profile),
                               g_ptr_array_new_with_free_func(g_free),
                               g_hash_table_new(hash_place, is_same_place),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&code, sizeof code);
}

void mp_hot_code_free(struct mp_hot_code *code)
{
    g_hash_table_unref(code->functions);
    g_hash_table_unref(code->keys);
    g_ptr_array_unref(code->places);
    mp_code_files_free(code->files);
    g_free(code);
}

struct mp_grouping mp_hot_code_grouping(struct mp_hot_code *code)
{
    return (struct mp_grouping){MP_NEED(STACK), key_of, .rekey = join_place, .context = code};
}

struct mp_hot_place mp_hot_code_place(const struct mp_hot_code *code,
                                      const struct mp_group_totals *group, bool ranks_by_waiting)
{
    static const struct function_sum unsampled;
    const struct mp_code_place *place = code->places->pdata[group->key];
    const struct function_sum *sum = g_hash_table_lookup(code->functions, place->frame->function);
    sum = sum ? sum : &unsampled;
    double percent = mp_group_percent(code->query, group);
    return (struct mp_hot_place){
        .place = place,
        .share = mp_cell_real_if(true, percent),
        .waiting = mp_waiting_cell(mp_waiting_figure(code->query, &group->waiting, percent)),
        .site = mp_sites_find(code->query->sites, group->part_id),
        .timing = group->evidence,
        .function_percent = sum->percent,
        .function_rank = ranks_by_waiting ? mp_waiting_sum_rank(&sum->waiting) : sum->percent,
    };
}

const struct mp_source_file *mp_hot_code_source(struct mp_hot_code *code,
                                                const struct mp_frame *frame)
{
    return mp_code_files_source(code->files, frame);
}

uint64_t mp_hot_code_line_key(struct mp_hot_code *code, const struct mp_frame *frame)
{
    return key_of_place(code,
                        &(struct mp_code_place){frame, .source = mp_hot_code_source(code, frame)});
}
