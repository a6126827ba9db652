#include "report/query/group_by.h"

#include "util/hash.h"
#include "util/radix_sort.h"
#include "util/search.h"

/* A hash table of ten million blocks would not fit the memory budget. So each pair of key and
 * part is appended to an array, which is then sorted and folded in place. A cache of recent pairs
 * keeps that array short for every ordinary capture. */
enum { CACHE_BITS = 16 };

struct grouper {
    const struct mp_query *query;
    const struct mp_grouping *grouping;
    GArray *groups;
    struct recent_group {
        uint32_t index; /* into groups, plus one */
        uint32_t check; /* more bits of the hash, which avoid a cache miss on the wrong group */
    } recent[1 << CACHE_BITS];
};

static struct mp_group_totals *group_at(GArray *groups, size_t index)
{
    return &g_array_index(groups, struct mp_group_totals, index);
}

static struct mp_group_totals *group_for(struct grouper *grouper, uint64_t key, uint32_t part_id)
{
    /* Ids are consecutive, so a second irrational factor spreads the pairs evenly. */
    const uint64_t root_of_two = UINT64_C(0x6a09e667f3bcc909);
    uint64_t hash = (mp_hash_bits(key, 64) + part_id * root_of_two) >> (32 - CACHE_BITS);
    struct recent_group *recent = &grouper->recent[hash >> 32];
    GArray *groups = grouper->groups;
    if (recent->index > 0 && recent->check == (uint32_t)hash) {
        struct mp_group_totals *group = group_at(groups, recent->index - 1);
        if (group->key == key && group->part_id == part_id)
            return group;
    }
    struct mp_group_totals fresh = {.key = key, .part_id = part_id};
    g_array_append_val(groups, fresh);
    *recent = (struct recent_group){groups->len, (uint32_t)hash};
    return group_at(groups, groups->len - 1);
}

static uint32_t part_of(const struct grouper *grouper, const struct mp_sample *sample)
{
    const struct mp_sites *sites = grouper->query->sites;
    if (grouper->grouping->accessor_as_part) {
        const struct mp_function *function = mp_sites_accessor(sites, sample->stack);
        return mp_function_is_script(function)
                   ? MP_SCRIPT_LINE_PART | mp_sites_own_step(sites, sample->stack).location->id
                   : function->id;
    }
    return sample->object ? mp_sites_of_object(sites, sample->object)->id : 0;
}

enum { VOTES_FOR_WAITING = 10 };

/* Boyer and Moore's vote: evidence that has most of the votes is sure to win. Accesses without any
 * vote too, or a minor instruction would speak for them. */
static void vote(struct mp_group_totals *group, const void *evidence, uint32_t votes)
{
    if (evidence == group->evidence) {
        group->evidence_lead += votes;
    } else if (votes > group->evidence_lead) {
        group->evidence = evidence;
        group->evidence_lead = votes - group->evidence_lead;
    } else {
        group->evidence_lead -= votes;
    }
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct grouper *grouper = context;
    uint64_t key = grouper->grouping->key_of(sample);
    if (key == MP_NO_GROUP)
        return true;
    struct mp_group_totals *group = group_for(grouper, key, part_of(grouper, sample));
    group->samples++;
    group->latency_cycles += sample->access.latency_cycles;
    group->with_latency += sample->access.has_latency;
    group->with_address += mp_access_has_address(&sample->access);
    group->computing += sample->access.resolution == MP_RESOLUTION_COMPUTE;
    group->stores += (sample->access.direction & MP_DIRECTION_STORE) != 0;
    group->with_tlb += sample->access.tlb != MP_TLB_UNKNOWN;
    group->tlb_misses += sample->access.tlb == MP_TLB_MISS;
    const struct mp_grouping *grouping = grouper->grouping;
    double saved_before = group->waiting.saved;
    const void *evidence = grouping->add_waiting
                               ? grouping->add_waiting(grouping->waiting, grouping->waiting_subject,
                                                       sample, &group->waiting)
                               : NULL;
    if (grouping->add_waiting && sample->access.resolution != MP_RESOLUTION_COMPUTE)
        vote(group, evidence,
             1 + (uint32_t)(VOTES_FOR_WAITING * (group->waiting.saved - saved_before)));
    return true;
}

static void add(struct mp_group_totals *sum, const struct mp_group_totals *part)
{
    sum->samples += part->samples;
    sum->latency_cycles += part->latency_cycles;
    sum->with_latency += part->with_latency;
    sum->with_address += part->with_address;
    sum->computing += part->computing;
    sum->stores += part->stores;
    sum->with_tlb += part->with_tlb;
    sum->tlb_misses += part->tlb_misses;
    vote(sum, part->evidence, part->evidence_lead);
    mp_waiting_sum_add(&sum->waiting, &part->waiting);
}

static int by_group(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return a->key != b->key ? MP_COMPARE(a->key, b->key) : MP_COMPARE(a->part_id, b->part_id);
}

/* Latency is read only from hardware samples, so elsewhere the counts decide. */
static int heaviest_first(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return a->latency_cycles != b->latency_cycles ? MP_COMPARE(b->latency_cycles, a->latency_cycles)
                                                  : MP_COMPARE(b->samples, a->samples);
}

