#include "report/query/selection.h"

#include "capture/reader.h"
#include "capture/schema.h"
#include "report/query/name_lookup.h"

#include <inttypes.h>

#define BIT(criterion) (UINT32_C(1) << (criterion))
#define NEEDS_HARDWARE "only ibs and pebs measure that for each sample; see --view levels"
#define NEEDS_NODES "'memprof report --view numa' shows what is known of nodes"

enum { NODE_CRITERIA = BIT(MP_BY_MEMORY_NODE) | BIT(MP_BY_LOCAL) | BIT(MP_BY_REMOTE) };

struct mp_selection {
    const struct mp_profile *profile;
    const struct mp_sites *sites;
    const char *table;
    uint32_t given; /* a set of criteria */
    uint32_t fields;
    bool *chosen[MP_FIRST_RANGE];       /* in the order of mp_name_lookup */
    GArray *ranges[MP_CRITERION_COUNT]; /* of struct mp_interval */
    bool *stacks[MP_FIRST_RANGE];       /* for the criteria that name functions */
    uint64_t start_ns;
};

static const struct criterion_needs {
    uint32_t fields;
    /* An SQL condition that some sample must meet, and what it means if none does. */
    const char *evidence, *lack, *remedy;
} needs[MP_CRITERION_COUNT] = {
    [MP_BY_HOST... MP_BY_THREAD] = {.fields = MP_NEED(THREAD)},
    [MP_BY_FUNCTION... MP_BY_CALLER] = {.fields = MP_NEED(STACK)},
    [MP_BY_OBJECT] = {.fields = MP_SITE_NEEDS},
    [MP_BY_PHASE] = {MP_NEED(THREAD) | MP_NEED(TIME), "EXISTS (SELECT 1 FROM mark)", "its phase",
                     "a program begins one with memprof_mark() from memprof.h"},
    [MP_BY_LEVEL] = {MP_NEED(LEVEL), "level NOTNULL", "a cache level", NEEDS_HARDWARE},
    [MP_BY_CPU] = {MP_NEED(CPU), "cpu NOTNULL", "its CPU", NULL},
    [MP_BY_NODE] = {MP_NEED(CPU), "cpu IN (SELECT id FROM cpu WHERE node NOTNULL)",
                    "the node of its CPU", NEEDS_NODES},
    [MP_BY_MEMORY_NODE] = {MP_NEED(PAGE_NODE), MP_PAGE_NODE_SQL " NOTNULL",
                           "the node of its memory", NEEDS_NODES},
    [MP_BY_ADDRESS] = {MP_NEED(ADDRESS) | MP_NEED(RESOLUTION), "address NOTNULL", "an address",
                       NULL},
    [MP_BY_TIME] = {.fields = MP_NEED(TIME)},
    [MP_BY_LATENCY] = {MP_NEED(LATENCY), "latency NOTNULL", "a latency", NEEDS_HARDWARE},
    [MP_BY_LOCAL... MP_BY_REMOTE] = {MP_LOCALITY_NEEDS,
                                     MP_PAGE_NODE_SQL
                                     " NOTNULL AND cpu IN (SELECT id FROM cpu WHERE node NOTNULL)"
                                     " OR level NOTNULL",
                                     "the nodes of both its CPU and its memory", NEEDS_NODES},
    [MP_BY_LOADS...
        MP_BY_STORES] = {MP_NEED(DIRECTION), "direction", "whether it read or wrote", NULL},
};

static bool in_ranges(const struct mp_selection *selection, enum mp_criterion criterion, bool known,
                      uint64_t value)
{
    const GArray *ranges = selection->ranges[criterion];
    for (size_t i = 0; known && i < ranges->len; i++) {
        const struct mp_interval *range = &g_array_index(ranges, struct mp_interval, i);
        if (value >= range->first && value <= range->last)
            return true;
    }
    return false;
}

