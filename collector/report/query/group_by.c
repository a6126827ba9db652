#include "report/query/group_by.h"

#include "util/radix_sort.h"
#include "util/search.h"

/* A hash table of ten million blocks would not fit the memory budget. So each pair of key and
 * detail is appended to an array, which is then sorted and folded in place. A cache of recent pairs
 * keeps that array short for every ordinary capture. */
enum { CACHE_BITS = 16 };

struct counting {
    const struct mp_query *query;
    const struct mp_grouping *grouping;
    GArray *tallies;
    struct recent {
        uint32_t index; /* into tallies, plus one */
        uint32_t check; /* more of the hash, which spares a look at the wrong tally */
    } recent[1 << CACHE_BITS];
};

static struct mp_group_totals *tally_at(GArray *tallies, size_t index)
{
    return &g_array_index(tallies, struct mp_group_totals, index);
}

static struct mp_group_totals *tally_for(struct counting *counting, struct mp_group group)
{
    uint64_t hash = mp_hash_bits(group.key + mp_hash_bits(group.detail, 64), CACHE_BITS + 32);
    struct recent *recent = &counting->recent[hash >> 32];
    GArray *tallies = counting->tallies;
    if (recent->index > 0 && recent->check == (uint32_t)hash) {
        struct mp_group_totals *tally = tally_at(tallies, recent->index - 1);
        if (tally->key == group.key && tally->detail == group.detail)
            return tally;
    }
    struct mp_group_totals fresh = {.key = group.key, .detail = group.detail};
    g_array_append_val(tallies, fresh);
    *recent = (struct recent){tallies->len, (uint32_t)hash};
    return tally_at(tallies, tallies->len - 1);
}

static bool count_sample(const struct mp_sample *sample, void *context)
{
    struct counting *counting = context;
    struct mp_group group = {0};
    if (!counting->grouping->classify(counting->query, sample, &group))
        return true;
    struct mp_group_totals *tally = tally_for(counting, group);
    tally->samples++;
    tally->latency_cycles += sample->access.latency_cycles;
    tally->with_latency += sample->access.has_latency;
    tally->with_address += mp_access_has_address(&sample->access);
    tally->computing += sample->access.resolution == MP_RESOLUTION_COMPUTE;
    tally->stores += (sample->access.direction & MP_DIRECTION_STORE) != 0;
    tally->with_tlb += sample->access.tlb != MP_TLB_UNKNOWN;
    tally->tlb_misses += sample->access.tlb == MP_TLB_MISS;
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
}

static int compare(uint64_t a, uint64_t b)
{
    return MP_COMPARE(a, b);
}

static int by_group(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return a->key != b->key ? compare(a->key, b->key) : compare(a->detail, b->detail);
}

/* Latency is read only from hardware samples, so elsewhere the counts decide. */
static int heaviest_first(const void *left, const void *right)
{
    const struct mp_group_totals *a = left, *b = right;
    return a->latency_cycles != b->latency_cycles ? compare(b->latency_cycles, a->latency_cycles)
                                                  : compare(b->samples, a->samples);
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

enum order { BY_GROUP, HEAVIEST_FIRST };

static void sort_tallies(GArray *tallies, enum order by)
{
    struct mp_group_totals *rows = (void *)tallies->data;
    g_autofree struct mp_keyed *order = g_new(struct mp_keyed, tallies->len);
    for (uint32_t i = 0; i < tallies->len; i++)
        order[i] = (struct mp_keyed){by == BY_GROUP ? rows[i].detail : ~rows[i].samples, i};
    mp_sort_keyed(order, tallies->len);
    for (uint32_t i = 0; i < tallies->len; i++) {
        const struct mp_group_totals *row = &rows[order[i].index];
        order[i].key = by == BY_GROUP ? row->key : ~row->latency_cycles;
    }
    mp_sort_keyed(order, tallies->len);
    rearrange(rows, order, tallies->len);
}

/* These two sum the run that starts at *next, and move *next past it. */
static struct mp_group_totals fold_detail(GArray *tallies, size_t *next)
{
    struct mp_group_totals sum = *tally_at(tallies, (*next)++);
    while (*next < tallies->len && by_group(&sum, tally_at(tallies, *next)) == 0)
        add(&sum, tally_at(tallies, (*next)++));
    return sum;
}

static struct mp_group_totals fold_key(GArray *tallies, size_t *next)
{
    struct mp_group_totals sum = {.key = tally_at(tallies, *next)->key}, heaviest = {0};
    while (*next < tallies->len && tally_at(tallies, *next)->key == sum.key) {
        struct mp_group_totals part = fold_detail(tallies, next);
        add(&sum, &part);
        if (part.detail != 0 && heaviest_first(&part, &heaviest) < 0)
            heaviest = part;
    }
    sum.detail = heaviest.detail;
    return sum;
}

GArray *mp_group_by(struct mp_query *query, const struct mp_grouping *grouping,
                    struct mp_error *err)
{
    return mp_group_by_regrouped(query, grouping, (struct mp_regrouping){0}, err);
}

GArray *mp_group_by_regrouped(struct mp_query *query, const struct mp_grouping *grouping,
                              struct mp_regrouping regrouping, struct mp_error *err)
{
    g_autoptr(GArray) tallies = g_array_new(false, false, sizeof(struct mp_group_totals));
    g_autofree struct counting *counting = g_new0(struct counting, 1);
    counting->query = query;
    counting->grouping = grouping;
    counting->tallies = tallies;
    uint32_t fields = grouping->fields | MP_NEED(RESOLUTION);
    if (query->kind == MP_SAMPLES_ACCESSES)
        fields |= MP_NEED(LATENCY) | MP_NEED(DIRECTION);
    if (!mp_query_scan(query, fields, count_sample, counting, err))
        return NULL;

    for (size_t i = 0; regrouping.rekey && i < tallies->len; i++)
        tally_at(tallies, i)->key = regrouping.rekey(tally_at(tallies, i), regrouping.context);
    sort_tallies(tallies, BY_GROUP);
    size_t kept = 0;
    for (size_t next = 0; next < tallies->len; kept++)
        *tally_at(tallies, kept) = fold_key(tallies, &next);
    g_array_set_size(tallies, kept);
    sort_tallies(tallies, HEAVIEST_FIRST);
    return g_steal_pointer(&tallies);
}

double mp_group_percent(const struct mp_query *query, const struct mp_group_totals *tally)
{
    if (mp_query_weighs_latency(query))
        return 100.0 * (double)tally->latency_cycles / (double)query->totals.latency_cycles;
    return 100.0 * tally->samples / (double)mp_query_whole(query);
}
