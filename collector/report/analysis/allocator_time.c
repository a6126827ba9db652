#include "report/analysis/allocator_time.h"

#include "report/query/access_shapes.h"
#include "report/query/group_by.h"

enum allocator_work { NOT_YET_KNOWN, OTHER_WORK, ALLOCATING, RELEASING };

/* For each call in the stack of any heap object, by mp_stack_slot: the position, plus one, of the
 * object below it that was allocated most. */
static void *index_calls(struct mp_query *query, struct mp_error *err G_GNUC_UNUSED)
{
    uint32_t *calls = MP_QUERY_NEW0(query, uint32_t, query->profile->stacks->len + 1);
    const struct mp_object *objects = (const void *)query->profile->objects->data;
    for (guint i = 0; i < query->profile->objects->len; i++) {
        const struct mp_object *object = &objects[i];
        for (const struct mp_stack *call = object->stack; call && object->kind == MP_MEMORY_HEAP;
             call = call->caller) {
            uint32_t *other = &calls[mp_stack_slot(query->profile, call)];
            if (*other && objects[*other - 1].allocations.calls >= object->allocations.calls)
                break;
            *other = i + 1;
        }
    }
    return calls;
}

const struct mp_alloc_site *mp_site_being_allocated(struct mp_query *query,
                                                    const struct mp_stack *stack)
{
    const uint32_t *calls = mp_query_result(query, index_calls, NULL);
    const struct mp_object *objects = (const void *)query->profile->objects->data;
    const struct mp_location *own = mp_sites_own_step(query->sites, stack).location;
    for (const struct mp_stack *call = stack; call; call = call->caller) {
        uint32_t object = calls[mp_stack_slot(query->profile, call)];
        if (object || call->location == own)
            return object ? mp_sites_of_object(query->sites, &objects[object - 1]) : NULL;
    }
    return NULL;
}

static enum allocator_work work_of_function(struct mp_number_map *known,
                                            const struct mp_function *function)
{
    enum allocator_work work = mp_number_map_get(known, (uintptr_t)function);
    if (work)
        return work;
    work = mp_role_is_release(function)                               ? RELEASING
           : mp_role_of_function(function, NULL) == MP_ROLE_ALLOCATOR ? ALLOCATING
                                                                      : OTHER_WORK;
    mp_number_map_set(known, (uintptr_t)function, work);
    return work;
}

/* The outermost entry point below the program's own code decides: realloc calls free. */
static enum allocator_work work_of_stack(const struct mp_query *query, struct mp_number_map *known,
                                         const struct mp_stack *stack)
{
    const struct mp_location *own = mp_sites_own_step(query->sites, stack).location;
    enum allocator_work work = OTHER_WORK;
    for (const struct mp_stack *call = stack; call; call = call->caller) {
        enum allocator_work found =
            work_of_function(known, mp_location_outermost(call->location)->function);
        if (found == OTHER_WORK && call->location == own && call != stack)
            break;
        work = found == OTHER_WORK ? work : found;
    }
    return work;
}

static uint64_t stack_key(const struct mp_sample *sample)
{
    return sample->stack->id;
}

struct stack_survey {
    const struct mp_query *query;
    struct mp_number_map *known;
    /* By mp_stack_slot. */
    uint8_t *works;
    bool *may_be_allocator;
};

static bool survey_stack(const struct mp_sample *sample, void *context)
{
    const struct stack_survey *survey = context;
    size_t slot = mp_stack_slot(survey->query->profile, sample->stack);
    if (survey->works[slot] == NOT_YET_KNOWN)
        survey->works[slot] = work_of_stack(survey->query, survey->known, sample->stack);
    const struct mp_alloc_site *data = mp_sites_of_object(survey->query->sites, sample->object);
    survey->may_be_allocator[slot] |=
        survey->works[slot] != OTHER_WORK || (data && data->kind == MP_MEMORY_ALLOCATOR);
    return true;
}