static bool is_chosen(const bool *chosen, GArray *array, const void *row)
{
    return *(const uint32_t *)row != 0 && chosen[mp_id_array_index(array, row)];
}

static bool in_phase(const struct mp_selection *selection, const struct mp_sample *sample)
{
    const struct mp_profile *profile = selection->profile;
    const struct mp_mark *mark =
        mp_profile_phase(profile, sample->thread->process, sample->time_ns);
    return mark && selection->chosen[MP_BY_PHASE][mp_id_array_index(profile->marks, mark)];
}

static bool has_locality(const struct mp_selection *selection, const struct mp_sample *sample)
{
    enum mp_locality locality = mp_sample_locality(selection->profile, sample);
    return locality != MP_LOCALITY_UNKNOWN &&
           selection->given & BIT(locality == MP_LOCALITY_LOCAL ? MP_BY_LOCAL : MP_BY_REMOTE);
}

static bool has_direction(const struct mp_selection *selection, uint8_t direction)
{
    return (selection->given & BIT(MP_BY_LOADS) && direction & MP_DIRECTION_LOAD) ||
           (selection->given & BIT(MP_BY_STORES) && direction & MP_DIRECTION_STORE);
}

static bool meets(const struct mp_selection *selection, enum mp_criterion criterion,
                  const struct mp_sample *sample)
{
    const struct mp_profile *profile = selection->profile;
    const struct mp_access *access = &sample->access;
    switch (criterion) {
    case MP_BY_HOST:
    case MP_BY_PID:
    case MP_BY_COMM:
    case MP_BY_THREAD:
        return mp_selection_has_thread(selection, sample->thread);
    case MP_BY_FUNCTION:
    case MP_BY_CALLER:
        return is_chosen(selection->stacks[criterion], profile->stacks, sample->stack);
    case MP_BY_OBJECT:
        return sample->object && mp_access_has_address(access) &&
               mp_selection_has_site(selection,
                                     mp_sites_of_object(selection->sites, sample->object));
    case MP_BY_PHASE:
        return in_phase(selection, sample);
    case MP_BY_LEVEL:
        return selection->chosen[criterion][access->level];
    case MP_BY_CPU:
        return in_ranges(selection, criterion, sample->cpu >= 0, sample->cpu);
    case MP_BY_NODE:
        return in_ranges(selection, criterion, true, mp_profile_cpu_node(profile, sample->cpu));
    case MP_BY_MEMORY_NODE:
        return in_ranges(selection, criterion, sample->page_node >= 0, sample->page_node);
    case MP_BY_ADDRESS:
        return in_ranges(selection, criterion, mp_access_has_address(access), access->address);
    case MP_BY_TIME:
        return in_ranges(selection, criterion, true,
                         sample->time_ns - MIN(sample->time_ns, selection->start_ns));
    case MP_BY_LATENCY:
        return in_ranges(selection, criterion, access->has_latency, access->latency_cycles);
    case MP_BY_LOCAL:
    case MP_BY_REMOTE:
        return has_locality(selection, sample);
    default:
        return has_direction(selection, access->direction);
    }
}

static bool meets_all(const struct mp_selection *selection, uint32_t criteria,
                      const struct mp_sample *sample)
{
    for (; criteria; criteria &= criteria - 1) {
        if (!meets(selection, __builtin_ctz(criteria), sample))
            return false;
    }
    return true;
}

bool mp_selection_accepts(const struct mp_selection *selection, const struct mp_sample *sample)
{
    return meets_all(selection, selection->given, sample);
}

bool mp_selection_lacks_node(const struct mp_selection *selection, const struct mp_sample *sample)
{
    if (!(selection->given & NODE_CRITERIA) || !mp_access_has_address(&sample->access))
        return false;
    bool unknown = selection->given & BIT(MP_BY_MEMORY_NODE)
                       ? sample->page_node < 0
                       : mp_sample_locality(selection->profile, sample) == MP_LOCALITY_UNKNOWN;
    return unknown && meets_all(selection, selection->given & ~NODE_CRITERIA, sample);
}

