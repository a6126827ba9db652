/* match.c: the sites within a function are paired by the size of their blocks or by their order.
 * Where neither decides, they are compared as one, since a wrong pair would invent two changes. */
#include "report/diff/match.h"

#include <math.h>

struct entry {
    struct mp_stable_key identity;
    uint64_t block_bytes;
    bool paired;
    struct mp_reading readings[]; /* for each run; those of the other side stay 0 */
};

struct family {
    GPtrArray *members[MP_SIDES];
};

struct mp_match {
    const struct mp_runs *runs;
    size_t run_count;
    GHashTable *families, *entries;
    GArray *rows, *readings; /* while settling; run_count readings for each row */
};

static void free_entry(void *entry)
{
    mp_stable_key_clear(&((struct entry *)entry)->identity);
    g_free(entry);
}

static void free_family(void *data)
{
    struct family *family = data;
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_unref(family->members[side]);
    g_free(family);
}

struct mp_match *mp_match_new(const struct mp_runs *runs)
{
    struct mp_match *ledger = g_new(struct mp_match, 1);
    *ledger = (struct mp_match){
        .runs = runs,
        .run_count = runs->count[MP_BEFORE] + runs->count[MP_AFTER],
        .families = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_family),
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_entry),
        .readings = g_array_new(false, true, sizeof(struct mp_reading)),
    };
    return ledger;
}

void mp_match_free(struct mp_match *ledger)
{
    g_hash_table_unref(ledger->families);
    g_hash_table_unref(ledger->entries);
    g_array_unref(ledger->readings);
    g_free(ledger);
}

static void join_family(struct mp_match *ledger, enum mp_side side, struct entry *entry)
{
    struct family *family = g_hash_table_lookup(ledger->families, entry->identity.family);
    if (!family) {
        family = g_new(struct family, 1);
        *family = (struct family){{g_ptr_array_new(), g_ptr_array_new()}};
        g_hash_table_insert(ledger->families, entry->identity.family, family);
    }
    g_ptr_array_add(family->members[side], entry);
}

void mp_match_add(struct mp_match *ledger, size_t run, struct mp_stable_key identity,
                  uint64_t block_bytes, struct mp_reading reading)
{
    enum mp_side side = run < ledger->runs->count[MP_BEFORE] ? MP_BEFORE : MP_AFTER;
    g_autofree char *key = g_strdup_printf("%d%s\n%s", side, identity.order, identity.family);
    struct entry *entry = g_hash_table_lookup(ledger->entries, key);
    if (entry) {
        mp_stable_key_clear(&identity);
        entry->block_bytes = entry->block_bytes == block_bytes ? block_bytes : 0;
    } else {
        entry = g_malloc0(sizeof *entry + ledger->run_count * sizeof reading);
        entry->identity = identity;
        entry->block_bytes = block_bytes;
        g_hash_table_insert(ledger->entries, g_steal_pointer(&key), entry);
        join_family(ledger, side, entry);
    }
    entry->readings[run].weight += reading.weight;
    entry->readings[run].squares += reading.squares;
}

static struct mp_reading *readings_of_row(const struct mp_match *ledger, size_t row)
{
    return &g_array_index(ledger->readings, struct mp_reading, row * ledger->run_count);
}

/* Adds an entry to the row that is about to be made. Returns whether it had any weight. */
static bool book(struct mp_match *ledger, struct entry *entry)
{
    g_array_set_size(ledger->readings, (ledger->rows->len + 1) * ledger->run_count);
    struct mp_reading *sums = readings_of_row(ledger, ledger->rows->len);
    bool weighs = false;
    for (size_t run = 0; run < ledger->run_count; run++) {
        sums[run].weight += entry->readings[run].weight;
        sums[run].squares += entry->readings[run].squares;
        weighs |= entry->readings[run].weight > 0;
    }
    entry->paired = true;
    return weighs;
}

/* Either may be NULL. */
static void pair(struct mp_match *ledger, struct entry *before, struct entry *after)
{
    bool weighs = before && book(ledger, before);
    weighs |= after && book(ledger, after);
    if (!weighs)
        return;
    const struct mp_stable_key *shown = &(after ? after : before)->identity;
    struct mp_diff_row row = {.name = g_strdup(shown->name),
                              .before_name = before ? g_strdup(before->identity.name) : NULL,
                              .kind = g_strdup(shown->kind),
                              .detail = g_strdup(shown->detail)};
    g_array_append_val(ledger->rows, row);
}

