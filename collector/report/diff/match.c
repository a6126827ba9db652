/* match.c: the sites within a function are paired by the size of their blocks or by their order. If
 * neither decides, they are merged into one row, since a wrong pair would invent two changes. */
#include "report/diff/match.h"

#include "util/search.h"

#include <math.h>

struct match_entry {
    struct mp_stable_key key;
    uint64_t block_bytes;
    bool paired;
    struct mp_weight_sum sums[]; /* for each run; those of the other side stay 0 */
};

struct match_group {
    GPtrArray *members[MP_SIDES];
};

struct mp_matcher {
    const struct mp_runs *runs;
    size_t run_count;
    GHashTable *groups, *entries;
    GArray *rows, *sums; /* used while finishing; run_count sums for each row */
};

static void free_group(void *data)
{
    struct match_group *group = data;
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_unref(group->members[side]);
    g_free(group);
}

struct mp_matcher *mp_matcher_new(const struct mp_runs *runs)
{
    struct mp_matcher *matcher = g_new(struct mp_matcher, 1);
    *matcher = (struct mp_matcher){
        .runs = runs,
        .run_count = runs->count[MP_BEFORE] + runs->count[MP_AFTER],
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_group),
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .sums = g_array_new(false, true, sizeof(struct mp_weight_sum)),
    };
    return matcher;
}

static void add_to_group(struct mp_matcher *matcher, enum mp_side side, struct match_entry *entry)
{
    struct match_group *group = g_hash_table_lookup(matcher->groups, entry->key.group);
    if (!group) {
        group = g_new(struct match_group, 1);
        *group = (struct match_group){{g_ptr_array_new(), g_ptr_array_new()}};
        g_hash_table_insert(matcher->groups, (char *)entry->key.group, group);
    }
    g_ptr_array_add(group->members[side], entry);
}

void mp_matcher_add(struct mp_matcher *matcher, size_t run, struct mp_stable_key key,
                    uint64_t block_bytes, struct mp_weight_sum sum)
{
    enum mp_side side = run < matcher->runs->count[MP_BEFORE] ? MP_BEFORE : MP_AFTER;
    g_autofree char *id = g_strdup_printf("%d%s\n%s", side, key.order, key.group);
    struct match_entry *entry = g_hash_table_lookup(matcher->entries, id);
    if (entry) {
        entry->block_bytes = entry->block_bytes == block_bytes ? block_bytes : 0;
        entry->key.variable = entry->key.variable == key.variable ? key.variable : NULL;
    } else {
        entry = g_malloc0(sizeof *entry + matcher->run_count * sizeof sum);
        entry->key = key;
        entry->block_bytes = block_bytes;
        g_hash_table_insert(matcher->entries, g_steal_pointer(&id), entry);
        add_to_group(matcher, side, entry);
    }
    entry->sums[run].weight += sum.weight;
    entry->sums[run].squares += sum.squares;
}

static struct mp_weight_sum *sums_of_row(const struct mp_matcher *matcher, size_t row)
{
    return &g_array_index(matcher->sums, struct mp_weight_sum, row * matcher->run_count);
}

/* Adds an entry to the row that is about to be made. Returns whether it had any weight. */
static bool add_to_row(struct mp_matcher *matcher, struct match_entry *entry)
{
    g_array_set_size(matcher->sums, (matcher->rows->len + 1) * matcher->run_count);
    struct mp_weight_sum *row = sums_of_row(matcher, matcher->rows->len);
    bool has_weight = false;
    for (size_t run = 0; run < matcher->run_count; run++) {
        row[run].weight += entry->sums[run].weight;
        row[run].squares += entry->sums[run].squares;
        has_weight |= entry->sums[run].weight > 0;
    }
    entry->paired = true;
    return has_weight;
}

/* Either may be NULL. */
static void pair(struct mp_matcher *matcher, struct match_entry *before, struct match_entry *after)
{
    bool has_weight = before && add_to_row(matcher, before);
    has_weight |= after && add_to_row(matcher, after);
    if (!has_weight)
        return;
    const struct mp_stable_key *shown = &(after ? after : before)->key;
    g_autofree char *detail = shown->variable
                                  ? g_strjoin(", ", shown->variable, shown->detail, NULL)
                                  : g_strdup(shown->detail);
    struct mp_diff_row row = {.name = shown->name,
                              .before_name = before ? before->key.name : NULL,
                              .kind = shown->kind,
                              .detail = g_intern_string(detail)};
    g_array_append_val(matcher->rows, row);
}

static void merge_group(struct mp_matcher *matcher, const struct match_group *group)
{
    bool has_weight = false;
    for (int side = 0; side < MP_SIDES; side++) {
        for (size_t i = 0; i < group->members[side]->len; i++)
            has_weight |= add_to_row(matcher, group->members[side]->pdata[i]);
    }
    if (!has_weight)
        return;
    const struct match_entry *any = group->members[MP_AFTER]->pdata[0];
    g_autofree char *detail =
        g_strdup_printf("sites taken together: %u before, %u after", group->members[MP_BEFORE]->len,
                        group->members[MP_AFTER]->len);
    struct mp_diff_row row = {.name = any->key.group_name,
                              .before_name = any->key.group_name,
                              .detail = g_intern_string(detail),
                              .kind = any->key.kind};
    g_array_append_val(matcher->rows, row);
}

static int by_order(const void *left, const void *right)
{
    const struct match_entry *const *a = left, *const *b = right;
    return strcmp((*a)->key.order, (*b)->key.order);
}