uint32_t mp_selection_fields(const struct mp_selection *selection)
{
    return selection->fields;
}

bool mp_selection_has_site(const struct mp_selection *selection, const struct mp_alloc_site *site)
{
    const bool *chosen = selection ? selection->chosen[MP_BY_OBJECT] : NULL;
    return !chosen || chosen[site->id - 1];
}

bool mp_selection_has_process(const struct mp_selection *selection,
                              const struct mp_process *process)
{
    for (enum mp_criterion criterion = MP_BY_HOST; selection && criterion <= MP_BY_COMM;
         criterion++) {
        const bool *chosen = selection->chosen[criterion];
        if (chosen && !is_chosen(chosen, selection->profile->processes, process))
            return false;
    }
    return true;
}

bool mp_selection_has_thread(const struct mp_selection *selection, const struct mp_thread *thread)
{
    const bool *chosen = selection ? selection->chosen[MP_BY_THREAD] : NULL;
    return (!chosen || is_chosen(chosen, selection->profile->threads, thread)) &&
           mp_selection_has_process(selection, thread->process);
}

bool mp_selection_has_moment(const struct mp_selection *selection, const struct mp_thread *thread,
                             uint64_t time_ns)
{
    const struct mp_sample moment = {.time_ns = time_ns, .thread = thread};
    uint32_t given = selection ? selection->given : 0;
    return mp_selection_has_thread(selection, thread) &&
           (!(given & BIT(MP_BY_PHASE)) || meets(selection, MP_BY_PHASE, &moment)) &&
           (!(given & BIT(MP_BY_TIME)) || meets(selection, MP_BY_TIME, &moment));
}

bool mp_selection_splits_instructions(const struct mp_selection *selection)
{
    return selection && selection->given & (BIT(MP_BY_CALLER) | BIT(MP_BY_ADDRESS));
}

/* Callers come first among the stacks, so theirs are already known. */
static bool *choose_stacks(const struct mp_selection *selection, enum mp_criterion criterion)
{
    const struct mp_profile *profile = selection->profile;
    const bool *functions = selection->chosen[criterion];
    bool *stacks = g_new0(bool, profile->stacks->len + 1);
    for (size_t i = 0; i < profile->stacks->len; i++) {
        const struct mp_stack *stack = &g_array_index(profile->stacks, struct mp_stack, i);
        if (criterion == MP_BY_CALLER)
            stacks[i] = stack->caller && is_chosen(stacks, profile->stacks, stack->caller);
        else
            stacks[i] = is_chosen(functions, profile->functions,
                                  mp_sites_accessor(selection->sites, stack)) ||
                        is_chosen(functions, profile->functions,
                                  mp_sites_own_step(selection->sites, stack).frame->function);
        for (size_t depth = 0; depth < stack->location->frame_count; depth++)
            stacks[i] |=
                is_chosen(functions, profile->functions, stack->location->frames[depth].function);
    }
    return stacks;
}

static bool choose_names(struct mp_selection *selection, enum mp_criterion criterion,
                         char *const *values, struct mp_error *err)
{
    selection->chosen[criterion] =
        mp_name_lookup(criterion, selection->profile, selection->sites, values, err);
    if (!selection->chosen[criterion])
        return false;
    if (criterion == MP_BY_FUNCTION || criterion == MP_BY_CALLER)
        selection->stacks[criterion] = choose_stacks(selection, criterion);
    return true;
}

static bool take_number(sqlite3_stmt *row, void *number)
{
    *(int64_t *)number = sqlite3_column_int64(row, 0);
    return false;
}

static bool select_number(const struct mp_selection *selection, const char *what,
                          const char *condition, int64_t *answer, struct mp_error *err)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM %s s WHERE %s LIMIT 1", what, selection->table, condition);
    *answer = 0;
    return mp_reader_each(selection->profile->reader, sql, take_number, answer, err);
}

