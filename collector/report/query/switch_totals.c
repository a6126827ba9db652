#include "report/query/switch_totals.h"

#include "capture/reader.h"
#include "util/hash.h"

enum { THREAD, STACK, VOLUNTARY, PREEMPTED, ESTIMATED, CPU, WAIT };

struct switch_loader {
    const struct mp_query *query;
    struct mp_calltree *tree;
    GArray *totals;
    GHashTable *indexes; /* by id, each plus one */
};

static uint64_t amount(sqlite3_stmt *row, int column)
{
    return (uint64_t)MAX(sqlite3_column_int64(row, column), 0);
}

/* Rows come thread by thread, and one thread may have several for a total. */
static void add_thread_time(struct mp_switch_total *total, const struct mp_thread *thread,
                            uint64_t time_ns)
{
    bool is_new = total->latest_thread != thread;
    total->threads += is_new;
    total->latest_thread = thread;
    total->latest_thread_ns = (is_new ? 0 : total->latest_thread_ns) + time_ns;
    if (total->latest_thread_ns >= total->main_thread_ns) {
        total->main_thread = thread;
        total->main_thread_ns = total->latest_thread_ns;
    }
}

static uint64_t id_of(const struct mp_calltree *tree, uint32_t node)
{
    uint64_t hash = MP_TEXT_HASH_START;
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent)
        hash = mp_text_hash(hash, mp_calltree_call(tree, node).function->name);
    return mp_text_hash(hash, node == MP_CALL_CUT ? "cut" : "");
}

static size_t index_for(struct switch_loader *loader, const struct mp_stack *stack)
{
    uint32_t node = mp_calltree_add(loader->tree, stack);
    struct mp_switch_total total = {.id = id_of(loader->tree, node), .node = node};
    size_t known =
        GPOINTER_TO_SIZE(g_hash_table_lookup(loader->indexes, GSIZE_TO_POINTER(total.id)));
    if (known)
        return known - 1;
    g_array_append_val(loader->totals, total);
    g_hash_table_insert(loader->indexes, GSIZE_TO_POINTER(total.id),
                        GSIZE_TO_POINTER(loader->totals->len));
    return loader->totals->len - 1;
}

static bool add_row(sqlite3_stmt *row, void *context)
{
    struct switch_loader *loader = context;
    const struct mp_profile *profile = loader->query->profile;
    const struct mp_thread *thread = mp_profile_thread(profile, sqlite3_column_int64(row, THREAD));
    if (!mp_selection_has_thread(loader->query->selection, thread))
        return true;
    size_t index = index_for(loader, mp_profile_stack(profile, sqlite3_column_int64(row, STACK)));
    struct mp_switch_total *total = &g_array_index(loader->totals, struct mp_switch_total, index);
    total->voluntary += amount(row, VOLUNTARY);
    total->preempted += amount(row, PREEMPTED);
    total->estimated += amount(row, ESTIMATED);
    total->cpu_ns += amount(row, CPU);
    total->wait_ns += amount(row, WAIT);
    add_thread_time(total, thread, amount(row, CPU) + amount(row, WAIT));
    return true;
}

GArray *mp_switch_totals_load(const struct mp_query *query, struct mp_calltree *tree,
                              struct mp_error *err)
{
    g_autoptr(GArray) totals = g_array_new(false, true, sizeof(struct mp_switch_total));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    if (!mp_reader_each(query->profile->reader,
                        "SELECT thread_id, stack_id, voluntary, preempted, estimated, cpu_ns,"
                        " wait_ns FROM switch ORDER BY thread_id",
                        add_row, &(struct switch_loader){query, tree, totals, indexes}, err))
        return NULL;
    return g_steal_pointer(&totals);
}
