#include "report/query/group_by.h"

#include "util/hash.h"
#include "util/radix_sort.h"
#include "util/search.h"

/* A hash table of ten million blocks would not fit the memory budget. So each pair of key and
 * part is appended to an array, which is then sorted and folded in place. A cache of recent pairs
 * keeps that array short for every ordinary capture. */
enum { CACHE_BITS = 16 };
/* Neither that cache nor the array fits in the CPU's. So the samples pass through a queue, during
 * which first the one and then the other is prefetched. */
enum { QUEUE_SAMPLES = 16 };

struct recent_group {
    uint32_t index; /* into groups, plus one */
    uint32_t check; /* more bits of the hash, which avoid a cache miss on the wrong group */
};

struct queued_sample {
    struct mp_group_totals totals; /* of this sample alone */
    struct recent_group *recent;
    uint32_t check;
};

struct grouper {
    const struct mp_query *query;
    const struct mp_grouping *grouping;
    GArray *groups;
    uint64_t queued;
    struct queued_sample queue[QUEUE_SAMPLES];
    struct recent_group recent[1 << CACHE_BITS];
};

static struct mp_group_totals *group_at(GArray *groups, size_t index)
{
    return &g_array_index(groups, struct mp_group_totals, index);
}

static inline __attribute__((always_inline)) void
prefetch_group(const struct mp_group_totals *group)
{
    __builtin_prefetch(group);
    __builtin_prefetch((const char *)group + sizeof *group / 2);
    __builtin_prefetch((const char *)(group + 1) - 1);
}

/* NULL, or a group that most likely is the sample's. */
static struct mp_group_totals *recent_group_of(const struct grouper *grouper,
                                               const struct queued_sample *sample)
{
    const struct recent_group *recent = sample->recent;
    return recent->index > 0 && recent->check == sample->check
               ? group_at(grouper->groups, recent->index - 1)
               : NULL;
}

static struct mp_group_totals *group_for(struct grouper *grouper,
                                         const struct queued_sample *sample)
{
    struct mp_group_totals *group = recent_group_of(grouper, sample);
    if (group && group->key == sample->totals.key && group->part_id == sample->totals.part_id)
        return group;
    struct mp_group_totals fresh = {.key = sample->totals.key, .part_id = sample->totals.part_id};
    GArray *groups = g_array_append_val(grouper->groups, fresh);
    *sample->recent = (struct recent_group){groups->len, sample->check};
    return group_at(groups, groups->len - 1);
}

