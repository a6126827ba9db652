#include "report/query/switch_totals.h"

#include "capture/reader.h"
#include "util/text_hash.h"

enum { THREAD, STACK, VOLUNTARY, PREEMPTED, ESTIMATED, CPU, WAIT };

struct reading {
    const struct mp_query *query;
    struct mp_calltree *tree;
    GArray *tallies, *shares; /* side by side */
    GHashTable *indexes;      /* by id, each plus one */
};

/* Rows come thread by thread, and one thread may have several for a tally. */
struct share {
    const struct mp_thread *thread;
    uint64_t time_ns;
};

static uint64_t amount(sqlite3_stmt *row, int column)
{
    return (uint64_t)MAX(sqlite3_column_int64(row, column), 0);
}

static void add_share(struct mp_switch_total *tally, struct share *share,
                      const struct mp_thread *thread, uint64_t time_ns)
{
    if (share->thread != thread) {
        *share = (struct share){thread, 0};
        tally->threads++;
    }
    share->time_ns += time_ns;
    if (share->time_ns >= tally->main_thread_ns) {
        tally->main_thread = thread;
        tally->main_thread_ns = share->time_ns;
    }
}

static uint64_t id_of(const struct mp_calltree *tree, uint32_t node)
{
    uint64_t hash = MP_TEXT_HASH_START;
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent)
        hash = mp_text_hash(hash, mp_calltree_call(tree, node).function->name);
    return mp_text_hash(hash, node == MP_CALL_CUT ? "cut" : "");
}

static size_t index_for(struct reading *reading, const struct mp_stack *stack)
{
    uint32_t node = mp_calltree_add(reading->tree, stack);
    struct mp_switch_total tally = {.id = id_of(reading->tree, node), .node = node};
    size_t known =
        GPOINTER_TO_SIZE(g_hash_table_lookup(reading->indexes, GSIZE_TO_POINTER(tally.id)));
    if (known)
        return known - 1;
    g_array_append_val(reading->tallies, tally);
    g_array_set_size(reading->shares, reading->tallies->len);
    g_hash_table_insert(reading->indexes, GSIZE_TO_POINTER(tally.id),
                        GSIZE_TO_POINTER(reading->tallies->len));
    return reading->tallies->len - 1;
}

static bool add_row(sqlite3_stmt *row, void *context)
{
    struct reading *reading = context;
    const struct mp_profile *profile = reading->query->profile;
    const struct mp_thread *thread = mp_profile_thread(profile, sqlite3_column_int64(row, THREAD));
    if (!mp_selection_has_thread(reading->query->selection, thread))
        return true;
    size_t index = index_for(reading, mp_profile_stack(profile, sqlite3_column_int64(row, STACK)));
    struct mp_switch_total *tally = &g_array_index(reading->tallies, struct mp_switch_total, index);
    tally->voluntary += amount(row, VOLUNTARY);
    tally->preempted += amount(row, PREEMPTED);
    tally->estimated += amount(row, ESTIMATED);
    tally->cpu_ns += amount(row, CPU);
    tally->wait_ns += amount(row, WAIT);
    add_share(tally, &g_array_index(reading->shares, struct share, index), thread,
              amount(row, CPU) + amount(row, WAIT));
    return true;
}

GArray *mp_switches_tally(const struct mp_query *query, struct mp_calltree *tree,
                          struct mp_error *err)
{
    g_autoptr(GArray) tallies = g_array_new(false, true, sizeof(struct mp_switch_total));
    g_autoptr(GArray) shares = g_array_new(false, true, sizeof(struct share));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    if (!mp_reader_each(query->profile->reader,
                        "SELECT thread_id, stack_id, voluntary, preempted, estimated, cpu_ns,"
                        " wait_ns FROM switch ORDER BY thread_id",
                        add_row, &(struct reading){query, tree, tallies, shares, indexes}, err))
        return NULL;
    return g_steal_pointer(&tallies);
}