static int by_size(const void *left, const void *right)
{
    const struct match_entry *const *a = left, *const *b = right;
    uint64_t first = (*a)->block_bytes, second = (*b)->block_bytes;
    return first == second ? by_order(left, right) : MP_COMPARE(first, second);
}

static void sort_group(struct match_group *group, GCompareFunc compare)
{
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_sort(group->members[side], compare);
}

/* 0 for an index outside the array. */
static uint64_t size_at(const GPtrArray *members, size_t index)
{
    return index < members->len ? ((const struct match_entry *)members->pdata[index])->block_bytes
                                : 0;
}

/* For a group with as many sites before as after. If both sides have the same block sizes, pairs by
 * size, since the sites may have been reordered. Otherwise pairs by order. */
static void pair_in_order(struct mp_matcher *matcher, struct match_group *group)
{
    GPtrArray *before = group->members[MP_BEFORE], *after = group->members[MP_AFTER];
    sort_group(group, by_size);
    for (size_t i = 0; i < before->len; i++) {
        if (size_at(before, i) == 0 || size_at(before, i) != size_at(after, i)) {
            sort_group(group, by_order);
            break;
        }
    }
    for (size_t i = 0; i < before->len; i++)
        pair(matcher, before->pdata[i], after->pdata[i]);
}

static bool has_unique_size(const GPtrArray *sorted, size_t index)
{
    uint64_t size = size_at(sorted, index);
    return size > 0 && size != size_at(sorted, index - 1) && size != size_at(sorted, index + 1);
}

/* Pairs the sites whose block size is unique on both sides, and removes them from the group. */
static void pair_by_size(struct mp_matcher *matcher, struct match_group *group)
{
    GPtrArray *before = group->members[MP_BEFORE], *after = group->members[MP_AFTER];
    sort_group(group, by_size);
    for (size_t i = 0, j = 0; i < before->len; i++) {
        while (j < after->len && size_at(after, j) < size_at(before, i))
            j++;
        if (size_at(before, i) == size_at(after, j) && has_unique_size(before, i) &&
            has_unique_size(after, j))
            pair(matcher, before->pdata[i], after->pdata[j]);
    }
    for (int side = 0; side < MP_SIDES; side++) {
        for (size_t i = group->members[side]->len; i-- > 0;) {
            if (((const struct match_entry *)group->members[side]->pdata[i])->paired)
                g_ptr_array_remove_index_fast(group->members[side], i);
        }
    }
}

static void pair_group(void *key G_GNUC_UNUSED, void *value, void *matcher)
{
    struct match_group *group = value;
    GPtrArray *before = group->members[MP_BEFORE], *after = group->members[MP_AFTER];
    const struct match_entry *any = before->len ? before->pdata[0] : after->pdata[0];
    if (before->len == after->len && (any->key.ordered || before->len == 1)) {
        pair_in_order(matcher, group);
        return;
    }
    pair_by_size(matcher, group);
    if (before->len > 0 && after->len > 0) {
        merge_group(matcher, group);
        return;
    }
    for (size_t i = 0; i < before->len; i++)
        pair(matcher, before->pdata[i], NULL);
    for (size_t i = 0; i < after->len; i++)
        pair(matcher, NULL, after->pdata[i]);
}

static int by_change(const void *left, const void *right)
{
    const struct mp_diff_row *a = left, *b = right;
    double first = fabs(mp_change_amount(&a->change)), second = fabs(mp_change_amount(&b->change));
    if (first != second)
        return MP_COMPARE(second, first);
    int order = strcmp(a->name, b->name);
    return order ? order : g_strcmp0(a->detail, b->detail);
}

static size_t count_up(GHashTable *counts, const char *name)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name)) + 1;
    g_hash_table_insert(counts, (char *)name, GSIZE_TO_POINTER(count));
    return count;
}

static const char *join_parts(const char *first, const char *second)
{
    g_autofree char *both = first ? g_strjoin(", ", first, second, NULL) : g_strdup(second);
    return g_intern_string(both);
}

static void tell_rows_apart(GArray *rows)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) full_names = g_hash_table_new(NULL, NULL);
    struct mp_diff_row *all = (void *)rows->data;
    for (size_t i = 0; i < rows->len; i++)
        count_up(names, all[i].name);
    for (size_t i = 0; i < rows->len; i++) {
        struct mp_diff_row *row = &all[i];
        bool is_repeated = GPOINTER_TO_SIZE(g_hash_table_lookup(names, row->name)) > 1;
        row->full_name = is_repeated ? join_parts(row->name, row->detail) : row->name;
        size_t count = count_up(full_names, row->full_name);
        if (count == 1)
            continue;
        g_autofree char *number = g_strdup_printf("#%zu", count);
        row->full_name = join_parts(row->full_name, number);
        row->detail = join_parts(row->detail, number);
    }
}

GArray *mp_matcher_finish(struct mp_matcher *matcher)
{
    GArray *rows = matcher->rows = g_array_new(false, false, sizeof(struct mp_diff_row));
    g_hash_table_foreach(matcher->groups, pair_group, matcher);
    for (size_t i = 0; i < rows->len; i++)
        g_array_index(rows, struct mp_diff_row, i).change =
            mp_change_estimate(matcher->runs, sums_of_row(matcher, i), rows->len);
    g_array_sort(rows, by_change);
    tell_rows_apart(rows);
    g_hash_table_unref(matcher->groups);
    g_hash_table_unref(matcher->entries);
    g_array_unref(matcher->sums);
    g_free(matcher);
    return rows;
}