/* Most stacks have nothing to do with the allocator, and grouping those would be slow. */
static GArray *group_stacks(struct mp_query *query, uint8_t *works, struct mp_error *err)
{
    MP_AUTO_NUMBER_MAP struct mp_number_map *known = mp_number_map_new();
    g_autofree bool *stacks = g_new0(bool, query->profile->stacks->len + 1);
    if (!mp_query_scan(query, MP_NEED(STACK) | MP_NEED(OBJECT), survey_stack,
                       &(struct stack_survey){query, known, works, stacks}, err))
        return NULL;
    struct mp_grouping grouping = {MP_NEED(STACK), .key_of = stack_key, .stacks = stacks};
    return mp_group_by(query, &grouping, err);
}

static uint64_t releases_of(const struct mp_alloc_site *site)
{
    const struct mp_allocations *all = &site->allocations;
    return site->kind == MP_MEMORY_HEAP ? all->calls - MIN(all->live_blocks, all->calls) : 0;
}

/* A sample in free does not tell whose block it was, and one release costs much like another. */
static void share_releases(const struct mp_query *query, struct mp_allocator_time *time)
{
    uint32_t count = mp_sites_count(query->sites);
    double releases = 0;
    for (uint32_t id = 1; id <= count; id++)
        releases += (double)releases_of(mp_sites_find(query->sites, id));
    for (uint32_t id = 1; id <= count && releases > 0; id++)
        time->sites[id].samples += (double)time->release_samples *
                                   (double)releases_of(mp_sites_find(query->sites, id)) / releases;
}

static void add_allocations(struct mp_allocator_use *use, const struct mp_stack *stack,
                            uint64_t samples, bool is_zeroing)
{
    *(is_zeroing ? &use->zeroing_samples : &use->samples) += (double)samples;
    if (samples > use->stack_samples) {
        use->stack = stack;
        use->stack_samples = samples;
    }
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    const struct mp_access_shapes *shapes = mp_access_shapes_of(query, err);
    g_autofree uint8_t *works = g_new0(uint8_t, query->profile->stacks->len + 1);
    g_autoptr(GArray) groups = shapes ? group_stacks(query, works, err) : NULL;
    if (!groups)
        return NULL;
    struct mp_allocator_time *time = MP_QUERY_NEW0(query, struct mp_allocator_time, 1);
    time->sites = MP_QUERY_NEW0(query, struct mp_allocator_use, mp_sites_count(query->sites) + 1);
    for (guint i = 0; i < groups->len; i++) {
        const struct mp_group_totals *group = &g_array_index(groups, struct mp_group_totals, i);
        const struct mp_stack *stack = mp_profile_stack(query->profile, (int64_t)group->key);
        const struct mp_alloc_site *data = mp_sites_find(query->sites, group->part_id);
        enum allocator_work work = works[mp_stack_slot(query->profile, stack)];
        /* An entry point that ends in a jump, as calloc does to memset, leaves no frame. */
        if (work == OTHER_WORK && data && data->kind == MP_MEMORY_ALLOCATOR)
            work = mp_site_being_allocated(query, stack) ? ALLOCATING : RELEASING;
        time->release_samples += work == RELEASING ? group->samples : 0;
        if (work != ALLOCATING)
            continue;
        const struct mp_alloc_site *site = mp_site_being_allocated(query, stack);
        add_allocations(&time->sites[site ? site->id : 0], stack, group->samples,
                        mp_access_shapes_find(shapes, stack->location).shape.idiom ==
                            MP_IDIOM_FILL);
    }
    share_releases(query, time);
    return time;
}

const struct mp_allocator_time *mp_allocator_time_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}

bool mp_allocator_time_start(struct mp_query *query, struct mp_error *err)
{
    if (!mp_access_shapes_of(query, err))
        return false;
    mp_query_start(query, analyse, MP_NEED(STACK) | mp_group_fields(query));
    return true;
}
