#include "report/view/numa_traffic.h"

#include <string.h>

/* People get a column for each memory node; programs, and larger machines, a row. */
enum { MOST_NODE_COLUMNS = 16, UNKNOWN_NODE_COLUMN = MOST_NODE_COLUMNS };

enum {
    PID = MP_WEIGHT_COLUMN_COUNT,
    TID,
    CPU_NODE,
    MEMORY_NODE,
    FIRST_NODE,
    MATRIX_REMOTE = FIRST_NODE + UNKNOWN_NODE_COLUMN + 1,
    NODE_CHANGES,
    THREAD,
    MATRIX_COLUMNS
};

static const struct mp_column matrix_columns[MATRIX_COLUMNS] = {
    [MP_SHARE_COLUMN] = {"percent", "share", MP_CELL_PERCENT},
    [MP_SAMPLES_COLUMN] = {"samples", "samples", MP_CELL_COUNT},
    [PID] = {"pid", NULL, MP_CELL_ID},
    [TID] = {"tid", "tid", MP_CELL_ID},
    [CPU_NODE] = {"cpu_node", "CPU node", MP_CELL_ID},
    [MEMORY_NODE] = {"memory_node", "memory node", MP_CELL_ID},
    [FIRST_NODE + UNKNOWN_NODE_COLUMN] = {NULL, "unknown", MP_CELL_PERCENT},
    [MATRIX_REMOTE] = {"remote_percent", "remote", MP_CELL_PERCENT},
    [NODE_CHANGES] = {"node_changes", "node changes", MP_CELL_COUNT},
    [THREAD] = {"thread", "thread", MP_CELL_TEXT},
};

struct matrix_row {
    struct mp_traffic traffic;
    const struct mp_traffic *thread; /* its whole traffic; NULL in the overall matrix */
    bool is_wide;
    struct mp_cell nodes[UNKNOWN_NODE_COLUMN + 1];
};

static void describe_matrix_row(struct mp_row *row, struct mp_cell *cells)
{
    const struct matrix_row *item = row->item;
    const struct mp_traffic *traffic = &item->traffic;
    mp_row_set_weight(row, &traffic->weight.all);
    cells[CPU_NODE] = mp_node_cell(traffic->cpu_node);
    cells[MEMORY_NODE] = mp_node_cell(item->is_wide ? MP_NO_NODE : traffic->memory_node);
    memcpy(cells + FIRST_NODE, item->nodes, sizeof item->nodes);
    cells[MATRIX_REMOTE] = mp_remote_cell(&traffic->weight);
    if (item->thread) {
        cells[PID] = mp_cell_number(traffic->thread->process->pid);
        cells[TID] = mp_tid_cell(traffic->thread);
        cells[NODE_CHANGES] = mp_cell_number(item->thread->node_changes);
        cells[THREAD] = mp_cell_text(traffic->thread->name);
    }
}

static int highest_memory_node(const GArray *parts)
{
    int highest = MP_NO_NODE;
    for (guint i = 0; i < parts->len; i++)
        highest = MAX(highest, g_array_index(parts, struct mp_traffic, i).memory_node);
    return highest;
}

static void spread_over_columns(const struct mp_query *query, struct matrix_row *row,
                                const GArray *parts)
{
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_traffic *part = &g_array_index(parts, struct mp_traffic, i);
        int node = part->memory_node;
        struct mp_cell *shown = &row->nodes[node == MP_NO_NODE ? UNKNOWN_NODE_COLUMN : node];
        shown->known = true;
        if (part->cpu_node == row->traffic.cpu_node && part->owner_id == row->traffic.owner_id)
            shown->real = mp_weight_percent(query, &part->weight.all);
    }
}

static int by_cpu_node(const void *left, const void *right)
{
    const struct mp_traffic *a = left, *b = right;
    return a->cpu_node - b->cpu_node;
}

