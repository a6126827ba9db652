#include "report/view/numa_traffic.h"

#include "report/analysis/traffic.h"

/* People get a column for each memory node; programs, and larger machines, a row. */
enum { MOST_NODE_COLUMNS = 16, UNKNOWN_NODE_COLUMN = MOST_NODE_COLUMNS };

enum {
    PID = MP_LOAD_COLUMN_COUNT,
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
    MP_LOAD_COLUMNS("samples"),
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

static void describe_matrix_row(const struct mp_listed_row *row)
{
    const struct matrix_row *item = row->item;
    const struct mp_object_sample *example = item->traffic.example;
    struct mp_cell *cells = row->cells;
    mp_listing_set_load(row, &item->traffic.load);
    cells[CPU_NODE] = mp_listing_node_cell(example->cpu_node);
    cells[MEMORY_NODE] = mp_listing_node_cell(item->is_wide ? MP_NO_NODE : example->page_node);
    memcpy(cells + FIRST_NODE, item->nodes, sizeof item->nodes);
    cells[MATRIX_REMOTE] = mp_listing_remote_cell(&item->traffic.load);
    if (item->thread) {
        cells[PID] = mp_cell_number(example->thread->process->pid);
        cells[TID] = mp_listing_tid_cell(example->thread);
        cells[NODE_CHANGES] = mp_cell_number(item->thread->node_changes);
        cells[THREAD] = mp_cell_text(example->thread->name);
    }
}

static int highest_memory_node(const GArray *cells)
{
    int highest = MP_NO_NODE;
    for (guint i = 0; i < cells->len; i++)
        highest = MAX(highest, g_array_index(cells, struct mp_traffic, i).example->page_node);
    return highest;
}

static void spread_over_columns(const struct mp_object_samples *sightings, struct matrix_row *row,
                                const GArray *cells)
{
    const struct mp_object_sample *own = row->traffic.example;
    for (guint i = 0; i < cells->len; i++) {
        const struct mp_traffic *cell = &g_array_index(cells, struct mp_traffic, i);
        int node = cell->example->page_node;
        struct mp_cell *shown = &row->nodes[node == MP_NO_NODE ? UNKNOWN_NODE_COLUMN : node];
        shown->known = true;
        if (cell->example->cpu_node == own->cpu_node &&
            (!row->thread || cell->example->thread == own->thread))
            shown->real = mp_sample_sum_percent(&cell->load, sightings->query);
    }
}

static int by_cpu_node(const void *left, const void *right)
{
    const struct mp_traffic *a = left, *b = right;
    return a->example->cpu_node - b->example->cpu_node;
}

static GArray *make_matrix(const struct mp_object_samples *sightings, unsigned key,
                           const GArray *threads, bool for_people)
{
    g_autoptr(GHashTable) of_thread = g_hash_table_new(NULL, NULL);
    for (guint i = 0; key && i < threads->len; i++) {
        struct mp_traffic *thread = &g_array_index(threads, struct mp_traffic, i);
        g_hash_table_insert(of_thread, (void *)thread->example->thread, thread);
    }
    g_autoptr(GArray) cells = mp_traffic_sum(sightings, key | MP_PER_CPU_NODE | MP_PER_MEMORY_NODE);
    bool is_wide = for_people && highest_memory_node(cells) < MOST_NODE_COLUMNS;
    g_autoptr(GArray) sums =
        is_wide ? mp_traffic_sum(sightings, key | MP_PER_CPU_NODE) : g_array_ref(cells);
    if (is_wide && !key)
        g_array_sort(sums, by_cpu_node);
    GArray *rows = g_array_new(false, false, sizeof(struct matrix_row));
    for (guint i = 0; i < sums->len; i++) {
        struct matrix_row row = {g_array_index(sums, struct mp_traffic, i), .is_wide = is_wide};
        row.thread = g_hash_table_lookup(of_thread, row.traffic.example->thread);
        if (is_wide)
            spread_over_columns(sightings, &row, cells);
        g_array_append_val(rows, row);
    }
    return rows;
}

void mp_numa_list_matrix(const struct mp_object_samples *sightings, unsigned key, const char *note,
                         const struct mp_view_options *options, struct mp_sink *sink)
{
    struct mp_column columns[MATRIX_COLUMNS];
    char titles[MOST_NODE_COLUMNS][sizeof "memory 15"];
    memcpy(columns, matrix_columns, sizeof columns);
    for (unsigned node = 0; node < MOST_NODE_COLUMNS; node++) {
        g_snprintf(titles[node], sizeof titles[node], "memory %u", node);
        columns[FIRST_NODE + node] = (struct mp_column){NULL, titles[node], MP_CELL_PERCENT};
    }
    if (!key)
        columns[PID].key = columns[TID].key = columns[NODE_CHANGES].key = columns[THREAD].key =
            NULL;
    g_autoptr(GArray) threads = mp_traffic_sum(sightings, key);
    g_autoptr(GArray) rows = make_matrix(sightings, key, threads, sink->for_people);
    mp_listing_render(
        &(struct mp_listing){columns, MATRIX_COLUMNS, rows, describe_matrix_row, .note = note},
        sightings->query, options, sink);
}

enum { LOCAL = MP_LOAD_COLUMN_COUNT, REMOTE, PLACED_SAMPLES, NAME, SHARE_COLUMNS };

static void describe_shares(const struct mp_listed_row *row, const char *name)
{
    const struct mp_sample_sum *load = row->item;
    struct mp_cell *cells = row->cells;
    mp_listing_set_load(row, load);
    cells[REMOTE] = mp_listing_remote_cell(load);
    cells[LOCAL] = mp_cell_real_if(cells[REMOTE].known, 100 - cells[REMOTE].real);
    cells[PLACED_SAMPLES] = mp_cell_number(load->placed_samples);
    cells[NAME] = mp_cell_text(name);
}

static void describe_function(const struct mp_listed_row *row)
{
    describe_shares(row, ((const struct mp_traffic *)row->item)->example->accessor->name);
}

static void describe_region(const struct mp_listed_row *row)
{
    const struct mp_region *region = mp_catalog_find(
        row->query->profile->regions, ((const struct mp_traffic *)row->item)->example->region_id);
    describe_shares(row, region ? region->name : NULL);
}

void mp_numa_list_shares(const struct mp_object_samples *sightings, unsigned key, const char *note,
                         const struct mp_view_options *options, struct mp_sink *sink)
{
    bool by_function = key == MP_PER_FUNCTION;
    const struct mp_column columns[SHARE_COLUMNS] = {
        MP_LOAD_COLUMNS("samples"),
        [LOCAL] = {"local_percent", "local", MP_CELL_PERCENT},
        [REMOTE] = {"remote_percent", "remote", MP_CELL_PERCENT},
        [PLACED_SAMPLES] = {"placed_samples", NULL, MP_CELL_COUNT},
        [NAME] = {"name", by_function ? "function" : "region", MP_CELL_SYMBOL},
    };
    g_autoptr(GArray) sums = mp_traffic_sum(sightings, key);
    mp_listing_render(&(struct mp_listing){columns, SHARE_COLUMNS, sums,
                                           by_function ? describe_function : describe_region,
                                           .note = note},
                      sightings->query, options, sink);
}
