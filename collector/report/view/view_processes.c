/* view_processes.c: the sampled processes. One that called exec has a row for each program. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(KERNEL, "kernel_percent", "kernel", MP_CELL_PERCENT)                                    \
    COLUMN(MEMORY, "memory_percent", "memory", MP_CELL_PERCENT)                                    \
    COLUMN(PID, "pid", "pid", MP_CELL_ID)                                                          \
    COLUMN(NAME, "name", "process", MP_CELL_TEXT)                                                  \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(KERNEL_SAMPLES, "kernel_samples", NULL, MP_CELL_COUNT)                                  \
    COLUMN(GENERATION, "generation", NULL, MP_CELL_ID)                                             \
    COLUMN(HOST, "host", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

/* Until the scan is over, a key's lowest bit tells the samples that were taken in the kernel. */
static uint64_t key_of(const struct mp_sample *sample)
{
    return (uint64_t)sample->thread->process->id << 1 | sample->ip >> 63;
}

static uint64_t join_modes(const struct mp_query *query G_GNUC_UNUSED,
                           const struct mp_group_totals *part, void *kernel_samples)
{
    void *key = GUINT_TO_POINTER(part->key >> 1);
    uint32_t earlier = GPOINTER_TO_UINT(g_hash_table_lookup(kernel_samples, key));
    if (part->key & 1)
        g_hash_table_insert(kernel_samples, key, GUINT_TO_POINTER(earlier + part->samples));
    return part->key >> 1;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_profile *profile = row->query->profile;
    const struct mp_process *process =
        mp_id_array_find(profile->processes, (int64_t)row->group->key);
    uint32_t in_kernel =
        GPOINTER_TO_UINT(g_hash_table_lookup(row->context, GUINT_TO_POINTER(row->group->key)));
    bool kernel_was_sampled = g_hash_table_size(row->context) > 0;
    cells[KERNEL] = mp_cell_real_if(kernel_was_sampled, 100.0 * in_kernel / row->group->samples);
    cells[KERNEL_SAMPLES] = mp_cell_number_if(kernel_was_sampled, in_kernel);
    cells[MEMORY] = mp_memory_cell(row);
    cells[OBJECT] = mp_main_object_cell(row);
    cells[NAME] = mp_cell_text(process ? process->name : "?");
    if (process) {
        cells[PID] = mp_cell_number(process->pid);
        cells[GENERATION] = mp_cell_number(process->generation);
        cells[HOST] = mp_cell_text(process->host);
    }
}

static bool render(const struct mp_view_request *request)
{
    g_autoptr(GHashTable) kernel_samples = g_hash_table_new(NULL, NULL);
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(THREAD) | MP_NEED(IP), key_of, .rekey = join_modes,
                     .context = kernel_samples},
        .listing = {columns, COLUMNS, .describe = describe},
    };
    return mp_ranking_render(&ranking, request);
}

const struct mp_view mp_processes_view = {
    .name = "processes",
    .summary = "processes, with their time in the kernel where that was sampled",
    .render = render,
    .further_fields = MP_NEED(IP),
};