static bool check_answerable(const struct mp_selection *selection, enum mp_criterion criterion,
                             struct mp_error *err)
{
    const struct criterion_needs *need = &needs[criterion];
    int64_t has_samples = 0, answerable = 0;
    if (!need->evidence)
        return true;
    if (!select_number(selection, "1", "1", &has_samples, err) ||
        !select_number(selection, "1", need->evidence, &answerable, err))
        return false;
    return answerable || !has_samples ||
           mp_fail(err, need->remedy, "this capture cannot answer --%s: no sample tells %s",
                   mp_criterion_spellings[criterion].option, need->lack);
}

/* A node may have memory but no CPUs, so --memory-node is not checked. */
static bool check_machine_has(const struct mp_selection *selection, enum mp_criterion criterion,
                              struct mp_interval range, struct mp_error *err)
{
    const GArray *nodes = selection->profile->cpu_nodes;
    int32_t highest = (int32_t)nodes->len - 1;
    if (criterion == MP_BY_NODE) {
        highest = -1;
        for (size_t cpu = 0; cpu < nodes->len; cpu++)
            highest = MAX(highest, g_array_index(nodes, int32_t, cpu));
    }
    if (criterion > MP_BY_NODE || highest < 0 || range.first <= (uint64_t)highest)
        return true;
    return mp_fail(err, NULL, "the capture has no %s %" PRIu64 "; the highest is %d",
                   criterion == MP_BY_CPU ? "CPU" : "CPUs on node", range.first, highest);
}

static bool choose_ranges(struct mp_selection *selection, enum mp_criterion criterion,
                          char *const *values, struct mp_error *err)
{
    selection->ranges[criterion] = g_array_new(false, false, sizeof(struct mp_interval));
    for (; *values; values++) {
        struct mp_interval range;
        mp_criterion_parse_range(criterion, *values, &range);
        g_array_append_val(selection->ranges[criterion], range);
        if (!check_machine_has(selection, criterion, range, err))
            return false;
    }
    if (criterion != MP_BY_TIME)
        return true;
    const struct mp_fact *start = mp_profile_fact(selection->profile, "start_ns");
    int64_t start_ns = start ? start->number : 0;
    bool known = start || select_number(selection, "min(time_ns)", "1", &start_ns, err);
    selection->start_ns = start_ns;
    return known;
}

static bool apply(struct mp_selection *selection, enum mp_criterion criterion, char *const *values,
                  struct mp_error *err)
{
    selection->given |= BIT(criterion);
    selection->fields |= needs[criterion].fields;
    if (!check_answerable(selection, criterion, err))
        return false;
    return criterion < MP_FIRST_RANGE ? choose_names(selection, criterion, values, err)
                                      : choose_ranges(selection, criterion, values, err);
}

struct mp_selection *mp_selection_new(const struct mp_criteria *criteria,
                                      const struct mp_profile *profile,
                                      const struct mp_sites *sites, bool first_touch,
                                      struct mp_error *err)
{
    struct mp_selection *selection = g_new(struct mp_selection, 1);
    *selection = (struct mp_selection){
        .profile = profile, .sites = sites, .table = first_touch ? "first_touch" : "sample"};
    for (enum mp_criterion criterion = 0; criterion < MP_CRITERION_COUNT; criterion++) {
        char *const *values = criteria->values[criterion];
        if (values && !apply(selection, criterion, values, err)) {
            mp_selection_free(selection);
            return NULL;
        }
    }
    return selection;
}

void mp_selection_free(struct mp_selection *selection)
{
    if (!selection)
        return;
    for (size_t i = 0; i < MP_FIRST_RANGE; i++) {
        g_free(selection->chosen[i]);
        g_free(selection->stacks[i]);
    }
    for (size_t i = 0; i < MP_CRITERION_COUNT; i++)
        g_clear_pointer(&selection->ranges[i], g_array_unref);
    g_free(selection);
}