static uint32_t part_of(const struct grouper *grouper, const struct mp_sample *sample)
{
    const struct mp_sites *sites = grouper->query->sites;
    if (grouper->grouping->part == MP_PART_NONE)
        return 0;
    if (grouper->grouping->part == MP_PART_ACCESSOR) {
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

static void add_counts(struct mp_group_totals *sum, const struct mp_group_totals *part)
{
    sum->samples += part->samples;
    sum->latency_cycles += part->latency_cycles;
    sum->with_latency += part->with_latency;
    sum->with_address += part->with_address;
    sum->computing += part->computing;
    sum->stores += part->stores;
    sum->with_tlb += part->with_tlb;
    sum->tlb_misses += part->tlb_misses;
    mp_waiting_sum_add(&sum->waiting, &part->waiting);
}

static void add(struct mp_group_totals *sum, const struct mp_group_totals *part)
{
    add_counts(sum, part);
    vote(sum, part->evidence, part->evidence_lead);
}

static void dequeue(struct grouper *grouper, const struct queued_sample *sample)
{
    struct mp_group_totals *group = group_for(grouper, sample);
    double saved_before = group->waiting.saved;
    add_counts(group, &sample->totals);
    if (grouper->grouping->add_waiting && !sample->totals.computing)
        vote(group, sample->totals.evidence,
             1 + (uint32_t)(VOTES_FOR_WAITING * (group->waiting.saved - saved_before)));
}

static void enqueue(struct grouper *grouper, struct queued_sample *queued, uint64_t key,
                    const struct mp_sample *sample)
{
    const struct mp_grouping *grouping = grouper->grouping;
    const struct mp_access *access = &sample->access;
    struct mp_group_totals *totals = &queued->totals;
    totals->key = key;
    totals->part_id = part_of(grouper, sample);
    totals->samples = 1;
    totals->latency_cycles = access->latency_cycles;
    totals->with_latency = access->has_latency;
    totals->with_address = mp_access_has_address(access);
    totals->computing = access->resolution == MP_RESOLUTION_COMPUTE;
    totals->stores = (access->direction & MP_DIRECTION_STORE) != 0;
    totals->with_tlb = access->tlb != MP_TLB_UNKNOWN;
    totals->tlb_misses = access->tlb == MP_TLB_MISS;
    totals->waiting = (struct mp_waiting_sum){0};
    if (grouping->add_waiting)
        totals->evidence = grouping->add_waiting(grouping->waiting, grouping->waiting_subject,
                                                 sample, &totals->waiting);
    /* Ids are consecutive, so a second irrational factor spreads the pairs evenly. */
    const uint64_t root_of_two = UINT64_C(0x6a09e667f3bcc909);
    uint64_t hash = (mp_hash_bits(key, 64) + totals->part_id * root_of_two) >> (32 - CACHE_BITS);
    queued->recent = &grouper->recent[hash >> 32];
    queued->check = (uint32_t)hash;
    __builtin_prefetch(queued->recent);
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct grouper *grouper = context;
    const bool *stacks = grouper->grouping->stacks;
    if (stacks && !stacks[mp_stack_slot(grouper->query->profile, sample->stack)])
        return true;
    uint64_t key = grouper->grouping->key_of(sample);
    if (key == MP_NO_GROUP)
        return true;
    uint64_t count = grouper->queued++;
    struct queued_sample *oldest = &grouper->queue[count % QUEUE_SAMPLES];
    if (count >= QUEUE_SAMPLES) {
        const struct mp_group_totals *soon =
            recent_group_of(grouper, &grouper->queue[(count - QUEUE_SAMPLES / 2) % QUEUE_SAMPLES]);
        if (soon)
            prefetch_group(soon);
        dequeue(grouper, oldest);
    }
    enqueue(grouper, oldest, key, sample);
    return true;
}

static void empty_queue(struct grouper *grouper)
{
    for (uint64_t i = grouper->queued - MIN(grouper->queued, QUEUE_SAMPLES); i < grouper->queued;
         i++)
        dequeue(grouper, &grouper->queue[i % QUEUE_SAMPLES]);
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

enum group_order { BY_KEY, BY_PART, MOST_SAMPLES_FIRST, MOST_LATENCY_FIRST };

static uint64_t sort_key(const struct mp_group_totals *row, enum group_order by)
{
    if (by == BY_KEY || by == BY_PART)
        return by == BY_KEY ? row->key : row->part_id;
    return by == MOST_SAMPLES_FIRST ? ~row->samples : ~row->latency_cycles;
}

/* The indexes of the groups, sorted by each of the orders in turn, so that the last counts most.
 * The caller frees them. */
static struct mp_keyed *sort_groups(GArray *groups, const enum group_order *orders, size_t count)
{
    struct mp_keyed *sorted = g_new(struct mp_keyed, groups->len);
    for (uint32_t i = 0; i < groups->len; i++)
        sorted[i].index = i;
    for (size_t turn = 0; turn < count; turn++) {
        for (uint32_t i = 0; i < groups->len; i++)
            sorted[i].key = sort_key(group_at(groups, sorted[i].index), orders[turn]);
        mp_sort_keyed(sorted, groups->len);
    }
    return sorted;
}

/* Goes through the groups in the order of their keys and parts. */
struct group_folder {
    GArray *groups;
    const struct mp_keyed *sorted;
    size_t next;
};

/* NULL unless it has that key. */
static struct mp_group_totals *peek(const struct group_folder *folder, uint64_t key)
{
    const struct mp_keyed *next = &folder->sorted[folder->next];
    if (folder->next + QUEUE_SAMPLES < folder->groups->len)
        prefetch_group(group_at(folder->groups, next[QUEUE_SAMPLES].index));
    return folder->next < folder->groups->len && next->key == key
               ? group_at(folder->groups, next->index)
               : NULL;
}

/* These two sum the run that comes next, and leave its rows without samples. */
static struct mp_group_totals fold_part(struct group_folder *folder, struct mp_group_totals *row)
{
    struct mp_group_totals sum = *row;
    for (;;) {
        row->samples = 0;
        folder->next++;
        row = peek(folder, sum.key);
        if (!row || row->part_id != sum.part_id)
            return sum;
        add(&sum, row);
    }
}

static struct mp_group_totals fold_key(struct group_folder *folder, uint64_t key)
{
    struct mp_group_totals sum = {.key = key}, heaviest = {0};
    for (struct mp_group_totals *row; (row = peek(folder, key));) {
        struct mp_group_totals part = fold_part(folder, row);
        add(&sum, &part);
        if (part.part_id != 0 && heaviest_first(&part, &heaviest) < 0)
            heaviest = part;
    }
    sum.part_id = heaviest.part_id;
    return sum;
}

/* Leaves one row for each key. */
static void fold(GArray *groups)
{
    static const enum group_order orders[] = {BY_PART, BY_KEY};
    g_autofree struct mp_keyed *sorted = sort_groups(groups, orders, G_N_ELEMENTS(orders));
    for (struct group_folder folder = {groups, sorted, 0}; folder.next < groups->len;) {
        struct mp_keyed first = sorted[folder.next];
        *group_at(groups, first.index) = fold_key(&folder, first.key);
    }
    size_t kept = 0;
    for (size_t i = 0; i < groups->len; i++) {
        if (group_at(groups, i)->samples > 0)
            *group_at(groups, kept++) = *group_at(groups, i);
    }
    g_array_set_size(groups, kept);
}

static void rank(GArray *groups)
{
    static const enum group_order orders[] = {BY_KEY, MOST_SAMPLES_FIRST, MOST_LATENCY_FIRST};
    g_autofree struct mp_keyed *sorted = sort_groups(groups, orders, G_N_ELEMENTS(orders));
    rearrange((void *)groups->data, sorted, groups->len);
}

GArray *mp_group_by(struct mp_query *query, const struct mp_grouping *grouping,
                    struct mp_error *err)
{
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct mp_group_totals));
    g_autofree struct grouper *grouper = g_new0(struct grouper, 1);
    grouper->query = query;
    grouper->grouping = grouping;
    grouper->groups = groups;
    uint32_t fields = grouping->fields | mp_group_fields(query);
    if (!mp_query_scan(query, fields, count_sample, grouper, err))
        return NULL;
    empty_queue(grouper);

    for (size_t i = 0; grouping->rekey && i < groups->len; i++)
        group_at(groups, i)->key = grouping->rekey(query, group_at(groups, i), grouping->context);
    fold(groups);
    rank(groups);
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