static void pool(struct mp_match *ledger, const struct family *family)
{
    bool weighs = false;
    for (int side = 0; side < MP_SIDES; side++) {
        for (size_t i = 0; i < family->members[side]->len; i++)
            weighs |= book(ledger, family->members[side]->pdata[i]);
    }
    if (!weighs)
        return;
    const struct entry *any = family->members[MP_AFTER]->pdata[0];
    struct mp_diff_row row = {.name = g_strdup(any->identity.family_name),
                              .before_name = g_strdup(any->identity.family_name),
                              .kind = g_strdup(any->identity.kind),
                              .detail = g_strdup_printf("sites taken together: %u before, %u after",
                                                        family->members[MP_BEFORE]->len,
                                                        family->members[MP_AFTER]->len)};
    g_array_append_val(ledger->rows, row);
}

static int by_order(const void *left, const void *right)
{
    const struct entry *const *a = left, *const *b = right;
    return strcmp((*a)->identity.order, (*b)->identity.order);
}

static int by_size(const void *left, const void *right)
{
    const struct entry *const *a = left, *const *b = right;
    uint64_t first = (*a)->block_bytes, second = (*b)->block_bytes;
    return first == second ? by_order(left, right) : first < second ? -1 : 1;
}

static void sort_family(struct family *family, GCompareFunc compare)
{
    for (int side = 0; side < MP_SIDES; side++)
        g_ptr_array_sort(family->members[side], compare);
}

static uint64_t size_at(const GPtrArray *members, size_t index)
{
    return index < members->len ? ((const struct entry *)members->pdata[index])->block_bytes : 0;
}

/* With as many sites on each side, their order holds, unless the same sizes came shuffled. */
static void pair_in_order(struct mp_match *ledger, struct family *family)
{
    GPtrArray *before = family->members[MP_BEFORE], *after = family->members[MP_AFTER];
    sort_family(family, by_size);
    for (size_t i = 0; i < before->len; i++) {
        if (size_at(before, i) == 0 || size_at(before, i) != size_at(after, i)) {
            sort_family(family, by_order);
            break;
        }
    }
    for (size_t i = 0; i < before->len; i++)
        pair(ledger, before->pdata[i], after->pdata[i]);
}

static bool has_own_size(const GPtrArray *sorted, size_t index)
{
    uint64_t size = size_at(sorted, index);
    return size > 0 && size != size_at(sorted, index - 1) && size != size_at(sorted, index + 1);
}

/* Pairs the sites whose size no other has, and takes them out of the family. */
static void pair_by_size(struct mp_match *ledger, struct family *family)
{
    GPtrArray *before = family->members[MP_BEFORE], *after = family->members[MP_AFTER];
    sort_family(family, by_size);
    for (size_t i = 0, j = 0; i < before->len; i++) {
        while (j < after->len && size_at(after, j) < size_at(before, i))
            j++;
        if (size_at(before, i) == size_at(after, j) && has_own_size(before, i) &&
            has_own_size(after, j))
            pair(ledger, before->pdata[i], after->pdata[j]);
    }
    for (int side = 0; side < MP_SIDES; side++) {
        for (size_t i = family->members[side]->len; i-- > 0;) {
            if (((const struct entry *)family->members[side]->pdata[i])->paired)
                g_ptr_array_remove_index_fast(family->members[side], i);
        }
    }
}

static void settle_family(void *key G_GNUC_UNUSED, void *value, void *ledger)
{
    struct family *family = value;
    GPtrArray *before = family->members[MP_BEFORE], *after = family->members[MP_AFTER];
    const struct entry *any = before->len ? before->pdata[0] : after->pdata[0];
    if (before->len == after->len && (any->identity.ordered || before->len == 1)) {
        pair_in_order(ledger, family);
        return;
    }
    pair_by_size(ledger, family);
    if (before->len > 0 && after->len > 0) {
        pool(ledger, family);
        return;
    }
    for (size_t i = 0; i < before->len; i++)
        pair(ledger, before->pdata[i], NULL);
    for (size_t i = 0; i < after->len; i++)
        pair(ledger, NULL, after->pdata[i]);
}

static int by_change(const void *left, const void *right)
{
    const struct mp_diff_row *a = left, *b = right;
    double first = fabs(mp_change_amount(&a->change)), second = fabs(mp_change_amount(&b->change));
    if (first != second)
        return first > second ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : g_strcmp0(a->detail, b->detail);
}

static void clear_row(void *data)
{
    struct mp_diff_row *row = data;
    g_free(row->name);
    g_free(row->before_name);
    g_free(row->kind);
    g_free(row->detail);
}

GArray *mp_match_settle(struct mp_match *ledger)
{
    GArray *rows = ledger->rows = g_array_new(false, false, sizeof(struct mp_diff_row));
    g_array_set_clear_func(rows, clear_row);
    g_hash_table_foreach(ledger->families, settle_family, ledger);
    for (size_t i = 0; i < rows->len; i++)
        g_array_index(rows, struct mp_diff_row, i).change =
            mp_noise_judge(ledger->runs, readings_of_row(ledger, i), rows->len);
    g_array_sort(rows, by_change);
    return rows;
}
