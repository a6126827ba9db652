/* view_threads.c: the sampled threads. One that went through exec has a row for each program. */
#include "report/view/ranking.h"

enum { MEMORY, HOST_NAME, PID, TID, PROCESS, NAME, OBJECT, GENERATION, HOST, COLUMNS };

static const struct mp_column columns[COLUMNS] = {
    [MEMORY] = {"memory_percent", "memory", MP_CELL_PERCENT},
    [HOST_NAME] = {NULL, "host", MP_CELL_TEXT},
    [PID] = {"pid", "pid", MP_CELL_ID},
    [TID] = {"tid", "tid", MP_CELL_ID},
    [PROCESS] = {"process", "process", MP_CELL_TEXT},
    [NAME] = {"name", "thread", MP_CELL_TEXT},
    [OBJECT] = {"object", "main object", MP_CELL_SYMBOL},
    [GENERATION] = {"generation", NULL, MP_CELL_ID},
    [HOST] = {"host", NULL, MP_CELL_TEXT},
};

static bool classify(const struct mp_query *query, const struct mp_sample *sample,
                     struct mp_group *group)
{
    *group = (struct mp_group){sample->thread->id, mp_ranking_site_id(query, sample)};
    return true;
}

static bool describe(const struct mp_ranked_row *row, struct mp_cell *cells,
                     struct mp_error *err G_GNUC_UNUSED)
{
    const struct mp_thread *thread =
        mp_profile_thread(row->query->profile, (int64_t)row->tally->key);
    cells[MEMORY] = mp_ranking_memory_cell(row);
    cells[HOST] = mp_cell_text(thread->process->host);
    if (row->query->profile->has_several_hosts)
        cells[HOST_NAME] = cells[HOST];
    cells[PID] = mp_cell_number_if(thread->process->id, thread->process->pid);
    cells[TID] = mp_cell_number_if(thread->id, thread->tid);
    cells[PROCESS] = mp_cell_text(thread->process->name);
    cells[NAME] = mp_cell_text(thread->name);
    cells[OBJECT] = mp_ranking_main_object_cell(row);
    cells[GENERATION] = mp_cell_number(thread->process->generation);
    return true;
}

const struct mp_view mp_threads_view = {
    .name = "threads",
    .summary = "threads, with their processes",
    .ranking =
        &(const struct mp_ranking){
            .grouping = {MP_NEED(THREAD) | MP_NEED(OBJECT), classify},
            .columns = columns,
            .column_count = COLUMNS,
            .describe = describe,
        },
};