/* Puts row order[i].index at i, by following each cycle, since a copy would double the memory. */
static void rearrange(struct mp_group_totals *rows, struct mp_keyed *order, size_t count)
{
    for (uint32_t start = 0; start < count; start++) {
        struct mp_group_totals first = rows[start];
        uint32_t place = start;
        for (uint32_t from = order[place].index; from != start; from = order[place].index) {
            rows[place] = rows[from];
            order[place].index = place;
            place = from;
        }
        rows[place] = first;
        order[place].index = place;
    }
}

enum group_order { BY_GROUP, HEAVIEST_FIRST };

static void sort_groups(GArray *groups, enum group_order by)
{
    struct mp_group_totals *rows = (void *)groups->data;
    g_autofree struct mp_keyed *order = g_new(struct mp_keyed, groups->len);
    for (uint32_t i = 0; i < groups->len; i++)
        order[i] = (struct mp_keyed){by == BY_GROUP ? rows[i].part_id : ~rows[i].samples, i};
    mp_sort_keyed(order, groups->len);
    for (uint32_t i = 0; i < groups->len; i++) {
        const struct mp_group_totals *row = &rows[order[i].index];
        order[i].key = by == BY_GROUP ? row->key : ~row->latency_cycles;
    }
    mp_sort_keyed(order, groups->len);
    rearrange(rows, order, groups->len);
}

/* These two sum the run that starts at *next, and move *next past it. */
static struct mp_group_totals fold_detail(GArray *groups, size_t *next)
{
    struct mp_group_totals sum = *group_at(groups, (*next)++);
    while (*next < groups->len && by_group(&sum, group_at(groups, *next)) == 0)
        add(&sum, group_at(groups, (*next)++));
    return sum;
}

static struct mp_group_totals fold_key(GArray *groups, size_t *next)
{
    struct mp_group_totals sum = {.key = group_at(groups, *next)->key}, heaviest = {0};
    while (*next < groups->len && group_at(groups, *next)->key == sum.key) {
        struct mp_group_totals part = fold_detail(groups, next);
        add(&sum, &part);
        if (part.part_id != 0 && heaviest_first(&part, &heaviest) < 0)
            heaviest = part;
    }
    sum.part_id = heaviest.part_id;
    return sum;
}

GArray *mp_group_by(struct mp_query *query, const struct mp_grouping *grouping,
                    struct mp_error *err)
{
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct mp_group_totals));
    g_autofree struct grouper *grouper = g_new0(struct grouper, 1);
    grouper->query = query;
    grouper->grouping = grouping;
    grouper->groups = groups;
    uint32_t fields = grouping->fields | MP_SITE_NEEDS;
    if (query->kind == MP_SAMPLES_ACCESSES)
        fields |= MP_NEED(LATENCY) | MP_NEED(DIRECTION);
    if (!mp_query_scan(query, fields, count_sample, grouper, err))
        return NULL;

    for (size_t i = 0; grouping->rekey && i < groups->len; i++)
        group_at(groups, i)->key = grouping->rekey(query, group_at(groups, i), grouping->context);
    sort_groups(groups, BY_GROUP);
    size_t kept = 0;
    for (size_t next = 0; next < groups->len; kept++)
        *group_at(groups, kept) = fold_key(groups, &next);
    g_array_set_size(groups, kept);
    sort_groups(groups, HEAVIEST_FIRST);
    return g_steal_pointer(&groups);
}

void mp_groups_sort_by_waiting(GArray *groups)
{
    struct mp_group_totals *rows = (void *)groups->data;
    g_autofree struct mp_keyed *order = g_new(struct mp_keyed, groups->len);
    for (uint32_t i = 0; i < groups->len; i++) {
        /* The bits of a double that is not negative sort as it does. */
        double saved = mp_waiting_sum_rank(&rows[i].waiting);
        uint64_t bits;
        memcpy(&bits, &saved, sizeof bits);
        order[i] = (struct mp_keyed){~bits, i};
    }
    mp_sort_keyed(order, groups->len);
    rearrange(rows, order, groups->len);
}

uint64_t mp_code_key(const struct mp_sample *sample)
{
    const struct mp_stack *stack = sample->stack;
    return stack->in_script ? (uint64_t)stack->id << 32 : stack->location->id;
}

struct mp_stack mp_code_key_stack(const struct mp_query *query, uint64_t key)
{
    struct mp_stack stack = *mp_profile_stack(query->profile, (int64_t)(key >> 32));
    const struct mp_location *location = mp_id_array_find(query->profile->locations, (uint32_t)key);
    stack.location = location ? location : stack.location;
    return stack;
}

static uint64_t any_object(const struct mp_sample *sample)
{
    return sample->object ? 0 : MP_NO_GROUP;
}

static uint64_t any_addressed_object(const struct mp_sample *sample)
{
    return mp_access_has_address(&sample->access) ? any_object(sample) : MP_NO_GROUP;
}

static uint64_t site_as_key(const struct mp_query *query G_GNUC_UNUSED,
                            const struct mp_group_totals *part, void *context G_GNUC_UNUSED)
{
    return part->part_id;
}

GArray *mp_group_by_site(struct mp_query *query, bool needs_address, struct mp_error *err)
{
    struct mp_grouping grouping = {.key_of = needs_address ? any_addressed_object : any_object,
                                   .rekey = site_as_key};
    return mp_group_by(query, &grouping, err);
}