/* threads is NULL for the overall matrix. */
static GArray *make_matrix(const GArray *parts, const GArray *threads,
                           const struct mp_view_request *request)
{
    g_autoptr(GHashTable) of_thread = g_hash_table_new(NULL, NULL);
    for (guint i = 0; threads && i < threads->len; i++) {
        struct mp_traffic *thread = &g_array_index(threads, struct mp_traffic, i);
        g_hash_table_insert(of_thread, (void *)thread->thread, thread);
    }
    bool is_wide = request->sink->for_people && highest_memory_node(parts) < MOST_NODE_COLUMNS;
    g_autoptr(GArray) sums =
        mp_traffic_sum(parts, MP_PER_OWNER | MP_PER_CPU_NODE | (is_wide ? 0 : MP_PER_MEMORY_NODE));
    if (is_wide && !threads)
        g_array_sort(sums, by_cpu_node);
    GArray *rows = g_array_new(false, false, sizeof(struct matrix_row));
    for (guint i = 0; i < sums->len; i++) {
        struct matrix_row row = {g_array_index(sums, struct mp_traffic, i), .is_wide = is_wide};
        row.thread = g_hash_table_lookup(of_thread, row.traffic.thread);
        if (is_wide)
            spread_over_columns(request->query, &row, parts);
        g_array_append_val(rows, row);
    }
    return rows;
}

static bool list_matrix(const GArray *parts, const GArray *threads, const char *note,
                        const struct mp_view_request *request)
{
    struct mp_column columns[MATRIX_COLUMNS];
    char titles[MOST_NODE_COLUMNS][sizeof "memory 15"];
    memcpy(columns, matrix_columns, sizeof columns);
    for (unsigned node = 0; node < MOST_NODE_COLUMNS; node++) {
        g_snprintf(titles[node], sizeof titles[node], "memory %u", node);
        columns[FIRST_NODE + node] = (struct mp_column){NULL, titles[node], MP_CELL_PERCENT};
    }
    if (!threads)
        columns[PID].key = columns[TID].key = columns[NODE_CHANGES].key = columns[THREAD].key =
            NULL;
    g_autoptr(GArray) rows = make_matrix(parts, threads, request);
    struct mp_listing listing = {columns,      MATRIX_COLUMNS,
                                 rows,         describe_matrix_row,
                                 .note = note, .if_empty = MP_NO_OBJECTS_NOTE};
    return mp_listing_render(&listing, request);
}

enum { LOCAL = MP_WEIGHT_COLUMN_COUNT, REMOTE, PLACED_SAMPLES, NAME, SHARE_COLUMNS };

static void describe_shares(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_traffic *traffic = row->item;
    mp_row_set_weight(row, &traffic->weight.all);
    cells[REMOTE] = mp_remote_cell(&traffic->weight);
    cells[LOCAL] = mp_cell_real_if(cells[REMOTE].known, 100 - cells[REMOTE].real);
    cells[PLACED_SAMPLES] = mp_cell_number(traffic->weight.placed_samples);
    cells[NAME] = mp_cell_text(traffic->name);
}

bool mp_numa_list_traffic(const GArray *parts, enum mp_traffic_owner owner, const char *note,
                          const struct mp_view_request *request)
{
    g_autoptr(GArray) sums = mp_traffic_sum(parts, MP_PER_OWNER);
    if (owner == MP_OWNER_NONE || owner == MP_OWNER_THREAD)
        return list_matrix(parts, owner == MP_OWNER_THREAD ? sums : NULL, note, request);
    const struct mp_column columns[SHARE_COLUMNS] = {
        [MP_SHARE_COLUMN] = {"percent", "share", MP_CELL_PERCENT},
        [MP_SAMPLES_COLUMN] = {"samples", "samples", MP_CELL_COUNT},
        [LOCAL] = {"local_percent", "local", MP_CELL_PERCENT},
        [REMOTE] = {"remote_percent", "remote", MP_CELL_PERCENT},
        [PLACED_SAMPLES] = {"placed_samples", NULL, MP_CELL_COUNT},
        [NAME] = {"name", owner == MP_OWNER_FUNCTION ? "function" : "region", MP_CELL_SYMBOL},
    };
    struct mp_listing listing = {columns,         SHARE_COLUMNS, sums,
                                 describe_shares, .note = note,  .if_empty = MP_NO_OBJECTS_NOTE};
    return mp_listing_render(&listing, request);
}
